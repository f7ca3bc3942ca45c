package reader

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

func init() {
	define(rule{isInput: true, check: checkQueued, apply: enqueue}, event.InputQueued)
	define(rule{}, event.FieldsQueued)
	define(rule{check: checkCancelled, apply: dequeue}, event.InputCancelled)
}

const inputDemand = "input needs a command_id, and a user's message of text, image, audio or document blocks"

func isInput(e *event.Event) bool {
	return e.Cause.CommandID != uuid.Nil && len(e.Blocks()) > 0 && e.Message.Role == event.RoleUser &&
		!slices.ContainsFunc(e.Blocks(), func(b event.Block) bool { return !b.Type.FromUser() })
}

// MessageKey is the key by which the journal finds a session's latest input with a message id.
func MessageKey(session uuid.UUID, id string) string {
	sum := sha256.Sum256(append(session[:], id...))
	return "m" + string(sum[:16])
}

func checkQueued(m *Machine, e *event.Event) string {
	return cmp.Or(
		unless(isInput(e), inputDemand),
		unless(!isPending(m.Queue, e.Cause.CommandID) && !m.QueueFull(), "the input is waiting already, or more than 64 would be"))
}

// QueueFull reports whether no more input may wait.
func (s *State) QueueFull() bool { return len(s.Queue) >= 64 }

func enqueue(s *State, seq uint64, e *event.Event) error {
	s.Queue = with(s.Queue, Pending{Seq: seq, ID: e.Cause.CommandID})
	return nil
}

func checkCancelled(m *Machine, e *event.Event) string {
	return cmp.Or(unless(isInput(e), inputDemand), unless(isPending(m.Queue, e.Cause.CommandID), "the input is not waiting"))
}

func dequeue(s *State, _ uint64, e *event.Event) error {
	s.Queue = without(s.Queue, e.Cause.CommandID)
	return nil
}
