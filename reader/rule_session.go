package reader

import (
	"cmp"
	"crypto/sha256"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

func init() {
	define(rule{check: checkSession, apply: startSession}, event.SessionStarted)
	define(rule{check: checkLoop, apply: startLoop, key: (*State).NameKey}, event.LoopStarted)
	define(rule{}, event.SessionActive, event.SessionIdle, event.LoopIdle, event.KeyUsed)
	define(rule{quiet: true}, event.RestoreStarted)
	define(rule{quiet: true, note: noteRestore}, event.RestoreDone)
	define(rule{note: func(s *State, seq uint64, _ event.Type) { s.Memo = seq }}, event.MemoSaved)
}

func checkSession(_ *Machine, e *event.Event) string {
	return cmp.Or(
		unless(isText(e.Owner, maxIDBytes) && !strings.Contains(e.Owner, "\x00"), "owner: it may have 255 bytes of text, with no NUL"),
		unless(isText(e.Name, maxIDBytes), "name: it may have 255 bytes of text"))
}

func startSession(s *State, _ uint64, e *event.Event) error {
	s.CreatedAt, s.Owner, s.Name = e.CreatedAt.UTC(), e.Owner, e.Name
	return nil
}

func checkLoop(_ *Machine, e *event.Event) string {
	return unless(e.AgentName != "" && e.LoopID != uuid.Nil, "LoopStarted needs agent_name and loop_id")
}

func startLoop(s *State, _ uint64, e *event.Event) error {
	s.Agent, s.LoopID = e.AgentName, e.LoopID
	return nil
}

// NameKey is the [journal.Record.Key] that finds the session with s's owner, agent and name. It is empty if s has no name.
func (s *State) NameKey() string {
	if s.Name == "" {
		return ""
	}
	sum := sha256.Sum256(appendText(appendText(appendText(nil, s.Owner), s.Agent), s.Name))
	return "name " + string(sum[:20])
}

func noteRestore(s *State, _ uint64, _ event.Type) {
	s.WaitsForProcess = false
	if s.mark == event.TurnParked {
		s.mark = event.TurnHeld
	}
}
