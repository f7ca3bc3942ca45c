package reader

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// A session has one state machine: a table with a rule for each type of record. The files
// named rule_*.go fill it in. [Machine] holds new events to the rules, be they live, written
// by recovery or imported, and [State.Next] applies the same rules to what is stored.

// rule says when a type of record may come, and what it changes. Any field may be zero.
type rule struct {
	inTurn  bool // it belongs to the open turn
	isInput bool // it can be found by its message's id
	quiet   bool // it neither moves its session up the list nor saves it from retention

	// check returns the demand that e breaks, or "".
	check func(m *Machine, e *event.Event) string

	// apply is the change that needs the event's fields, and note is the one that needs only its
	// type. Stored records are folded on the journal's committer, so apply gets no messages.
	apply func(s *State, seq uint64, e *event.Event) error
	note  func(s *State, seq uint64, t event.Type)
	// key is what the record can be found by, given the state after it.
	key func(s *State) string
	// decode replaces [decodeFields] for a stored record. A nil event skips apply.
	decode func(s *State, data []byte) (*event.Event, error)
}

// rules are by tag.
var rules [256]*rule

func define(r rule, types ...event.Type) {
	for _, t := range types {
		rules[t.Tag()] = &r
	}
}

func unless(kept bool, demand string) string {
	if kept {
		return ""
	}
	return demand
}

// Machine follows a session's new records, and refuses one that may not come next.
// The zero value is a session that has not started.
type Machine struct {
	State
	TurnID uuid.UUID // of the open turn
}

// Take moves on by one record, for which a private one needs only its Type. It returns the record
// to store, less its data. An error names the rule that e breaks, holds nothing of e, and changes nothing.
func (m *Machine) Take(seq uint64, e *event.Event) (journal.Record, error) {
	tag, private := e.Type.Tag(), e.Type.Private()
	r, broken := rules[tag], ""
	switch started := !m.CreatedAt.IsZero(); {
	case r == nil:
		broken = "the event's type is unknown"
	case (e.Type == event.SessionStarted) == started, (e.Type == event.LoopStarted) != (started && m.LoopID == uuid.Nil):
		broken = "a session starts, once, with SessionStarted and LoopStarted"
	case r.inTurn && (m.OpenTurn == 0 || !private && e.TurnID != m.TurnID):
		broken = "the event is outside its turn"
	case r.check != nil:
		broken = r.check(m, e)
	}
	if broken != "" {
		return journal.Record{}, errors.New(broken)
	}
	if err := r.change(&m.State, seq, tag, e); err != nil {
		return journal.Record{}, err
	}
	if m.OpenTurn == seq {
		m.TurnID = e.TurnID
	}
	record := journal.Record{Seq: seq, Tag: tag, Private: private, Quiet: r.quiet}
	if r.key != nil {
		record.Key = r.key(&m.State)
	} else if r.isInput && e.Message.ID != "" {
		record.Key = MessageKey(e.SessionID, e.Message.ID)
	}
	return record, nil
}

func (r *rule) change(s *State, seq uint64, tag uint8, e *event.Event) error {
	if r.apply != nil && e != nil {
		if err := r.apply(s, seq, e); err != nil {
			return err
		}
	}
	if r.note != nil {
		r.note(s, seq, event.TypeOf(tag))
	}
	return nil
}

// Next returns the state after stored records. It checks nothing that it
// need not, since what any release has stored must fold.
func (s *State) Next(records []journal.Record) (journal.FoldState, error) {
	next := *s
	for _, record := range records {
		if err := next.fold(record); err != nil {
			return nil, fmt.Errorf("record %d: %w", record.Seq, err)
		}
	}
	return &next, nil
}

func (s *State) fold(record journal.Record) (err error) {
	var e *event.Event
	r := rules[record.Tag]
	switch {
	case r == nil:
		return nil
	case r.decode != nil:
		e, err = r.decode(s, record.Data)
	case r.apply != nil:
		e, err = decodeFields(record.Data)
	}
	if err != nil {
		return err
	}
	return r.change(s, record.Seq, record.Tag, e)
}

// decodeFields decodes an event but for what people and agents wrote in it, which can be large.
func decodeFields(data []byte) (*event.Event, error) {
	if len(data) > 2<<10 {
		data = jsonscan.Without(data, "message", "messages", "answer", "input", "payload", "extra")
	}
	e := new(event.Event)
	return e, json.Unmarshal(data, e)
}
