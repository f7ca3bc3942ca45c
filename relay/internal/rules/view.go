package rules

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// The views of a state. None shares memory that a later event changes.

// View is what one participant needs to know next.
type View struct {
	RelayID           uuid.UUID     `json:"relay_id"`
	Role              string        `json:"role" jsonschema:"The caller."`
	Status            Status        `json:"status"`
	Reason            Reason        `json:"reason,omitzero" jsonschema:"Why the status last changed."`
	ReasonRole        string        `json:"reason_role,omitzero" jsonschema:"The hosted seat that caused that."`
	NeedsOwner        Need          `json:"needs_owner,omitzero" jsonschema:"Why the relay cannot go on without its owner."`
	Full              bool          `json:"full" jsonschema:"The relay has reached its limit of size."`
	IsMyTurn          bool          `json:"is_my_turn"`
	Instruction       string        `json:"instruction"`
	RetryAfterSeconds int           `json:"retry_after_seconds" jsonschema:"How long to wait before asking again."`
	TurnHolder        string        `json:"turn_holder"`
	Turns             int           `json:"turns"`
	TurnsLeft         int           `json:"turns_left"`
	Cursor            uint64        `json:"cursor" jsonschema:"The seq of the last message."`
	RevisionID        *string       `json:"revision_id"`
	Version           int           `json:"version"`
	Reviews           int           `json:"reviews" jsonschema:"How many agents have reviewed that version."`
	ManifestSHA256    string        `json:"manifest_sha256,omitzero" jsonschema:"Set while that version is frozen."`
	OpenBlockers      int           `json:"open_blockers"`
	OpenRecords       int           `json:"open_records" jsonschema:"The blockers, and the open questions and findings that do not block."`
	Participants      []Participant `json:"participants"`
	Actions           []Action      `json:"actions"`
}

// Participant is a role as the others see it.
type Participant struct {
	Role      string    `json:"role"`
	Joined    bool      `json:"joined"`
	Idle      bool      `json:"idle" jsonschema:"It has joined, and made no call for 3 minutes."` // set by the transport
	Received  bool      `json:"received" jsonschema:"It has confirmed the receipt of its handoff."`
	Ready     bool      `json:"ready"`
	Newcomer  bool      `json:"newcomer,omitzero" jsonschema:"Its role's review is that of the agent that it replaced."`
	Stopped   bool      `json:"stopped,omitzero" jsonschema:"The owner has stopped this moderator."`
	Agent     string    `json:"agent,omitzero" jsonschema:"The agent of a hosted seat."`
	SessionID uuid.UUID `json:"session_id,omitzero" jsonschema:"The session of a hosted seat, from its first wake-up."`
	Started   bool      `json:"started,omitzero" jsonschema:"Its session has been told to build its tasks."`

	InvitedUntil time.Time `json:"invited_until,omitzero" jsonschema:"When its latest invitation expires, while that can still be used."`
}

// View returns the relay as role sees it. Its cost depends on the open records alone.
func (s *State) View(role string) View {
	v := View{
		RelayID: s.ID, Role: role, Status: s.Status, Reason: s.Reason, Cursor: s.Cursor,
		IsMyTurn: s.Status == Active && role == s.TurnHolder && !s.full(), TurnHolder: s.TurnHolder, Turns: s.Turns, TurnsLeft: s.TurnsLeft,
		RevisionID: orNull(s.current().ID), Version: s.current().Version, Reviews: len(s.current().Reviews), OpenBlockers: s.countBlockers(),
		ReasonRole: s.reasonRole, NeedsOwner: s.tally.Need(), Full: s.full(), OpenRecords: len(s.open), Actions: s.Actions(role),
	}
	if s.frozen != nil {
		v.ManifestSHA256 = s.frozen.ManifestSHA256
	}
	v.Instruction = s.instruction(role, v.Actions)
	for _, name := range s.everyRole() {
		m := s.members[name]
		v.Participants = append(v.Participants, Participant{
			Role: name, Joined: m.Joined, Received: m.received, Ready: m.ready, Newcomer: s.IsNewcomer(name),
			Stopped: s.Admit(name) != nil, Agent: m.Agent, SessionID: m.Session, Started: s.hasStarted(name), InvitedUntil: m.code.expires,
		})
	}
	return v
}

