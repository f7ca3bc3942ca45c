package relay

import (
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// acknowledgment starts the reply to every write.
type acknowledgment struct {
	Seq       uint64       `json:"seq" jsonschema:"The number of the message that was stored."`
	Status    rules.Status `json:"status" jsonschema:"The relay's status now."`
	Duplicate bool         `json:"duplicate" jsonschema:"The request_id was used before, so nothing new was stored."`
	Stored    *rules.Event `json:"stored,omitzero" jsonschema:"For a duplicate, what the first request stored."`
}

func (a acknowledgment) isDuplicate() bool { return a.Duplicate }

func (res result) acknowledgment() acknowledgment {
	a := acknowledgment{Seq: res.events[0].Seq, Status: res.status, Duplicate: res.duplicate}
	if res.duplicate {
		a.Stored = &res.events[0]
	}
	return a
}

// written names what a write stored or settled.
type written struct {
	acknowledgment
	Turn           int    `json:"turn,omitzero"`
	TurnHolder     string `json:"turn_holder,omitzero"`
	QuestionID     string `json:"question_id,omitzero"`
	InterventionID string `json:"intervention_id,omitzero"`
	DecisionID     string `json:"decision_id,omitzero"`
	FindingID      string `json:"finding_id,omitzero"`
	RevisionID     string `json:"revision_id,omitzero"`
	Version        int    `json:"version,omitzero"`
	ContentHash    string `json:"content_hash,omitzero"`
}

func writtenOf(res result) written {
	if len(res.events) == 0 {
		return written{}
	}
	e := res.events[0]
	idOf := func(kind rules.Kind) string {
		if e.Type.Kind() == kind {
			return e.RecordID
		}
		return ""
	}
	return written{
		res.acknowledgment(), e.Turn, e.TurnHolder,
		idOf(rules.Question), idOf(rules.Intervention), idOf(rules.Decision), idOf(rules.Finding),
		e.RevisionID, e.Version, e.ContentHash,
	}
}

// invitation lacks its code and instructions in the reply to a duplicate, as only the code's hash is stored.
type invitation struct {
	Role         string    `json:"role"`
	Code         string    `json:"code,omitzero"`
	ExpiresAt    time.Time `json:"expires_at"`
	Instructions string    `json:"instructions,omitzero" jsonschema:"Text to paste into the agent."`
}

func (r *request) invitation(e rules.Event, code string) invitation {
	return invitation{e.Role, code, e.ExpiresAt, instructions(r.baseURL(r.http), e, code)}
}

type created struct {
	acknowledgment
	RelayID     uuid.UUID    `json:"relay_id"`
	Invitations []invitation `json:"invitations" jsonschema:"Empty for a duplicate: invite the roles again."`
}

func create(r *request, cmd rules.Create) (created, error) {
	if cmd.RequestID != "" {
		r.createMu.Lock()
		defer r.createMu.Unlock()
		if r.caller.isRevoked() { // A duplicate's reply is not for it either.
			return created{}, unauthorized()
		}
		if earlier, err := r.createdBy(cmd.RequestID); !errors.Is(err, journal.ErrNotFound) {
			return earlier, err
		}
	}
	if err := r.seats.checkAgents(cmd.Seats); err != nil {
		return created{}, err
	}
	id, codes := uuid.New(), map[string]string{}
	cmd.CodeHash = func(role string) string {
		codes[role] = newSecret(codePrefix, id)
		return rules.Hash(codes[role])
	}
	res, err := r.begin(r.caller, id, cmd)
	if err != nil {
		return created{}, err
	}
	reply := created{res.acknowledgment(), id, []invitation{}}
	for _, e := range res.events {
		if e.Type == rules.RoleInvited {
			reply.Invitations = append(reply.Invitations, r.invitation(e, codes[e.Role]))
		}
	}
	return reply, nil
}

// begin stores a new relay's first events.
func (s *Service) begin(by caller, id uuid.UUID, cmd rules.Create) (result, error) {
	room := s.rooms.enter(id)
	defer s.rooms.leave(room)
	room.mu.Lock()
	defer room.mu.Unlock()
	if by.isRevoked() {
		return result{}, unauthorized()
	}
	room.state = rules.New(id)
	res, err := s.execute(room, rules.Owner, cmd)
	if err != nil {
		room.state = nil
	}
	return res, err
}

func (s *Service) createdBy(requestID string) (created, error) {
	stream, record, err := s.journal.Find(event.RelayStream, createKey(requestID))
	if err != nil {
		return created{}, err
	}
	head, err := s.journal.Head(stream)
	if err != nil {
		return created{}, err
	}
	e, err := decode(record)
	res := result{[]rules.Event{e}, true, head.Summary.(summary).Status}
	return created{res.acknowledgment(), stream.ID, []invitation{}}, err
}

type invited struct {
	acknowledgment
	invitation
}

func invite(r *request, cmd rules.Invite) (invited, error) {
	code := newSecret(codePrefix, r.relay)
	cmd.CodeHash = rules.Hash(code)
	res, err := r.store(cmd)
	if err != nil {
		return invited{}, err
	}
	e := res.events[0]
	if res.duplicate {
		return invited{res.acknowledgment(), invitation{Role: e.Role, ExpiresAt: e.ExpiresAt}}, nil
	}
	return invited{res.acknowledgment(), r.invitation(e, code)}, nil
}

// unusedRetry lets a client put a request_id on every POST, also where no reply is stored to repeat.
type unusedRetry struct {
	RequestID string `json:"request_id,omitzero" jsonschema:"Has no effect here."`
}

type redeemRequest struct {
	unusedRetry
	Code string `json:"code"`
}

type redeemed struct {
	RelayID   uuid.UUID `json:"relay_id"`
	Role      string    `json:"role"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func redeem(r *request, in redeemRequest) (reply redeemed, err error) {
	if err := r.redeems.allow(r.addressOf(r.http)); err != nil {
		return reply, err
	}
	code := strings.TrimSpace(in.Code)
	if code == "" {
		return reply, rules.Refuse(rules.InvalidRequest, "code is required.")
	}
	id, ok := relayOfSecret(codePrefix, code)
	if !ok {
		return reply, rules.BadInvitation()
	}
	token := newSecret(tokenPrefix, id)
	err = r.inRoom(id, func(room *room) error {
		res, err := r.execute(room, "", rules.Redeem{CodeHash: rules.Hash(code), TokenHash: rules.Hash(token)})
		for _, e := range res.events {
			if e.Type == rules.TokenIssued {
				reply, room.lastCall[e.Role] = redeemed{id, e.Role, token, e.ExpiresAt}, time.Now()
			}
		}
		return err
	})
	if errors.Is(err, journal.ErrNotFound) {
		return reply, rules.BadInvitation()
	}
	return reply, err
}

type deleted struct {
	RelayID uuid.UUID `json:"relay_id"`
}

func deleteRelay(r *request, _ none) (deleted, error) {
	return deleted{r.relay}, r.remove(r.caller, r.relay)
}
