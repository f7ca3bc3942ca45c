package acp

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
)

// startDelay is how long a call is "in progress" before that is believed. Programs
// say so first and ask for permission afterwards, and a call that waits has not started.
const startDelay = time.Second

var noResult = agent.Result{Text: "The agent reported no result for this call. Its outcome is unknown.", IsError: true}

// recorder writes what the program does to one turn.
//
// The program runs its tools itself, so a call is held back until there is something
// true to record: that it waits for permission, has been running a while, or has ended.
type recorder struct {
	turn    agent.Turn
	coder   turns.CoderTurn // the same turn
	dir     string          // in which the program works
	namer   namer
	denials *denials
	ctx     context.Context // ends with the turn
	cancel  context.CancelFunc
	asking  sync.WaitGroup // permission requests

	shellMoved *atomic.Bool // the process's

	mu        sync.Mutex
	closed    bool
	calls     []*toolCall // oldest first, at most agent.MaxOpenCalls
	hasResult bool        // the open step has one, so the model's next words begin another

	suspended bool     // it was closed with gates left open
	approvals answers  // of an earlier process's requests, until each is made again
	reserved  []string // the turn's ids for their calls
}

// toolCall is a call that the program has not yet reported as ended.
type toolCall struct {
	toolReport            // all reports, merged
	first      toolReport // which says what tool it is
	key        string     // its id in the turn, which is nearly always the program's
	name       string
	arguments  json.RawMessage // its last raw input that was not a request's
	askedPaths []string        // of its last permission request

	ctx        context.Context // ends when the call is finished
	cancel     context.CancelFunc
	hasInput   chan struct{} // closed once it has
	inProgress chan struct{} // closed once it is said to be
	delay      *time.Timer   // set then
	deciding   sync.Mutex    // held by the request that is at a gate

	asks     int // open permission requests
	inTurn   bool
	gated    bool
	started  bool
	finished bool // a denied call is finished, but kept until the program has caught up
}

func newRecorder(ctx context.Context, turn agent.Turn, dir string, names namer, reasons *denials, shellMoved *atomic.Bool) *recorder {
	r := &recorder{turn: turn, coder: turns.CoderOf(turn), dir: dir, namer: names, denials: reasons, shellMoved: shellMoved}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

// do runs fn under the lock, unless the recorder is closed.
func (r *recorder) do(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		fn()
	}
}

func (r *recorder) say(text string, write func(string)) {
	r.do(func() {
		r.endStep()
		write(text)
	})
}

// beginAnswer parts the next words from those so far, since they answer another prompt.
func (r *recorder) beginAnswer() { r.do(func() { r.hasResult = true }) }

func (r *recorder) report(report toolReport) { r.do(func() { r.apply(report) }) }

// adopt goes on with a call that an earlier turn left unended.
func (r *recorder) adopt(earlier *toolCall) {
	r.do(func() {
		if r.find(earlier.ID) != nil {
			return
		}
		if call := r.add(earlier.first); call != nil {
			call.name, call.askedPaths = earlier.name, earlier.askedPaths
			r.apply(earlier.toolReport)
		}
	})
}

func (r *recorder) knows(id string) (known bool) {
	r.do(func() { known = r.find(id) != nil })
	return known
}

func (r *recorder) hasOpenCalls() (open bool) {
	r.do(func() { open = slices.ContainsFunc(r.calls, func(c *toolCall) bool { return !c.finished }) })
	return open
}

func (r *recorder) endStep() {
	if r.hasResult {
		r.hasResult = r.turn.EndStep() != nil // If it fails, the step goes on.
	}
}

func (r *recorder) apply(report toolReport) {
	call := r.find(report.ID)
	if call != nil && call.finished && report.announced && !report.ended() { // a denied call's id, used again
		r.remove(call, denied)
		call = nil
	}
	if call == nil && report.announced {
		call = r.add(report)
	}
	if call == nil {
		return
	}
	if call.take(report); !isBlank(report.RawInput) {
		call.arguments = report.RawInput
	}
	switch {
	case call.ended():
		if !call.gated {
			r.noteMove(call)
		}
		r.remove(call, call.result())
	case call.Status == sdk.ToolCallStatusInProgress && call.delay == nil:
		close(call.inProgress)
		call.delay = time.AfterFunc(startDelay, func() {
			r.do(func() {
				if !call.gated {
					_ = r.start(call) // It runs whether or not this is stored.
				}
			})
		})
	}
}

