package reader

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Turns yields a session's messages turn by turn, the newest turn first: the
// user's message, then those of its steps. It reads only as far back as the caller goes.
func (r *Reader) Turns(session uuid.UUID) iter.Seq2[[]event.Message, error] {
	return func(yield func([]event.Message, error) bool) {
		for before := uint64(math.MaxUint64); ; {
			messages, start, err := r.turnBefore(session, before)
			if start == 0 && err == nil {
				return
			}
			if !yield(messages, err) || err != nil {
				return
			}
			before = start
		}
	}
}

// turnBefore reads the last turn that starts below before. start is 0 if there is none.
func (r *Reader) turnBefore(session uuid.UUID, before uint64) (messages []event.Message, start uint64, err error) {
	var newestFirst [][]byte
	_, err = r.journal.ScanBack(Stream(session), before, func(record journal.Record) bool {
		switch event.TypeOf(record.Tag) {
		case event.TurnStarted:
			start = record.Seq
			fallthrough
		case event.StepDone:
			newestFirst = append(newestFirst, bytes.Clone(record.Data))
		}
		return start == 0
	})
	if err != nil {
		return nil, 0, named(session, err)
	}
	for _, data := range slices.Backward(newestFirst) {
		var e event.Event
		if err := json.Unmarshal(data, &e); err != nil {
			return nil, 0, err
		}
		if e.Message != nil {
			messages = append(messages, *e.Message)
		}
		messages = append(messages, e.Messages...)
	}
	return messages, start, nil
}
