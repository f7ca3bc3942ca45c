package history

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Pieces yields each turn as pieces, and ends after an error. running is the open turn's step, as [piece.Read] takes it.
func (s Session) Pieces(running []event.Message) iter.Seq2[*piece.Turn, error] {
	copyStart := func(start journal.Record) ([]byte, error) { return bytes.Clone(start.Data), nil }
	return readTurns(s, copyStart, func(records []journal.Record) (*piece.Turn, error) {
		events := make([]*event.Event, len(records))
		for i, record := range records {
			if events[i] = (&event.Event{Type: event.TypeOf(record.Tag)}); piece.Decodes(events[i].Type) {
				if err := json.Unmarshal(record.Data, events[i]); err != nil {
					return nil, err
				}
			}
		}
		return piece.Read(events, running), nil
	})
}
