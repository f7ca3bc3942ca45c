package acp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/internal/turns"
)

// maxHeldBytes bounds what waits for a follow-up to open, which takes one commit. More is dropped.
const maxHeldBytes = 16 << 20

// phase says who takes what the program does.
type phase int

const (
	betweenTurns phase = iota
	answering          // the prompt's turn takes all
	trailing           // the prompt is answered, and its turn takes only text and the ends of its calls
	movedOn            // other work has begun since, so the text is that work's
	followingUp        // a follow-up takes all
)

// router gets what the program does to the turn that it belongs to. Programs go on
// after they have answered a prompt, as when a command ends in the background. That is
// held, and a follow-up is asked for to record it, so that it is no part of the next answer.
type router struct {
	followUp agent.Func

	mu        sync.Mutex
	phase     phase
	recorder  *recorder     // nil between turns
	last      turns.Turn    // nil while no follow-up can be had, as before the first prompt, and work is dropped
	opened    chan struct{} // closed when a recorder is attached, or none will be
	held      []heldWork
	heldBytes int
	running   []*toolCall // left unended by earlier turns
	asks      int         // permission requests that have no answer
	heard     time.Time   // when the program last did something
	working   bool        // it has said that it is at work unprompted
}

type heldWork struct {
	record func(*recorder)
	// ongoing marks a call that may not have ended. It goes to whichever
	// turn opens first, since the rest of its reports will.
	ongoing bool
}

// nothingYet stands for work that needs a turn before it has anything to record.
var nothingYet = heldWork{record: func(*recorder) {}, ongoing: true}

func newRouter(followUp agent.Func) *router {
	return &router{followUp: followUp, opened: make(chan struct{})}
}

// attach gives a turn's recorder what is to come, and what has waited for it.
func (r *router) attach(rec *recorder, as phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorder, r.phase, r.last, r.heard = rec, as, turns.Of(rec.turn), time.Now()
	r.held = slices.DeleteFunc(r.held, func(work heldWork) bool {
		due := work.ongoing || as == followingUp
		if due {
			work.record(rec)
		}
		return due
	})
	if len(r.held) == 0 {
		r.heldBytes = 0
	}
	r.wakeRequests()
}

func (r *router) wakeRequests() {
	close(r.opened)
	r.opened = make(chan struct{})
}

// answered notes that the prompt has its response.
func (r *router) answered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.working, r.heard = trailing, false, time.Now()
}

// detach closes the recorder, and reports whether one of its calls may still be running.
func (r *router) detach() (running bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	interrupted := r.recorder.ctx.Err() != nil
	unended, running := r.recorder.close()
	if !interrupted {
		r.running = append(r.running, unended...)
		r.running = r.running[max(0, len(r.running)-agent.MaxOpenCalls):]
	}
	r.recorder, r.phase = nil, betweenTurns
	return running
}

// turnEnds asks for the follow-up that had to wait for turn.
func (r *router) turnEnds(turn agent.Turn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last != nil {
		r.last = turns.Of(turn)
	}
	if len(r.held) > 0 {
		r.wantFollowUp()
	}
}

func (r *router) wantFollowUp() {
	switch r.phase {
	case trailing:
		r.phase = movedOn
	case betweenTurns:
		// If another turn is in the way, its end asks again.
		if errors.Is(r.last.FollowUp(r.followUp), agent.ErrTurnOver) {
			r.last, r.held, r.heldBytes = nil, nil, 0
			r.wakeRequests()
		}
	}
}

func (r *router) hold(work heldWork, size int) {
	if r.phase == followingUp {
		work.record(r.recorder)
	} else if r.last != nil && r.heldBytes+size <= maxHeldBytes {
		r.held, r.heldBytes = append(r.held, work), r.heldBytes+size
		r.wantFollowUp()
	}
}

// say routes a chunk of text or thought, which took size bytes.
func (r *router) say(record func(*recorder), size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = time.Now()
	if r.phase == answering || r.phase == trailing {
		record(r.recorder)
	} else {
		r.hold(heldWork{record: record}, size)
	}
}

// report routes a report on a tool call, which took size bytes.
func (r *router) report(report toolReport, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := r.takeRunning(report.ID); call != nil && !report.announced {
		if call.merge(report); call.ended() {
			r.hold(heldWork{record: func(rec *recorder) { rec.adopt(call) }}, size)
		} else {
			r.running = append(r.running, call)
		}
		return
	}
	r.heard = time.Now()
	switch {
	case r.phase == answering, r.phase == followingUp, r.recorder != nil && r.recorder.knows(report.ID):
		r.recorder.report(report)
	case report.announced, len(r.held) > 0:
		r.hold(heldWork{record: func(rec *recorder) { rec.report(report) }, ongoing: true}, size)
	}
}

func (r *router) takeRunning(id string) (call *toolCall) {
	if i := slices.IndexFunc(r.running, func(c *toolCall) bool { return c.ID == id }); i >= 0 {
		call = r.running[i]
		r.running = slices.Delete(r.running, i, i+1)
	}
	return call
}

// setWorking notes that the program says it has begun or finished work. Unprompted
// work opens a follow-up at once, so that input waits even before its first word.
func (r *router) setWorking(working bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.working = working
	if working && r.phase != answering {
		r.heard = time.Now()
		r.hold(nothingYet, 1)
	}
}

// ask waits for a turn in which a permission request about a call can be put, and calls put with its recorder.
func (r *router) ask(ctx context.Context, callID string, put func(*recorder)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.phase != answering && r.phase != followingUp {
		if r.last == nil || ctx.Err() != nil {
			return
		}
		opened := r.opened
		r.hold(nothingYet, 1)
		r.unlocked(func() {
			select {
			case <-opened:
			case <-ctx.Done():
			}
		})
	}
	rec := r.recorder
	r.takeRunning(callID) // The id may be in use again, and the request must not get that call's name.
	r.asks++
	r.unlocked(func() { put(rec) })
	r.asks, r.heard = r.asks-1, time.Now()
}

func (r *router) unlocked(fn func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	fn()
}

// awaitQuiet returns once the program has done nothing for quiet. A follow-up also waits
// out its gates and, through a silence of up to patience, work that is known to go on.
func (r *router) awaitQuiet(ctx context.Context, quiet, patience time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ctx.Err() == nil {
		silence := time.Since(r.heard)
		pause := quiet - silence
		if pause <= 0 {
			busy := r.asks > 0 || silence < patience && (r.working || r.recorder.hasOpenCalls())
			if r.phase != followingUp || !busy {
				return
			}
			pause = quiet
		}
		r.unlocked(func() { _ = sleep.For(ctx, pause) })
	}
}
