package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// How long credentials last, and how long a seat is tried.
const (
	CodeLife   = 60 * time.Minute
	TokenLife  = 24 * time.Hour
	MaxWakeUps = 3

	defaultMaxTurns = 40
)

// roleName is safe in a file name, a URL and a shell command.
var roleName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`)

// Create starts a relay.
type Create struct {
	Retry
	Title     string            `json:"title"`
	Brief     string            `json:"brief,omitzero" jsonschema:"What the two agents are to plan."`
	Roles     []string          `json:"roles,omitzero" jsonschema:"Two names; a and b by default. The first takes the first turn."`
	Moderator bool              `json:"moderator,omitzero" jsonschema:"Also invite a moderator."`
	MaxTurns  *int              `json:"max_turns,omitzero" jsonschema:"Turns after which the relay pauses; 40 by default."`
	Seats     map[string]string `json:"seats,omitzero" jsonschema:"Roles to fill with the server's own sessions, each with the name of an agent."`

	// CodeHash gives the hash of a new invitation code for a role.
	CodeHash func(role string) string `json:"-"`
}

func (Create) header() (Op, Audience) { return OpCreate, ForOwner }

func (c Create) decide(_ *State, _ string, now time.Time) ([]Event, error) {
	roles, maxTurns := c.Roles, *cmp.Or(c.MaxTurns, new(defaultMaxTurns))
	if roles == nil {
		roles = []string{"a", "b"}
	}
	err := first(required("title", c.Title), atMostRunes("title", c.Title, MaxTitleRunes), optional("brief", c.Brief), checkRoles(roles))
	if err != nil {
		return nil, err
	}
	if maxTurns < 1 || maxTurns > MaxTurnsLimit {
		return nil, Refuse(InvalidRequest, "max_turns must be from 1 to %d.", MaxTurnsLimit)
	}
	for role, agent := range c.Seats {
		if err := first(oneOf("Each key of seats", role, roles...), required("The agent of a seat", agent)); err != nil {
			return nil, err
		}
	}

	events := []Event{{Type: RelayCreated, Title: c.Title, Brief: c.Brief, Roles: roles, Moderator: c.Moderator, MaxTurns: maxTurns}}
	if c.Moderator {
		roles = append(slices.Clone(roles), Moderator)
	}
	for _, role := range roles {
		if agent := c.Seats[role]; agent != "" {
			events = append(events, Event{Type: RoleJoined, Role: role, Agent: agent})
		} else {
			events = append(events, invitation(role, c.CodeHash(role), now)...)
		}
	}
	if len(c.Seats) == 2 {
		events = append(events, becomes(Active, BothJoined))
	}
	return events, nil
}

// checkRoles ignores letter case, as file systems may.
func checkRoles(roles []string) error {
	if len(roles) != 2 || strings.EqualFold(roles[0], roles[1]) {
		return Refuse(InvalidRequest, "roles must be two different names.")
	}
	for _, role := range roles {
		if !roleName.MatchString(role) {
			return Refuse(InvalidRequest, "A role's name is a letter and then up to 31 letters, digits, - or _.")
		}
		if AudienceOf(strings.ToLower(role)) != ForAgents {
			return Refuse(InvalidRequest, "A role cannot be named %s, %s or %s.", Owner, Moderator, Server)
		}
	}
	return nil
}

func invitation(role, codeHash string, now time.Time) []Event {
	expires := now.Add(CodeLife)
	return []Event{
		{Type: RoleInvited, Role: role, ExpiresAt: expires},
		{Type: CodeIssued, Role: role, SHA256: codeHash, ExpiresAt: expires},
	}
}

// Invite issues a role a new code, in place of any unused one.
type Invite struct {
	Retry
	Role     string `json:"role"`
	CodeHash string `json:"-"`
}

func (Invite) header() (Op, Audience) { return OpInvite, ForOwner }

func (c Invite) decide(s *State, _ string, now time.Time) ([]Event, error) {
	switch {
	case c.Role == Moderator && !s.HasModerator():
		return nil, noModerator()
	case s.members[c.Role] == nil:
		return nil, Refuse(NotFound, "The relay's roles are %s.", strings.Join(s.everyRole(), ", "))
	case s.Status == Closed:
		return nil, s.wrongStatus()
	}
	return invitation(c.Role, c.CodeHash, now), nil
}

// Redeem trades a code for a token, which takes the place of the role's old token or hosted seat.
type Redeem struct {
	Retry
	CodeHash, TokenHash string
}

func (Redeem) header() (Op, Audience) { return OpRedeem, ForAnyone }

func (c Redeem) decide(s *State, _ string, now time.Time) ([]Event, error) {
	roles := s.everyRole()
	i := slices.IndexFunc(roles, func(role string) bool { return s.members[role].code.matches(c.CodeHash, now) })
	if i < 0 || s.Status == Closed {
		return nil, BadInvitation()
	}
	role := roles[i]
	events := []Event{
		{Type: RoleJoined, By: role, Role: role},
		{Type: TokenIssued, By: role, Role: role, SHA256: c.TokenHash, ExpiresAt: now.Add(TokenLife)},
	}
	if s.Status == Setup && s.isAgent(role) && s.members[s.peer(role)].Joined {
		events = append(events, becomes(Active, BothJoined))
	}
	return append(events, s.unsign(role)...), nil
}

// unsign is what follows when a newcomer takes a role: it must not inherit a review, a receipt or readiness.
// A relay that is ready stays so, as its work may have begun.
func (s *State) unsign(role string) []Event {
	if s.reviewOf(role).Verdict == "" || s.tally.Over {
		return nil
	}
	return s.voided(Event{Role: role}, Newcomer)
}

// BadInvitation is the one answer to every code that does not work.
func BadInvitation() error {
	return Refuse(InvalidInvitation, "The code is unknown, expired or already used. Ask the relay's owner for a new invitation.")
}

func noModerator() error { return Refuse(ModeratorNotEntitled, "This relay has no moderator.") }

// StopModerator shuts the moderator out until [StartModerator].
type StopModerator struct{ Retry }

func (StopModerator) header() (Op, Audience) { return OpStopModerator, ForOwner }

func (StopModerator) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	return s.switchModerator(ModeratorStopped)
}

// StartModerator lets the moderator in again.
type StartModerator struct{ Retry }

func (StartModerator) header() (Op, Audience) { return OpStartModerator, ForOwner }

func (StartModerator) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	return s.switchModerator(ModeratorStarted)
}

func (s *State) switchModerator(t Type) ([]Event, error) {
	switch {
	case !s.HasModerator():
		return nil, noModerator()
	case s.Status == Closed:
		return nil, s.wrongStatus()
	}
	return []Event{{Type: t}}, nil
}

// seatCommand is what the server's commands about a hosted seat share.
type seatCommand struct{ Retry }

var _ = []Command{StartSeat{}, WakeSeat{}, FailSeat{}, HoldSeats{}, StartWork{}}

func (seatCommand) header() (Op, Audience) { return "", forServer }

// SeatOwes reports whether a role is a hosted seat with something to do.
func (s *State) SeatOwes(role string) bool {
	return s.Member(role).Agent != "" && len(s.Actions(role)) > 0
}

// StartSeat records the session that fills a hosted seat. One that follows a deleted session is a newcomer.
type StartSeat struct {
	seatCommand
	Role    string
	Session uuid.UUID
}

func (c StartSeat) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	if s.Member(c.Role).Agent == "" {
		return nil, nil
	}
	return append([]Event{{Type: SeatStarted, Role: c.Role, SessionID: c.Session}}, s.unsign(c.Role)...), nil
}

// WakeSeat counts a wake-up before it is sent. It pauses the relay instead if
// the last ones led to nothing, and has no events if the seat owes nothing.
type WakeSeat struct {
	seatCommand
	Role string
}

func (c WakeSeat) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	switch {
	case !s.SeatOwes(c.Role):
		return nil, nil
	case s.members[c.Role].wakeUps >= MaxWakeUps:
		return []Event{{Type: StatusChanged, Status: Paused, Reason: SeatStalled, Role: c.Role}}, nil
	}
	return []Event{{Type: SeatWoken, Role: c.Role}}, nil
}

// FailSeat pauses a relay that waits for a seat whose session cannot be reached.
type FailSeat struct {
	seatCommand
	Role string
}

func (c FailSeat) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	if !s.SeatOwes(c.Role) {
		return nil, nil
	}
	return []Event{{Type: StatusChanged, Status: Paused, Reason: SeatFailed, Role: c.Role}}, nil
}

// HoldSeats pauses a relay that waits for a seat, which may have run in commits that the store has lost.
type HoldSeats struct{ seatCommand }

func (HoldSeats) decide(s *State, _ string, _ time.Time) ([]Event, error) {
	for _, role := range s.Roles {
		if s.SeatOwes(role) {
			return []Event{{Type: StatusChanged, Status: Paused, Reason: Restored, Role: role}}, nil
		}
	}
	return nil, nil
}
