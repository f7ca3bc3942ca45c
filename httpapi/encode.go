package httpapi

import (
	"encoding/hex"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

// Clients poll the list and the status, so these are encoded by hand. A test holds them to their structs' own JSON.

func appendOverview(buf []byte, o reader.Session, live bool) []byte {
	buf = appendString(append(openRow(buf, o.Summary), `,"agent":`...), o.Agent)
	buf = strconv.AppendInt(append(buf, `,"open_gates":`...), int64(o.OpenGates), 10)
	buf = strconv.AppendInt(append(buf, `,"waiting_inputs":`...), int64(o.WaitingInputs), 10)
	buf = strconv.AppendUint(append(buf, `,"last_journal_seq":`...), o.LastJournalSeq, 10)
	if o.Dir != "" {
		buf = appendString(append(buf, `,"dir":`...), o.Dir)
	}
	if o.Branch != "" {
		buf = appendString(append(buf, `,"branch":`...), o.Branch)
	}
	if o.WaitingForProcess {
		buf = append(buf, `,"waiting_for_process":true`...)
	}
	return append(strconv.AppendBool(append(appendDescription(appendSpent(buf, o.Spent), &o), `,"live":`...), live), '}')
}

func appendSpent(buf []byte, s view.Spent) []byte {
	if s.InputTokens != 0 {
		buf = strconv.AppendInt(append(buf, `,"input_tokens":`...), s.InputTokens, 10)
	}
	if s.OutputTokens != 0 {
		buf = strconv.AppendInt(append(buf, `,"output_tokens":`...), s.OutputTokens, 10)
	}
	if s.Cost != nil {
		buf = strconv.AppendFloat(append(buf, `,"cost":`...), *s.Cost, 'f', -1, 64)
	}
	return buf
}

func appendDescription(buf []byte, s *reader.Session) []byte {
	if s.Owner != "" {
		buf = appendString(append(buf, `,"owner":`...), s.Owner)
	}
	if s.Name != "" {
		buf = appendString(append(buf, `,"name":`...), s.Name)
	}
	buf = strconv.AppendBool(append(buf, `,"archived":`...), s.Archived)
	if len(s.Metadata) > 0 {
		metadata, _ := event.Marshal(s.Metadata) // Strings always encode.
		buf = append(append(buf, `,"metadata":`...), metadata...)
	}
	if settings := s.Settings; !reflect.ValueOf(settings).IsZero() {
		encoded, _ := event.Marshal(settings) // They were read from JSON.
		buf = append(append(buf, `,"settings":`...), encoded...)
	}
	return buf
}

func appendRow(buf []byte, o reader.Overview) []byte {
	return append(openRow(buf, o.Summary), '}')
}

// openRow leaves the object open for more fields.
func openRow(buf []byte, s reader.Row) []byte {
	buf = appendID(append(buf, `{"session_id":`...), s.SessionID)
	buf = appendString(append(buf, `,"state":`...), string(s.State))
	if s.Title != "" {
		buf = appendString(append(buf, `,"title":`...), s.Title)
	}
	buf = appendTime(append(buf, `,"created_at":`...), s.CreatedAt)
	return appendTime(append(buf, `,"last_active_at":`...), s.LastActiveAt)
}

func appendStatus(buf []byte, s reader.Status) []byte {
	buf = appendID(append(buf, `{"session_id":`...), s.SessionID)
	buf = appendString(append(buf, `,"state":`...), string(s.State))
	buf = strconv.AppendUint(append(buf, `,"last_journal_seq":`...), s.LastJournalSeq, 10)
	if s.ActiveTurnID != uuid.Nil {
		buf = appendID(append(buf, `,"active_turn_id":`...), s.ActiveTurnID)
	}
	if s.WaitingGateID != uuid.Nil {
		buf = appendID(append(buf, `,"waiting_gate_id":`...), s.WaitingGateID)
	}
	if s.LastTurn != nil {
		buf = s.LastTurn.AppendJSON(append(buf, `,"last_turn":`...))
	}
	if s.LastStep != nil {
		buf = s.LastStep.AppendJSON(append(buf, `,"last_step":`...))
	}
	if !s.UpdatedAt.IsZero() {
		buf = appendTime(append(buf, `,"updated_at":`...), s.UpdatedAt)
	}
	return append(buf, '}')
}

// appendString leaves all but plain ASCII to the encoder.
func appendString(buf []byte, text string) []byte {
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted, _ := event.Marshal(text) // A string always encodes.
			return append(buf, quoted...)
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}

func appendID(buf []byte, id uuid.UUID) []byte {
	buf = hex.AppendEncode(append(buf, '"'), id[:4])
	for _, group := range [][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		buf = hex.AppendEncode(append(buf, '-'), group)
	}
	return append(buf, '"')
}

func appendTime(buf []byte, t time.Time) []byte {
	return append(t.AppendFormat(append(buf, '"'), time.RFC3339Nano), '"')
}
