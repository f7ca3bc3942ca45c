package rules

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// State is what a relay's events add up to. It leaves turns and past contracts in the journal.
type State struct {
	ID        uuid.UUID
	Title     string
	Brief     string
	Roles     []string
	MaxTurns  int
	CreatedAt time.Time
	UpdatedAt time.Time
	Cursor    uint64 // the last public event

	Status     Status
	Reason     Reason
	reasonRole string
	Turns      int
	TurnsLeft  int
	TurnHolder string

	members          map[string]*Member // the two agents, and the moderator if there is one
	moderatorStopped bool

	records map[Kind][]*Record
	open    []*Record // oldest first

	revisions []Revision
	contract  []byte
	frozen    *Manifest
	contents  map[string]string // of the artifacts, by name
	started   []Builder

	requests map[request]uint64 // to the first event of each write
	tally    Tally
}

// Member is a role's place in a relay.
type Member struct {
	Joined  bool
	Agent   string    // set while the role is a hosted seat
	Session uuid.UUID // the seat's session, once it has been started

	code, token secret
	wakeUps     int // since the seat last made progress
	received    bool
	ready       bool
}

// secret is the hash of a code or a token. The zero value matches nothing.
type secret struct {
	hash    string
	expires time.Time
}

func (s secret) matches(hash string, now time.Time) bool {
	return s.hash == hash && now.Before(s.expires)
}

type request struct {
	by string
	op Op
	id string
}

// Revision is one version of the contract.
type Revision struct {
	Seq     uint64 // of its PlanRevised event, which has the contract
	ID      string
	Hash    string
	Version int
	Reviews []Review // those that count, or that counted when it was replaced
}

