package aisdk

import (
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
)

// maxAnswers is well above the gates that a turn can have open.
const maxAnswers = 1024

// Answer is what a client's copy of a call says that a gate may be waiting for.
type Answer struct {
	CallID     string
	ApprovalID string // empty for an output

	Approved   bool
	Reason     string
	IsQuestion bool // the approval stands for a question, and its reason is the answer

	Output  []byte // JSON; an error is a string
	IsError bool
}

// Answers lists what the parts of an assistant's message may answer, the latest first.
// Most outputs are ones that the client was sent, and fit no gate.
func Answers(parts []Object) (answers []Answer) {
	seen := map[string]bool{} // Of two calls with one id, only the later can be waiting.
	for _, p := range slices.Backward(parts) {
		a := Answer{CallID: p.Text("toolCallId")}
		if !isCall(p.Type()) || seen[a.CallID] || len(seen) == maxAnswers {
			continue
		}
		seen[a.CallID] = true
		if p.Is("providerExecuted") && p.Text("state") != approvalResponded {
			continue
		}
		switch approval, _ := postedObject(p.Get("approval")); p.Text("state") {
		case approvalResponded:
			a.ApprovalID, a.Approved, a.Reason = approval.Text("id"), approval.Is("approved"), approval.Text("reason")
			a.IsQuestion = jsonscan.Get(approval.Get("descriptor"), "question") != nil
			if a.ApprovalID == "" {
				continue
			}
		case outputAvailable:
			if a.Output = p.Get("output"); a.Output == nil { // JavaScript drops an undefined.
				a.Output = []byte("null")
			}
		case outputError:
			a.Output, a.IsError = quote(p.Text("errorText")), true
		default:
			continue
		}
		answers = append(answers, a)
	}
	return answers
}

// Awaited lists the ids of a turn's calls that have no result, and that a client's copy of its message has.
// A model may use an id again in a later step, so the copy must have as many calls with it as the turn.
func Awaited(turn *piece.Turn, parts []Object) (callIDs []string) {
	var t teller
	t.read(turn)
	t.pause()
	copies := map[string]int{}
	for _, p := range parts {
		if isCall(p.Type()) {
			copies[p.Text("toolCallId")]++
		}
	}
	for _, p := range t.parts {
		if p.kind != toolKind {
			continue
		}
		if copies[p.id]--; copies[p.id] >= 0 && !p.settled() {
			callIDs = append(callIDs, p.id)
		}
	}
	return callIDs
}
