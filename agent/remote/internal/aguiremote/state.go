package aguiremote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
)

var errStateTooLarge = &agent.Failure{Message: fmt.Sprintf(
	"The remote agent's state is over %d bytes, or a patch of it has too many steps or levels.", agui.MaxStateBytes)}

// state is what the remote and its clients share.
type state struct {
	now    json.RawMessage
	posted bool // it is a client's, which no note has yet
	isNew  bool // and the conversation's was another
	based  bool // the turn has a snapshot of it, for patches to follow
}

// begin chooses the state to post. A client's counts once: when a gate is then answered
// elsewhere, its request is still the latest, but the remote may have moved on.
func (s *state) begin(turn *piece.Turn, stored, posted json.RawMessage) {
	var used json.RawMessage
	for _, p := range turn.Pieces {
		if n := agui.NoteOf(p.Extra); n != nil && n.Type == agui.StateSnapshot {
			if s.based = true; n.Posted {
				used = n.Snapshot
			}
		}
	}
	if s.now = stored; agui.Given(posted) && !sameJSON(posted, used) {
		s.now, s.posted, s.isNew, s.based = posted, true, !sameJSON(posted, stored), false
	}
	if !agui.Given(s.now) {
		s.now = json.RawMessage("{}")
	}
}

// sameJSON ignores how a value is spelt, and the order of keys.
func sameJSON(a, b json.RawMessage) bool {
	canonical := func(data json.RawMessage) []byte {
		var value any
		if json.Unmarshal(data, &value) == nil {
			data, _ = json.Marshal(value)
		}
		return data
	}
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}

// storeFirstState stores the state that the run began with.
func (r *reader) storeFirstState() error {
	s := &r.state
	note := agui.Note{Event: agui.Event{Type: agui.StateSnapshot, Snapshot: s.now}, Posted: s.posted}
	s.posted, s.isNew, s.based = false, false, true
	return r.store(note)
}

// changeState stores a snapshot or a patch, unless it changes nothing or, as the client would find, does not apply.
func (r *reader) changeState(e *agui.Event) (err error) {
	s, next := &r.state, e.Snapshot
	if e.Type == agui.StateDelta {
		next, err = agui.Patched(s.now, e.Delta)
	} else {
		next = withoutConversation(next)
		e.Snapshot = next
	}
	switch {
	case errors.Is(err, agui.ErrTooLarge) || len(next) > agui.MaxStateBytes:
		return errStateTooLarge
	case err != nil || bytes.Equal(next, s.now):
		return nil
	case s.posted || e.Type == agui.StateDelta && !s.based:
		if err := r.storeFirstState(); err != nil {
			return err
		}
	}
	s.now, s.based = next, true
	return r.store(agui.Note{Event: *e})
}

// withoutConversation drops the copy of all messages that LangGraph puts in each snapshot,
// and ignores when it gets it back. With it, the journal would grow by the square of a chat's length.
func withoutConversation(snapshot json.RawMessage) json.RawMessage {
	for first := range jsonscan.Items(jsonscan.Get(snapshot, "messages")) {
		if jsonscan.Get(first, "additional_kwargs") != nil {
			return jsonscan.Without(snapshot, "messages")
		}
		break
	}
	return snapshot
}
