package remote

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

func call(id string) string {
	return `{"type":"tool-input-available","toolCallId":"` + id + `","toolName":"pay","input":{}}`
}

func approval(id string) string {
	return `{"type":"tool-approval-request","toolCallId":"` + id + `","approvalId":"ask-` + id + `"}`
}

func output(id string) string {
	return `{"type":"tool-output-available","toolCallId":"` + id + `","output":"paid"}`
}

func denied(id string) string { return `{"type":"tool-output-denied","toolCallId":"` + id + `"}` }

var (
	approve = event.GateResponse{Action: event.ActionApprove}
	asksOne = streams(call("a"), approval("a"), finish)
)

func TestRunSendsAllAnswersAtOnceAfterRestarts(t *testing.T) {
	r := newRig(t, Options{ConnectTimeout: time.Hour},
		streams(call("a"), approval("a"), call("b"), approval("b"), call("c"), finish),
		streams(output("a"), denied("b"), finish))
	r.submit("pay")
	a, b, c := r.await(event.GateOpened), r.await(event.GateOpened), r.await(event.GateOpened)
	r.answer(c, event.GateResponse{Action: event.ActionResult, Values: map[string]any{"output": "from the client"}})
	r.answer(a, approve)

	r.opts.URL = deadAddress(t)
	r.restart()
	r.answer(b, event.GateResponse{Action: event.ActionDeny, Values: map[string]any{"reason": "too dear"}})
	r.opts.URL = r.server.URL
	r.restart()
	r.await(event.TurnDone)
	r.has("the answers", r.posted(2).body, `"approved":true`, `"approved":false`, "too dear", "from the client")
	r.has("the steps", r.stored(event.StepDone), "paid")
}

func TestRunDoesNotRepeatAnApprovalThatMayHaveArrived(t *testing.T) {
	r := newRig(t, Options{}, asksOne, hangsUp, answers)
	r.submit("pay")
	r.answer(r.await(event.GateOpened), approve)
	r.await(event.TurnFailed)
	r.has("the steps", r.stored(event.StepDone), agent.OutcomeUnknown.Text)
	r.restart()
	r.submit("well?")
	r.await(event.TurnDone)
	r.has("the next request", r.posted(3).body, "output-error")
}

func TestRunEndsATurnThatKeepsAsking(t *testing.T) {
	var asked atomic.Int64
	last := make(chan struct{})
	r := newRig(t, Options{}, func(w http.ResponseWriter, req *http.Request) {
		n := int(asked.Add(1))
		if n == maxPosts {
			close(last)
		}
		if n > 1 {
			streams(denied(strconv.Itoa(n-1)))(w, req)
		}
		streams(call(strconv.Itoa(n)), approval(strconv.Itoa(n)), finish)(w, req)
	})
	r.gateTimeout = time.Nanosecond
	r.restart()
	r.submit("pay")
	<-last
	r.seen = maxPosts - 1 // gates
	r.has("the failure", r.await(event.TurnFailed).Err.Message, "too often")
	r.posted(maxPosts)
}

func TestRunRefusesTheSameQuestionTwice(t *testing.T) {
	r := newRig(t, Options{}, asksOne)
	r.submit("pay")
	r.answer(r.await(event.GateOpened), approve)
	r.has("the failure", r.await(event.TurnFailed).Err.Message, "asked again")
	r.posted(2)
}

func TestRunHangsUpWhenStopped(t *testing.T) {
	arrived, left := make(chan struct{}), make(chan struct{})
	r := newRig(t, Options{}, begins(func(w http.ResponseWriter, req *http.Request) { close(arrived); stalls(w, req); close(left) }))
	r.submit("hi")
	<-arrived
	_, err := r.registry.Interrupt(t.Context(), r.session, false)
	r.must(err)
	r.await(event.TurnInterrupted)
	<-left
}
