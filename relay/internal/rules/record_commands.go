package rules

import (
	"cmp"
	"encoding/json"
	"time"
)

// Ask puts a question to the other agent or the owner.
type Ask struct {
	Retry
	To       string `json:"to,omitzero" jsonschema:"The other agent's role (the default), or owner."`
	Body     string `json:"body"`
	Blocking bool   `json:"blocking,omitzero" jsonschema:"If true, reviews are voided and nobody can approve until it is answered."`
}

func (Ask) header() (Op, Audience) { return OpAsk, ForAgents }

func (c Ask) decide(s *State, by string, _ time.Time) ([]Event, error) {
	to := cmp.Or(c.To, s.peer(by))
	if err := oneOf("to", to, s.peer(by), Owner); err != nil {
		return nil, err
	}
	return s.raise(by, Event{Type: QuestionAsked, To: []string{to}, Body: c.Body, Blocking: c.Blocking})
}

// Answer settles a question.
type Answer struct {
	Retry
	QuestionID string `json:"question_id"`
	Body       string `json:"body"`
}

func (Answer) header() (Op, Audience) { return OpAnswer, ForAgents | ForOwner }

func (c Answer) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := required("body", c.Body); err != nil {
		return nil, err
	}
	return s.settle(by, QuestionAnswered, c.QuestionID, c.Body)
}

// Addressees is a list of roles. In JSON, one role may stand for itself.
type Addressees []string

// UnmarshalJSON reads a list or a string.
func (a *Addressees) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(a))
	}
	*a = make(Addressees, 1)
	return json.Unmarshal(data, &(*a)[0])
}

// Intervene blocks approval until each addressee has responded.
type Intervene struct {
	Retry
	To   Addressees `json:"to,omitzero" jsonschema:"The roles that must respond; both agents by default."`
	Body string     `json:"body"`
}

func (Intervene) header() (Op, Audience) { return OpIntervene, ForOwner }

func (c Intervene) decide(s *State, by string, _ time.Time) ([]Event, error) {
	for _, role := range c.To {
		if err := oneOf("to", role, s.Roles...); err != nil {
			return nil, err
		}
	}
	to := s.Roles
	if named := set(c.To); len(named) == 1 {
		to = c.To[:1]
	}
	return s.raise(by, Event{Type: InterventionOpened, To: to, Body: c.Body, Blocking: true})
}

// Respond is one addressee's answer to an intervention.
type Respond struct {
	Retry
	InterventionID string `json:"intervention_id"`
	Body           string `json:"body"`
}

func (Respond) header() (Op, Audience) { return OpRespond, ForAgents }

func (c Respond) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := required("body", c.Body); err != nil {
		return nil, err
	}
	return s.settle(by, InterventionAnswered, c.InterventionID, c.Body)
}

// Withdraw takes an intervention back.
type Withdraw struct {
	Retry
	InterventionID string `json:"intervention_id"`
	Body           string `json:"body,omitzero"`
}

func (Withdraw) header() (Op, Audience) { return OpWithdraw, ForOwner }

func (c Withdraw) decide(s *State, by string, _ time.Time) ([]Event, error) {
	return s.settle(by, InterventionWithdrawn, c.InterventionID, c.Body)
}

// Propose blocks approval until the other agent or the owner settles the decision.
type Propose struct {
	Retry
	Body string `json:"body" jsonschema:"The decision and its reason, as both handoffs should state them."`
}

func (Propose) header() (Op, Audience) { return OpPropose, ForAgents }

func (c Propose) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := first(required("body", c.Body), s.needs(Active)); err != nil {
		return nil, err
	}
	size := len(c.Body)
	for _, d := range s.records[Decision] {
		if d.SettledAs != DecisionRejected {
			size += len(d.Body)
		}
	}
	if size > MaxDecisionBytes {
		return nil, Refuse(LimitReached, "The decisions would be over %d bytes together. Put this one into the contract.", MaxDecisionBytes)
	}
	return s.raise(by, Event{Type: DecisionProposed, To: []string{s.peer(by)}, Body: c.Body, Blocking: true})
}

// Accept puts a decision into the handoffs.
type Accept struct {
	Retry
	DecisionID string `json:"decision_id"`
	Body       string `json:"body,omitzero"`
}

func (Accept) header() (Op, Audience) { return OpAccept, ForAgents | ForOwner }

func (c Accept) decide(s *State, by string, _ time.Time) ([]Event, error) {
	return s.settle(by, DecisionAccepted, c.DecisionID, c.Body)
}

// Reject turns a decision down.
type Reject Accept

func (Reject) header() (Op, Audience) { return OpReject, ForAgents | ForOwner }

func (c Reject) decide(s *State, by string, _ time.Time) ([]Event, error) {
	return s.settle(by, DecisionRejected, c.DecisionID, c.Body)
}

// Raise records a fault in the plan.
type Raise struct {
	Retry
	Severity Severity `json:"severity" jsonschema:"A blocker voids reviews, and nobody can approve until it is resolved."`
	Body     string   `json:"body"`
}

func (Raise) header() (Op, Audience) { return OpRaise, ForAgents | ForOwner }

func (c Raise) decide(s *State, by string, _ time.Time) ([]Event, error) {
	if err := oneOf("severity", c.Severity, Blocking, Major, Minor); err != nil {
		return nil, err
	}
	return s.raise(by, Event{Type: FindingRaised, Severity: c.Severity, Body: c.Body, Blocking: c.Severity == Blocking})
}

// Resolve settles a finding.
type Resolve struct {
	Retry
	FindingID string `json:"finding_id"`
	Body      string `json:"body,omitzero"`
}

func (Resolve) header() (Op, Audience) { return OpResolve, ForParticipants }

func (c Resolve) decide(s *State, by string, _ time.Time) ([]Event, error) {
	return s.settle(by, FindingResolved, c.FindingID, c.Body)
}

// The moderator's commands are the owner's, under other names.
type (
	// AskAgents is the moderator's [Intervene].
	AskAgents struct{ Intervene }
	// WithdrawAsk is the moderator's [Withdraw].
	WithdrawAsk struct{ Withdraw }
	// ModeratorRaise is the moderator's [Raise].
	ModeratorRaise struct{ Raise }
)

func (AskAgents) header() (Op, Audience)      { return OpAskAgents, ForModerator }
func (WithdrawAsk) header() (Op, Audience)    { return OpWithdrawAsk, ForModerator }
func (ModeratorRaise) header() (Op, Audience) { return OpModeratorRaises, ForModerator }

func set(names []string) map[string]bool {
	members := make(map[string]bool, len(names))
	for _, name := range names {
		members[name] = true
	}
	return members
}
