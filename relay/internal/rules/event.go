// Package rules is the relay without its input and output.
//
// [Decide] turns a [State] and a [Command] into events or an [Error], and
// [State.Apply] folds stored events into the state. Events record outcomes, so
// Apply judges nothing: a stream reads the same after the rules have changed.
package rules

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// Format is the V of every event. It changes only if a field changes its meaning.
const Format = 1

// Type names an event. Readers skip types that they do not know.
type Type string

// The public events. Beside each are the fields that it adds to the common ones.
const (
	RelayCreated  Type = "RelayCreated"  // title, brief, roles, moderator, max_turns
	RoleInvited   Type = "RoleInvited"   // role, expires_at
	RoleJoined    Type = "RoleJoined"    // role, and agent for a hosted seat
	SeatStarted   Type = "SeatStarted"   // role, session_id
	StatusChanged Type = "StatusChanged" // status, reason, role if one caused it, max_turns if it adds that many
	RelayFilled   Type = "RelayFilled"   // ends the write that reaches the relay's limit

	TurnTaken  Type = "TurnTaken"  // turn, body, turn_holder
	TurnPassed Type = "TurnPassed" // turn_holder

	QuestionAsked         Type = "QuestionAsked"         // record_id, to, body, blocking
	QuestionAnswered      Type = "QuestionAnswered"      // record_id, body
	InterventionOpened    Type = "InterventionOpened"    // record_id, to, body, blocking
	InterventionAnswered  Type = "InterventionAnswered"  // record_id, body
	InterventionWithdrawn Type = "InterventionWithdrawn" // record_id, body
	DecisionProposed      Type = "DecisionProposed"      // record_id, to, body, blocking
	DecisionAccepted      Type = "DecisionAccepted"      // record_id, body
	DecisionRejected      Type = "DecisionRejected"      // record_id, body
	FindingRaised         Type = "FindingRaised"         // record_id, severity, body, blocking
	FindingResolved       Type = "FindingResolved"       // record_id, body

	PlanRevised       Type = "PlanRevised"       // revision_id, version, content_hash, contract, body
	PlanReviewed      Type = "PlanReviewed"      // revision_id, version, verdict, body
	ApprovalsVoided   Type = "ApprovalsVoided"   // record_id of the new blocker, or role of the newcomer
	PlanFrozen        Type = "PlanFrozen"        // revision_id, version, content_hash, manifest_sha256, artifacts
	ReceiptConfirmed  Type = "ReceiptConfirmed"  // name, sha256
	ReadinessDeclared Type = "ReadinessDeclared" // revision_id, version
	WorkStarted       Type = "WorkStarted"       // role, agent, session_id

	ModeratorStopped Type = "ModeratorStopped"
	ModeratorStarted Type = "ModeratorStarted"
)

// The private events. They use sequence numbers, but never reach a client.
const (
	CodeIssued     Type = "CodeIssued"     // role, sha256, expires_at
	TokenIssued    Type = "TokenIssued"    // role, sha256, expires_at
	ArtifactStored Type = "ArtifactStored" // name, body
	SeatWoken      Type = "SeatWoken"      // role
)

// Private reports whether events of this type are kept from clients.
func (t Type) Private() bool {
	return t == CodeIssued || t == TokenIssued || t == ArtifactStored || t == SeatWoken
}

