package httpapi

import (
	"bytes"
	"math"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// admitStoredAgain charges an end user for what a small request stores a second time, or repeats of it could fill the store.
func (c *call) admitStoredAgain(size func() (int, error)) error {
	if !c.caller.EndUser {
		return nil
	}
	n, err := size()
	if err != nil {
		return StoreReadError{"session", err}
	}
	return c.admitUpload(int64(n))
}

// eventBytes is about what a fork copies. It shares the files.
func (c *call) eventBytes() (n int, err error) {
	for end := (reader.PageEnd{}); !end.Done && err == nil; {
		end, err = c.handler.plainReader.Journal(c.session, end.Next, maxLimit, func(e reader.Entry) { n += len(e.Event) })
	}
	return n, err
}

// inputBytes is what a rewind copies to run a turn again. It is 0 for a turn that is not there.
func (c *call) inputBytes(turn uuid.UUID) (n int, err error) {
	const pageSize = 16 // It is nearly always the last turn.
	quoted := []byte(`"` + turn.String() + `"`)
	for end := (reader.PageEnd{Next: math.MaxUint64}); n == 0 && !end.Done && err == nil; {
		end, err = c.handler.plainReader.History(c.session, end.Next, pageSize, func(e reader.Entry) {
			if e.Type == event.TurnStarted && bytes.EqualFold(jsonscan.Get(e.Event, "turn_id"), quoted) {
				n = len(e.Event)
			}
		})
	}
	return n, err
}

// settingsBytes is what a change to one setting copies: all the others, but for the instructions.
func (c *call) settingsBytes() (int, error) {
	_, state, err := c.handler.plainReader.State(c.session)
	if err != nil {
		return 0, err
	}
	settings, err := c.handler.plainReader.Settings(c.session, state)
	if err != nil {
		return 0, err
	}
	settings.Instructions = ""
	encoded, err := event.Marshal(settings)
	return len(encoded), err
}
