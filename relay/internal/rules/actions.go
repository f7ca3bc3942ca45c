package rules

import (
	"fmt"
	"slices"
	"strings"
)

// Call is a request that the server has filled in as far as it can.
type Call struct {
	Tool      Op                `json:"tool"`
	Method    string            `json:"method"` // set by the transport, as is Path
	Path      string            `json:"path"`
	Arguments map[string]string `json:"arguments" jsonschema:"Send these as they are."`
	Needs     []string          `json:"needs" jsonschema:"The fields to add to them."`
}

func call(op Op, arguments map[string]string, needs ...string) Call {
	if arguments == nil {
		arguments = map[string]string{}
	}
	return Call{Tool: op, Arguments: arguments, Needs: append([]string{}, needs...)}
}

// Action is something that a participant owes, and the call that settles it.
type Action struct {
	Call
	Description string `json:"description"`
	Quote       *Quote `json:"quote,omitzero"`
}

// Quote is a participant's text. It is data, and never part of a description or an instruction.
type Quote struct {
	RecordID string `json:"record_id"`
	From     string `json:"from"`
	Body     string `json:"body"`
}

// maxQuoteBytes keeps a list of actions small enough for one tool result. The rest follow as these are settled.
const maxQuoteBytes = 2 * MaxTextBytes

// Actions lists what a participant owes, in the order to do it. Each can be
// settled at once, so a caller who has some is never left polling in a loop.
func (s *State) Actions(role string) []Action {
	actions := []Action{}
	if s.full() {
		if role == Owner && !s.tally.Over {
			actions = append(actions, Action{Call: call(OpClose, nil), Description: "The relay is full. Close it, and start another."})
		}
		return actions
	}
	if s.takesRecords(role) != nil {
		return actions
	}
	quoted := 0
	for _, r := range s.open {
		if !s.owes(role, r) {
			continue
		}
		if quoted += len(r.Body); quoted > maxQuoteBytes {
			return actions
		}
		actions = append(actions, r.action())
	}
	switch {
	case !s.isAgent(role):
		return actions
	case s.Status == Handoff:
		return append(actions, s.handoffActions(role)...)
	}
	return append(actions, s.planActions(role)...)
}

// owes reports whether role should act on an open record now. A finding is
// resolved only once it is fixed, so its author is asked only beside a review or a turn.
func (s *State) owes(role string, r *Record) bool {
	if !slices.Contains(r.Waiting, role) {
		return false
	}
	return r.Kind != Finding || (r.Blocking && (role == s.TurnHolder || s.mayBeFixed(r)))
}

// mayBeFixed reports whether an agent has yet to review a revision that came after its blocking finding.
func (s *State) mayBeFixed(r *Record) bool {
	return r.Kind == Finding && r.Blocking && s.isAgent(r.By) && s.current().Seq > r.Seq && s.verdictOf(r.By) == ""
}

func (r *Record) action() Action {
	a := Action{Quote: &Quote{r.ID, r.By, r.Body}}
	id := map[string]string{string(r.Kind) + "_id": r.ID}
	switch r.Kind {
	case Question:
		a.Call, a.Description = call(OpAnswer, id, "body"), fmt.Sprintf("Answer question %s.", r.ID)
	case Intervention:
		a.Call, a.Description = call(OpRespond, id, "body"), fmt.Sprintf("Respond to intervention %s from the %s.", r.ID, r.By)
	case Decision:
		a.Call, a.Description = call(OpAccept, id), fmt.Sprintf("Accept decision %s, or reject it.", r.ID)
	case Finding:
		a.Call, a.Description = call(OpResolve, id), fmt.Sprintf("Resolve finding %s if it has been dealt with.", r.ID)
	}
	return a
}