// Review is a role's verdict on a revision.
type Review struct {
	Role      string    `json:"role"`
	Verdict   Verdict   `json:"verdict"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
	Replaced  bool      `json:"replaced,omitzero" jsonschema:"The agent that gave it has since been replaced."`
}

// New returns the state of a relay with no events.
func New(id uuid.UUID) *State {
	return &State{
		ID:       id,
		members:  map[string]*Member{},
		records:  map[Kind][]*Record{},
		contents: map[string]string{},
		requests: map[request]uint64{},
	}
}

// Apply folds in a stored event, which has its Seq and took size bytes.
func (s *State) Apply(e Event, size int) {
	s.tally = s.tally.After(e, size)
	if !e.Type.Private() {
		s.Cursor, s.UpdatedAt = e.Seq, e.CreatedAt
	}
	if e.RequestID != "" {
		s.requests[request{e.By, e.Operation, e.RequestID}] = e.Seq
	}
	if m := s.members[e.By]; m != nil && s.isProgress(e) {
		m.wakeUps = 0
	}
	s.applyMembership(e)
	s.applyFlow(e)
	s.applyRecord(e)
	s.applyPlan(e)
}

// isProgress reports whether an agent's event, not yet applied, does something that it could have owed.
func (s *State) isProgress(e Event) bool {
	switch e.Type {
	case QuestionAsked, DecisionProposed, FindingRaised:
		return false
	case PlanReviewed:
		return s.verdictOf(e.By) != e.Verdict
	case ReceiptConfirmed:
		return e.Name == HandoffName(e.By) && !s.members[e.By].received
	case ReadinessDeclared:
		return !s.members[e.By].ready
	}
	return true
}

func (s *State) applyMembership(e Event) {
	switch m := s.members[e.Role]; e.Type {
	case RelayCreated:
		s.Title, s.Brief, s.Roles, s.CreatedAt = e.Title, e.Brief, e.Roles, e.CreatedAt
		s.Status, s.MaxTurns, s.TurnsLeft, s.TurnHolder = Setup, e.MaxTurns, e.MaxTurns, e.Roles[0]
		for _, role := range e.Roles {
			s.members[role] = &Member{}
		}
		if e.Moderator {
			s.members[Moderator] = &Member{}
		}
	case CodeIssued:
		m.code = secret{e.SHA256, e.ExpiresAt}
	case TokenIssued:
		m.code, m.token = secret{}, secret{e.SHA256, e.ExpiresAt}
	case RoleJoined:
		m.Joined, m.Agent, m.Session = true, e.Agent, uuid.Nil
		s.changeHands(e.Role)
	case SeatStarted:
		m.Session = e.SessionID
		s.changeHands(e.Role)
	case SeatWoken:
		m.wakeUps++
	case ModeratorStopped, ModeratorStarted:
		s.moderatorStopped = e.Type == ModeratorStopped
	}
}

// changeHands keeps what a role has signed from counting as its new holder's.
// It matters where nothing is voided: in a ready relay, and for the joins that the first release stored.
func (s *State) changeHands(role string) {
	s.members[role].received, s.members[role].ready = false, false
	if review := s.reviewOf(role); review.Verdict != "" {
		review.Replaced = true
		s.putReview(review)
	}
}

// putReview makes a new slice, as replies that are being written may share the old one.
func (s *State) putReview(review Review) {
	r := &s.revisions[len(s.revisions)-1]
	others := slices.DeleteFunc(slices.Clone(r.Reviews), func(old Review) bool { return old.Role == review.Role })
	r.Reviews = append(others, review)
}

func (s *State) applyFlow(e Event) {
	switch e.Type {
	case StatusChanged:
		if s.Status == Paused {
			for _, m := range s.members {
				m.wakeUps = 0
			}
		}
		s.Status, s.Reason, s.reasonRole = e.Status, e.Reason, e.Role
		s.TurnsLeft += e.MaxTurns
	case TurnTaken:
		s.Turns, s.TurnsLeft, s.TurnHolder = e.Turn, s.TurnsLeft-1, e.TurnHolder
	case TurnPassed:
		s.TurnHolder = e.TurnHolder
	}
}

func (s *State) applyPlan(e Event) {
	switch e.Type {
	case PlanRevised:
		s.revisions = append(s.revisions, Revision{Seq: e.Seq, ID: e.RevisionID, Hash: e.ContentHash, Version: e.Version})
		s.contract = e.Contract
	case PlanReviewed:
		s.putReview(Review{Role: e.By, Verdict: e.Verdict, Body: e.Body, CreatedAt: e.CreatedAt})
	case ApprovalsVoided:
		s.revisions[len(s.revisions)-1].Reviews, s.frozen = nil, nil
		clear(s.contents)
		for _, m := range s.members {
			m.received, m.ready = false, false
		}
	case ArtifactStored:
		s.contents[e.Name] = e.Body
	case PlanFrozen:
		s.frozen = &Manifest{e.RevisionID, e.ContentHash, e.ManifestSHA256, e.Artifacts}
	case ReceiptConfirmed:
		if e.Name == HandoffName(e.By) {
			s.members[e.By].received = true
		}
	case ReadinessDeclared:
		s.members[e.By].ready = true
	case WorkStarted:
		s.started = append(s.started, Builder{e.Role, e.Agent, e.SessionID})
	}
}

// Member returns a role's place, which is zero if the relay has no such role.
func (s *State) Member(role string) Member {
	if m := s.members[role]; m != nil {
		return *m
	}
	return Member{}
}

// RoleOfToken returns the role whose current token has this hash, and when that token expires.
func (s *State) RoleOfToken(hash string, now time.Time) (role string, expires time.Time, ok bool) {
	for role, m := range s.members {
		if m.token.matches(hash, now) {
			return role, m.token.expires, true
		}
	}
	return "", time.Time{}, false
}

// Admit refuses a moderator that the owner has stopped.
func (s *State) Admit(role string) error {
	if role == Moderator && s.moderatorStopped {
		return Refuse(ModeratorIsStopped, "The owner has stopped the moderator.")
	}
	return nil
}

// HasModerator reports whether the relay was created with a moderator.
func (s *State) HasModerator() bool { return s.members[Moderator] != nil }

// everyRole lists the agents, and then the moderator if there is one.
func (s *State) everyRole() []string {
	if s.HasModerator() {
		return []string{s.Roles[0], s.Roles[1], Moderator}
	}
	return s.Roles
}

func (s *State) isAgent(role string) bool { return slices.Contains(s.Roles, role) }

func (s *State) peer(role string) string {
	if role == s.Roles[0] {
		return s.Roles[1]
	}
	return s.Roles[0]
}

// current is the latest revision, which is zero before the first.
func (s *State) current() Revision {
	if len(s.revisions) == 0 {
		return Revision{}
	}
	return s.revisions[len(s.revisions)-1]
}

// reviewOf is a role's review of the current revision, which is zero if it has none.
func (s *State) reviewOf(role string) Review {
	for _, r := range s.current().Reviews {
		if r.Role == role {
			return r
		}
	}
	return Review{}
}

// verdictOf is the verdict that a role's present holder gave on the current revision, or "".
func (s *State) verdictOf(role string) Verdict {
	if r := s.reviewOf(role); !r.Replaced {
		return r.Verdict
	}
	return ""
}

// IsNewcomer reports whether a role's review of the current revision is that of an earlier holder.
func (s *State) IsNewcomer(role string) bool { return s.reviewOf(role).Replaced }

func (s *State) full() bool { return s.tally.full() }