// Event is any event of a relay, as it is both stored and served.
type Event struct {
	Seq       uint64    `json:"seq,omitzero"` // not stored: it is the record's number
	V         int       `json:"v"`
	Type      Type      `json:"type"`
	RelayID   uuid.UUID `json:"relay_id"`
	By        string    `json:"by"`
	CreatedAt time.Time `json:"created_at"`

	// The first event of a write that had a request_id carries it, with its scope.
	RequestID string `json:"request_id,omitzero"`
	Operation Op     `json:"operation,omitzero"`

	// An event that gives the owner something new to do says so.
	NeedsOwner Need `json:"needs_owner,omitzero"`

	Title     string   `json:"title,omitzero"`
	Brief     string   `json:"brief,omitzero"`
	Roles     []string `json:"roles,omitzero"`
	Moderator bool     `json:"moderator,omitzero"`
	MaxTurns  int      `json:"max_turns,omitzero"`

	Role      string    `json:"role,omitzero"`
	Agent     string    `json:"agent,omitzero"`
	SessionID uuid.UUID `json:"session_id,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Status    Status    `json:"status,omitzero"`
	Reason    Reason    `json:"reason,omitzero"`

	Turn       int    `json:"turn,omitzero"`
	TurnHolder string `json:"turn_holder,omitzero"`

	RecordID string   `json:"record_id,omitzero"`
	To       []string `json:"to,omitzero"`
	Blocking bool     `json:"blocking,omitzero"`
	Severity Severity `json:"severity,omitzero"`
	Body     string   `json:"body,omitzero"`

	RevisionID     string          `json:"revision_id,omitzero"`
	Version        int             `json:"version,omitzero"`
	ContentHash    string          `json:"content_hash,omitzero"`
	Contract       json.RawMessage `json:"contract,omitzero"`
	Verdict        Verdict         `json:"verdict,omitzero"`
	ManifestSHA256 string          `json:"manifest_sha256,omitzero"`
	Artifacts      []Artifact      `json:"artifacts,omitzero"`
	Name           string          `json:"name,omitzero"`
	SHA256         string          `json:"sha256,omitzero"`
}

// Who acts, beside the two agents. No agent's role can have one of these names.
const (
	Owner     = "owner"
	Moderator = "moderator"
	Server    = "relay"
)

// Status is how far a relay has come.
type Status string

// The statuses.
const (
	Setup   Status = "setup"
	Active  Status = "active"
	Paused  Status = "paused"
	Handoff Status = "handoff"
	Ready   Status = "ready"
	Closed  Status = "closed"
)

// Reason says why the status changed.
type Reason string

// The reasons.
const (
	ByOwner      Reason = "owner"
	BothJoined   Reason = "both_joined"
	BothApproved Reason = "both_approved"
	BothReady    Reason = "both_ready"
	NewBlocker   Reason = "new_blocker"
	Newcomer     Reason = "newcomer"
	TurnsUsedUp  Reason = "max_turns"
	SeatStalled  Reason = "seat_stalled"
	SeatFailed   Reason = "seat_failed"
	Restored     Reason = "restored"
)

// Severity ranks a finding. Only [Blocking] holds up approval.
type Severity string

// The severities.
const (
	Blocking Severity = "blocker"
	Major    Severity = "major"
	Minor    Severity = "minor"
)

// Verdict is the result of a review.
type Verdict string

// The verdicts.
const (
	Approve        Verdict = "approve"
	RequestChanges Verdict = "request_changes"
)

// Artifact is an entry of the frozen manifest.
type Artifact struct {
	Name   string  `json:"name"`
	Role   *string `json:"role"` // nil for the contract
	SHA256 string  `json:"sha256"`
}

// Op names an operation. It is also its MCP tool's name, and the scope of a request_id.
type Op string

// The operations that write.
const (
	OpCreate          Op = "create_relay"
	OpInvite          Op = "invite"
	OpRedeem          Op = "redeem_invitation"
	OpPause           Op = "pause_relay"
	OpResume          Op = "resume_relay"
	OpClose           Op = "close_relay"
	OpPassTurn        Op = "pass_turn"
	OpStopModerator   Op = "stop_moderator"
	OpStartModerator  Op = "start_moderator"
	OpTurn            Op = "submit_turn"
	OpAsk             Op = "ask_question"
	OpAnswer          Op = "answer_question"
	OpIntervene       Op = "intervene"
	OpRespond         Op = "respond_to_intervention"
	OpWithdraw        Op = "withdraw_intervention"
	OpPropose         Op = "propose_decision"
	OpAccept          Op = "accept_decision"
	OpReject          Op = "reject_decision"
	OpRaise           Op = "raise_finding"
	OpResolve         Op = "resolve_finding"
	OpSubmitPlan      Op = "submit_plan"
	OpPatchPlan       Op = "patch_plan"
	OpReview          Op = "submit_review"
	OpReceipt         Op = "confirm_receipt"
	OpDeclareReady    Op = "declare_ready"
	OpAskAgents       Op = "ask_agent"
	OpWithdrawAsk     Op = "withdraw_question"
	OpModeratorRaises Op = "submit_moderator_finding"
)