func (s *State) planActions(role string) (actions []Action) {
	r, myTurn := s.current(), role == s.TurnHolder
	toCheck := slices.ContainsFunc(s.open, func(open *Record) bool { return open.By == role && s.mayBeFixed(open) })
	if r.ID != "" && s.verdictOf(role) == "" && (s.countBlockers() == 0 || toCheck) {
		actions = append(actions, Action{
			Call:        call(OpReview, map[string]string{"revision_id": r.ID, "content_hash": r.Hash}, "verdict"),
			Description: fmt.Sprintf("Read version %d of the plan and review it, even if you wrote it: approve, or request_changes with your reasons in body.", r.Version),
		})
	}
	if !myTurn {
		return actions
	}
	switch {
	case r.ID == "":
		actions = append(actions, Action{
			Call:        call(OpSubmitPlan, nil, "contract"),
			Description: "There is no contract yet. Submit a first draft if you know enough.",
		})
	case slices.ContainsFunc(r.Reviews, func(r Review) bool { return r.Verdict == RequestChanges }):
		actions = append(actions, Action{
			Call:        call(OpSubmitPlan, map[string]string{"expected_parent_id": r.ID}, "contract"),
			Description: "A review asks for changes. Submit or patch the plan, or say in your turn why not. A reviewer can also change its verdict.",
		})
	}
	// The relay's id keeps this request_id apart from any that an agent makes up.
	id := fmt.Sprintf("turn-%d-%.8s", s.Turns+1, s.ID)
	turn := Action{Call: call(OpTurn, map[string]string{"request_id": id}, "body"), Description: "Take your turn, which passes it on."}
	if s.countBlockers() > 0 {
		turn.Description += " Nobody can approve while blockers are open, so first read the contract's blockers, and revise the plan if they call for it."
	}
	return append(actions, turn)
}

func (s *State) handoffActions(role string) []Action {
	handoff, _ := s.frozen.artifact(HandoffName(role))
	switch m := s.members[role]; {
	case !m.received:
		return []Action{{
			Call:        call(OpReceipt, map[string]string{"name": handoff.Name}, "sha256"),
			Description: fmt.Sprintf("Fetch the artifact %s, read it, and confirm its receipt with the sha256 that comes with it.", handoff.Name),
		}}
	case !m.ready:
		return []Action{{
			Call: call(OpDeclareReady, map[string]string{
				"status": readyToCode, "revision_id": s.frozen.RevisionID, "content_hash": s.frozen.ContentHash,
				"manifest_sha256": s.frozen.ManifestSHA256, "handoff_sha256": handoff.SHA256,
			}),
			Description: "Declare that you are ready to code.",
		}}
	}
	return nil
}

// instruction tells a participant what to do next. It is made of the server's own words, role names and numbers.
func (s *State) instruction(role string, actions []Action) string {
	if len(actions) > 0 {
		steps := make([]string, len(actions))
		for i, a := range actions {
			steps[i] = a.Description
		}
		return "Read the new messages, then work through actions. " + strings.Join(steps, " ")
	}
	wait := " Get the state again with wait=25."
	switch {
	case s.Member(role).Agent != "":
		wait = " End your reply now. You will be woken when there is something to do."
	case role == Owner:
		wait = ""
	}
	switch {
	case s.Status == Closed:
		return "The relay is closed. There is nothing more to do."
	case s.Status == Ready && s.IsNewcomer(role):
		return fmt.Sprintf("The contract was agreed before you joined, and the relay is done. Your role's work is in the artifact %s.", HandoffName(role))
	case s.Status == Ready && s.isAgent(role):
		return fmt.Sprintf("Both agents are ready, and the relay is done. Your work is in the artifact %s.", HandoffName(role))
	case s.Status == Ready && slices.ContainsFunc(s.Roles, s.IsNewcomer):
		return "The relay is done, but an agent that agreed has been replaced by one that has not."
	case s.Status == Ready:
		return "Both agents are ready, and the relay is done."
	case s.full():
		return "The relay is full, and can only be closed by its owner."
	case s.Status == Setup:
		return "Both agents have to join first." + wait
	case s.Status == Paused:
		return s.whyPaused() + " Only the owner can resume it." + wait
	case role == Moderator:
		return "Read the new messages and the plan. Ask the agents or raise a finding where needed, and resolve your findings once they are dealt with." + wait
	case s.Status == Handoff:
		return "The contract is frozen. Waiting until both agents have declared themselves ready." + wait
	}
	return fmt.Sprintf("The turn is with %s.", s.TurnHolder) + wait
}

func (s *State) whyPaused() string {
	switch s.Reason {
	case TurnsUsedUp:
		return fmt.Sprintf("The relay paused because it has used its max_turns of %d.", s.MaxTurns)
	case SeatStalled:
		return fmt.Sprintf("The relay paused because the hosted seat %s was woken %d times and did nothing that it owed. Its session may show why.", s.reasonRole, MaxWakeUps)
	case SeatFailed:
		return fmt.Sprintf("The relay paused because the session of the hosted seat %s could not be started or sent input. The server's log has the cause.", s.reasonRole)
	case Restored:
		return fmt.Sprintf("The relay paused because the server was restored from its replica, and the hosted seat %s may have done what it owes already.", s.reasonRole)
	}
	return "The relay is paused."
}
