package reader

import (
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

func init() {
	define(rule{apply: startSession}, event.SessionStarted)
	define(rule{check: checkLoop, apply: startLoop}, event.LoopStarted)
	define(rule{}, event.SessionActive, event.SessionIdle, event.LoopIdle, event.KeyUsed)
	define(rule{quiet: true}, event.RestoreStarted)
	define(rule{quiet: true, note: noteRestore}, event.RestoreDone)
	define(rule{note: func(s *State, seq uint64, _ event.Type) { s.Memo = seq }}, event.MemoSaved)
}

func startSession(s *State, _ uint64, e *event.Event) error {
	s.CreatedAt = e.CreatedAt.UTC()
	return nil
}

func checkLoop(_ *Machine, e *event.Event) string {
	return unless(e.AgentName != "" && e.LoopID != uuid.Nil, "LoopStarted needs agent_name and loop_id")
}

func startLoop(s *State, _ uint64, e *event.Event) error {
	s.Agent, s.LoopID = e.AgentName, e.LoopID
	return nil
}

func noteRestore(s *State, _ uint64, _ event.Type) {
	if s.mark == event.TurnParked {
		s.mark = event.TurnHeld
	}
}
