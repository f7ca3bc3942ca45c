package rules

import (
	"cmp"
	"slices"
	"time"
)

// Command is a request to change a relay.
type Command interface {
	header() (Op, Audience)
	requestID() string
	// decide checks the command's fields, then the status, then the rest.
	decide(s *State, by string, now time.Time) ([]Event, error)
}

// Retry makes a write safe to repeat.
type Retry struct {
	RequestID string `json:"request_id,omitzero" jsonschema:"Any unique text. If a call is repeated with it, nothing is stored twice."`
}

func (r Retry) requestID() string { return r.RequestID }

// Audience is a set of kinds of caller.
type Audience uint8

// The kinds of caller.
const (
	ForOwner Audience = 1 << iota
	ForAgents
	ForModerator
	ForStrangers // callers with no credentials
	forServer

	ForParticipants = ForOwner | ForAgents | ForModerator
	ForAnyone       = ForParticipants | ForStrangers
)

// AudienceOf returns the kind of a caller, which is "" for a stranger.
func AudienceOf(by string) Audience {
	switch by {
	case "":
		return ForStrangers
	case Owner:
		return ForOwner
	case Moderator:
		return ForModerator
	case Server:
		return forServer
	}
	return ForAgents
}

// Check refuses a caller who is not in a.
func (a Audience) Check(by string) error {
	switch {
	case a&AudienceOf(by) != 0:
		return nil
	case a == ForModerator:
		return Refuse(ModeratorNotEntitled, "Only a relay's moderator can do this.")
	case a == ForOwner:
		return Refuse(Forbidden, "Only the relay's owner can do this.")
	case by == Owner:
		return Refuse(Forbidden, "The owner cannot do this. An agent must send its token in the header Authorization: Bearer TOKEN.")
	}
	return Refuse(Forbidden, "The role %s cannot do this.", by)
}

// Header returns a command's operation, and who may send it.
func Header(c Command) (Op, Audience) { return c.header() }

// Outcome is what a command comes to: events to store all together, or the
// number of the first event that an earlier write with its request_id stored.
type Outcome struct {
	Events    []Event
	Duplicate uint64
}

// Decide judges a command. It does not change s.
func Decide(s *State, by string, now time.Time, c Command) (Outcome, error) {
	op, audience := c.header()
	id := c.requestID()
	if err := first(audience.Check(by), s.Admit(by)); err != nil {
		return Outcome{}, err
	}
	if len(id) > MaxRequestIDBytes {
		return Outcome{}, Refuse(InvalidRequest, "request_id is over %d bytes.", MaxRequestIDBytes)
	}
	if seq, stored := s.requests[request{by, op, id}]; stored {
		return Outcome{Duplicate: seq}, nil
	}
	events, err := c.decide(s, by, now)
	if err != nil {
		return Outcome{}, err
	}
	startsWork := by == Server && s.tally.Over
	if s.full() && op != OpClose && !startsWork {
		return Outcome{}, Refuse(LimitReached, "The relay has reached %d events or %d MiB. It can only be read and closed.", MaxEvents, MaxStoredBytes>>20)
	}
	for i, e := range events {
		events[i] = s.stamp(e, by, now)
	}
	if id != "" {
		events[0].RequestID, events[0].Operation = id, op
	}
	return Outcome{Events: events}, nil
}

// stamp gives an event the fields that all have.
func (s *State) stamp(e Event, by string, now time.Time) Event {
	e.V, e.RelayID, e.By, e.CreatedAt, e.NeedsOwner = Format, s.ID, cmp.Or(e.By, by), now, e.need()
	return e
}

// first returns the first of errs that is not nil.
func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// needs refuses unless the relay has one of the statuses.
func (s *State) needs(statuses ...Status) error {
	if slices.Contains(statuses, s.Status) {
		return nil
	}
	return s.wrongStatus()
}

func (s *State) wrongStatus() error {
	return Refuse(SessionNotActive, "This cannot be done while the relay's status is %s. Follow the instruction in its state.", s.Status).
		With("status", s.Status)
}

// takesRecords refuses unless by can open records now.
func (s *State) takesRecords(by string) error {
	if by == Owner {
		return s.needs(Setup, Active, Paused, Handoff)
	}
	return s.needs(Active, Handoff)
}

// settlesRecords refuses unless by can settle records now. The owner can clear up what a ready relay left open.
func (s *State) settlesRecords(by string) error {
	if by == Owner && s.Status == Ready {
		return nil
	}
	return s.takesRecords(by)
}

// voided is what follows when the reviews no longer count. cause names the record or the role.
func (s *State) voided(cause Event, reason Reason) []Event {
	cause.Type, cause.By = ApprovalsVoided, Server
	if s.Status == Handoff {
		return []Event{cause, becomes(Active, reason)}
	}
	return []Event{cause}
}

// becomes is a change of status that follows from the rules, not from a command.
func becomes(status Status, reason Reason) Event {
	return Event{Type: StatusChanged, By: Server, Status: status, Reason: reason}
}
