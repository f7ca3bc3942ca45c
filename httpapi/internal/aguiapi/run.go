package aguiapi

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
)

// client is what a request says about its sender.
type client struct {
	threadID, runID string
	held            []uint64 // the hashes of its messages' ids, in order
	atGate          bool     // its last run may have ended at a gate
}

// run tells one turn to one client. Unless the client has all that came before, the events up to
// [piece.Joined] go into a snapshot, since a client appends to what it has.
type run struct {
	client
	reply  *stock.Reply
	teller agui.Teller
	past   *snapshot // nil once events go to the client

	begun, joined, started bool // the run; the pieces so far include Joined; and Start
	toldMore               bool // a piece has come since Joined

	buf []byte
	err error
}

func (c *client) translate(reply *stock.Reply) (stock.Translator, error) {
	r := &run{client: *c, reply: reply}
	r.runID, r.teller.Emit = cmp.Or(c.runID, uuid.NewString()), r.send
	if reply.Cause == stock.Started && !c.atGate {
		r.held = nil
		return r.translate, nil
	}
	r.past = newSnapshot(reply)
	r.teller.Emit = r.past.Apply
	return r.translate, nil
}

func (r *run) translate(buf []byte, p *piece.Piece) ([]byte, error) {
	if r.buf = buf; !r.begun {
		r.begun = true
		r.send(&agui.Event{Type: agui.RunStarted, ThreadID: r.threadID, RunID: r.runID, Version: agui.Version})
	}
	switch p.Kind {
	case piece.Joined:
		r.joined = true
	case piece.Paused:
		r.catchUp()
		r.teller.Close()
		r.finish(&agui.Event{Outcome: r.teller.Outcome(p.Gates)})
	case piece.End:
		r.catchUp()
		r.end(p.End)
	default:
		if p.Kind == piece.Start && r.past != nil {
			r.err = cmp.Or(r.err, r.past.load())
			r.past.AddInput(&p.Turn.Input, r.past.files)
		}
		r.started, r.toldMore = true, r.joined
		r.teller.Tell(p)
	}
	if r.joined && r.started {
		r.catchUp()
	}
	buf, r.buf = r.buf, nil
	return buf, r.err
}

// catchUp sends the snapshot, if it is still due.
func (r *run) catchUp() {
	if r.past == nil {
		return
	}
	if r.err = cmp.Or(r.err, r.past.load(), r.past.addPostponed(r.reply.Postponed)); r.reply.Session != uuid.Nil { // Otherwise the client keeps what it began with, such as a greeting.
		r.past.tell(r.held, r.send)
	}
	r.past, r.held, r.teller.Emit = nil, nil, r.send
	r.teller.Rejoin()
}

func (r *run) end(ending *piece.Ending) {
	result := r.teller.Close()
	switch {
	case ending.Error == "" && !ending.Stopped:
		if !agui.Given(result) {
			result = nil
		}
		r.finish(&agui.Event{Outcome: &agui.Outcome{Type: agui.Success}, Result: result})
	case ending.Stopped, r.reply.Cause == stock.Stale && !r.toldMore: // After an error, the client would keep its interrupts.
		r.finish(&agui.Event{Outcome: &agui.Outcome{Type: agui.Cancelled}})
	default:
		r.send(&agui.Event{Type: agui.RunError, Message: ending.Error})
	}
}

func (r *run) finish(e *agui.Event) {
	e.Type, e.ThreadID, e.RunID = agui.RunFinished, r.threadID, r.runID
	r.send(e)
}

func (r *run) send(e *agui.Event) {
	if r.err == nil {
		r.buf, r.err = e.AppendFrame(r.buf)
	}
}