func (c *toolCall) take(report toolReport) {
	if isBlank(c.RawInput) && !isBlank(report.RawInput) {
		close(c.hasInput)
	}
	c.merge(report)
}

func (r *recorder) find(id string) *toolCall {
	if i := slices.IndexFunc(r.calls, func(c *toolCall) bool { return c.ID == id }); i >= 0 {
		return r.calls[i]
	}
	return nil
}

// add begins a call. At the limit it gives up on the oldest that waits for nobody, or else returns nil.
func (r *recorder) add(first toolReport) *toolCall {
	if len(r.calls) == agent.MaxOpenCalls {
		oldest := slices.IndexFunc(r.calls, func(c *toolCall) bool { return c.asks == 0 })
		if oldest < 0 {
			return nil
		}
		r.remove(r.calls[oldest], noResult)
	}
	if len(r.calls) == 0 {
		r.endStep()
	}
	call := &toolCall{toolReport: toolReport{ID: first.ID}, first: first, key: r.freeKey(first.ID), name: r.namer.name(first)}
	call.hasInput, call.inProgress = make(chan struct{}), make(chan struct{})
	call.ctx, call.cancel = context.WithCancel(r.ctx)
	r.calls = append(r.calls, call)
	return call
}

// put adds the call to the turn, or revises it there.
func (r *recorder) put(call *toolCall) error {
	if call.finished {
		return agent.ErrUnknownCall
	}
	call.inTurn = true
	return r.turn.Call(agent.ToolCall{ID: call.key, Name: shortened(call.name), Summary: call.Title, Input: call.input()})
}

func (r *recorder) start(call *toolCall) error {
	if call.started {
		return nil
	}
	_ = r.put(call) // Start fails too if the call is not there.
	err := r.turn.Start(call.key)
	call.started = err == nil
	return err
}

// allow records that the program is about to be given leave, which it may need more than once for a call.
func (r *recorder) allow(call *toolCall) error {
	if !call.started {
		_ = r.put(call) // Allow fails too if the call is not there.
	}
	r.noteMove(call)
	err := r.coder.Allow(call.key)
	call.started = call.started || err == nil
	return err
}

func (r *recorder) finish(call *toolCall, result agent.Result) {
	if call.finished {
		return
	}
	_ = r.put(call) // Finish does nothing if the call is not there.
	if call.Status == sdk.ToolCallStatusCompleted && !result.IsError {
		r.reportOutcome(call)
	}
	r.turn.Finish(call.key, result)
	call.finished, r.hasResult = true, true
	call.cancel()
}

func (r *recorder) remove(call *toolCall, result agent.Result) {
	r.finish(call, result)
	if call.delay != nil {
		call.delay.Stop()
	}
	r.calls = slices.DeleteFunc(r.calls, func(c *toolCall) bool { return c == call })
}

// close abandons open gates and finishes open calls. It returns those calls,
// less any that were refused, and reports whether one of them may still be running.
// A recorder that is suspended leaves both to the turn.
func (r *recorder) close() (unended []*toolCall, running bool) {
	cutOff := noResult
	if r.ctx.Err() != nil {
		cutOff = agent.OutcomeUnknown
	}
	r.cancel()
	r.do(func() { r.closed = true })
	r.asking.Wait()
	if r.suspended {
		return nil, false
	}

	for _, call := range slices.Clone(r.calls) {
		result := agent.NotRun
		if !call.finished && (call.started || call.delay != nil && !call.gated) {
			result, running = cutOff, true
		}
		if !call.finished && (call.started || !call.gated) {
			unended = append(unended, call)
		}
		r.remove(call, result)
	}
	return unended, running
}
