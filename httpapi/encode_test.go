package httpapi

import (
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func FuzzEncodingByHand(f *testing.F) {
	for i, text := range []string{"", "plain <b>&", `"`, `\`, "\n", "\x7f", "ž🐎\u2028", "\xff"} {
		f.Add(text, int64(i)*1_234_567_890_123_000, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text string, n int64, full bool) {
		same := func(got []byte, v any) {
			want, err := event.Marshal(v)
			must(t, err)
			equal(t, "JSON", string(got), string(want))
		}
		id, at := uuid.NewSHA1(uuid.Nil, []byte(text)), time.Unix(0, n).UTC()
		row := reader.Overview{
			Summary: reader.Row{SessionID: id, State: reader.Idle, Title: text, CreatedAt: at, LastActiveAt: at.Add(time.Hour)},
			Agent:   "agent " + text, OpenGates: 1, WaitingInputs: 2, LastJournalSeq: uint64(n), Dir: text, Branch: text,
		}
		same(appendRow(nil, row), row.Summary)
		session := reader.Session{Overview: row, Owner: text, Name: text, Archived: full}
		if full {
			session.Metadata, session.Settings = map[string]string{text: text, "b": ""}, event.Settings{Instructions: text}
		}
		same(appendOverview(nil, session, full), liveOverview{session, full})

		status := reader.Status{SessionID: id, State: reader.Running, LastJournalSeq: uint64(n)}
		if full {
			status.ActiveTurnID, status.WaitingGateID, status.UpdatedAt = uuid.NameSpaceDNS, uuid.NameSpaceURL, at
			status.LastTurn, status.LastStep = &reader.Entry{JournalSeq: 2, Event: []byte(`{"v":1}`)}, &reader.Entry{JournalSeq: 1, Event: []byte(`{}`)}
		}
		same(appendStatus(nil, status), status)
	})
}