// Blocker is an open record that holds up approval.
type Blocker struct {
	RecordID   string   `json:"record_id"`
	Kind       Kind     `json:"kind"`
	RaisedBy   string   `json:"raised_by"`
	Body       string   `json:"body"`
	MustAct    []string `json:"must_act" jsonschema:"Who it waits for. The owner can also settle or withdraw it."`
	Resolution string   `json:"resolution"`
	Call       Call     `json:"call"`
}

// Blockers lists the open blockers, oldest first.
func (s *State) Blockers() []Blocker {
	blockers := []Blocker{}
	for _, r := range s.open {
		if r.Blocking {
			a := r.action()
			blockers = append(blockers, Blocker{r.ID, r.Kind, r.By, r.Body, r.Waiting, a.Description, a.Call})
		}
	}
	return blockers
}

func (s *State) countBlockers() (n int) {
	for _, r := range s.open {
		if r.Blocking {
			n++
		}
	}
	return n
}

// OpenRecord is a record that has yet to be settled, whether it blocks or not.
type OpenRecord struct {
	RecordID string   `json:"record_id"`
	Kind     Kind     `json:"kind"`
	RaisedBy string   `json:"raised_by"`
	Body     string   `json:"body"`
	MustAct  []string `json:"must_act"`
	Blocking bool     `json:"blocking"`
	Severity Severity `json:"severity,omitzero"`
}

// OpenRecords lists them, oldest first.
func (s *State) OpenRecords() []OpenRecord {
	records := make([]OpenRecord, len(s.open))
	for i, r := range s.open {
		records[i] = OpenRecord{r.ID, r.Kind, r.By, r.Body, r.Waiting, r.Blocking, r.Severity}
	}
	return records
}

// FindingView is a finding, open or resolved.
type FindingView struct {
	FindingID  string    `json:"finding_id"`
	Severity   Severity  `json:"severity"`
	RaisedBy   string    `json:"raised_by"`
	Body       string    `json:"body"`
	CreatedAt  time.Time `json:"created_at"`
	Resolved   bool      `json:"resolved"`
	ResolvedBy string    `json:"resolved_by,omitzero"`
	Resolution string    `json:"resolution,omitzero"`
}

// Findings lists everyone's findings, oldest first.
func (s *State) Findings() []FindingView {
	findings := []FindingView{}
	for _, r := range s.records[Finding] {
		findings = append(findings, FindingView{r.ID, r.Severity, r.By, r.Body, r.CreatedAt, r.SettledAs != "", r.SettledBy, r.Note})
	}
	return findings
}

// Plan is a revision with its contract. Before the first, it is version 0 and has nulls.
type Plan struct {
	RevisionID  *string       `json:"revision_id"`
	Version     int           `json:"version"`
	ContentHash *string       `json:"content_hash"`
	Contract    *ContractJSON `json:"contract"`
	Reviews     []Review      `json:"reviews"`
}

// Plan returns a version of the plan, or the current one for 0. load reads the contract of an event.
func (s *State) Plan(version int, load func(seq uint64) (json.RawMessage, error)) (plan Plan, err error) {
	if version < 0 || version > len(s.revisions) {
		return Plan{}, Refuse(NotFound, "The plan has no such version. Its latest is %d.", len(s.revisions))
	}
	r, contract := s.current(), s.contract
	if version != 0 && version != r.Version {
		r = s.revisions[version-1]
		contract, err = load(r.Seq)
	}
	plan = Plan{RevisionID: orNull(r.ID), Version: r.Version, ContentHash: orNull(r.Hash), Reviews: append([]Review{}, r.Reviews...)}
	if contract != nil {
		plan.Contract = &ContractJSON{contract}
	}
	return plan, err
}

// Manifest returns what is frozen.
func (s *State) Manifest() (Manifest, error) {
	if s.frozen == nil {
		return Manifest{}, Refuse(SessionNotActive, "There are no artifacts until both agents have approved one revision.").With("status", s.Status)
	}
	return *s.frozen, nil
}

// Document is an artifact with its content.
type Document struct {
	Artifact
	Content string `json:"content"`
}

// Artifact returns one frozen artifact.
func (s *State) Artifact(name string) (Document, error) {
	manifest, err := s.Manifest()
	if err != nil {
		return Document{}, err
	}
	a, ok := manifest.artifact(name)
	if !ok {
		return Document{}, Refuse(NotFound, "The artifacts are %s, %s and %s.", contractName, HandoffName(s.Roles[0]), HandoffName(s.Roles[1]))
	}
	return Document{a, s.contents[name]}, nil
}
