package rules

import (
	"cmp"
	"time"
)

// Turn says something and passes the turn.
type Turn struct {
	RequestID string `json:"request_id" jsonschema:"New for each turn. Send the same one again only to retry that turn."`
	Body      string `json:"body" jsonschema:"What you say to the other agent."`
}

func (Turn) header() (Op, Audience) { return OpTurn, ForAgents }

func (c Turn) requestID() string { return c.RequestID }

func (c Turn) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := first(required("request_id", c.RequestID), required("body", c.Body), s.needs(Active)); err != nil {
		return nil, err
	}
	if by != s.TurnHolder {
		return nil, Refuse(NotYourTurn, "The turn is with %s. Wait until is_my_turn is true.", s.TurnHolder).With("turn_holder", s.TurnHolder)
	}
	events := []Event{{Type: TurnTaken, Turn: s.Turns + 1, Body: c.Body, TurnHolder: s.peer(by)}}
	if s.TurnsLeft <= 1 {
		events = append(events, becomes(Paused, TurnsUsedUp))
	}
	return events, nil
}

// PassTurn gives the turn to the other agent, and uses none up.
type PassTurn struct {
	Retry
	To string `json:"to,omitzero" jsonschema:"The role that is to have the turn; by default the one that does not."`
}

func (PassTurn) header() (Op, Audience) { return OpPassTurn, ForOwner }

func (c PassTurn) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	to := cmp.Or(c.To, s.peer(s.TurnHolder))
	return []Event{{Type: TurnPassed, TurnHolder: to}}, first(oneOf("to", to, s.Roles...), s.needs(Setup, Active, Paused))
}

// Pause stops the agents until [Resume].
type Pause struct{ Retry }

func (Pause) header() (Op, Audience) { return OpPause, ForOwner }

func (Pause) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	return []Event{{Type: StatusChanged, Status: Paused, Reason: ByOwner}}, s.needs(Setup, Active, Handoff)
}

// Resume returns to the status before the pause, as far as a join or a blocker since then has left it true.
type Resume struct{ Retry }

func (Resume) header() (Op, Audience) { return OpResume, ForOwner }

func (Resume) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	status := Active
	switch {
	case !s.members[s.Roles[0]].Joined || !s.members[s.Roles[1]].Joined:
		status = Setup
	case s.frozen != nil:
		status = Handoff
	}
	return []Event{{Type: StatusChanged, Status: status, Reason: ByOwner, MaxTurns: s.MaxTurns}}, s.needs(Paused)
}

// Close ends a relay for good. It can still be read.
type Close struct{ Retry }

func (Close) header() (Op, Audience) { return OpClose, ForOwner }

func (Close) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	return []Event{{Type: StatusChanged, Status: Closed, Reason: ByOwner}}, s.needs(Setup, Active, Paused, Handoff, Ready)
}
