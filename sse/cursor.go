package sse

import (
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// slowLag is how many chunks a subscriber can be behind before its text is merged.
const slowLag = 1024

// Cursor says where a subscription starts. The zero value is live only.
type Cursor struct {
	Replay bool   // send the stored events first, then ": caught-up", then the running step so far
	From   uint64 // the first number to replay, up to the tip + 1
}

// sink takes what a follower passes, as frames or as values. Its methods may run inside
// a read transaction, so they only copy or take note. Each reports whether there is room for more.
type sink interface {
	stored(id recordID, data []byte) bool
	caughtUp() bool
	live(r run, encoded []byte) bool
	inputWaiting(*sharedFrame) bool
}

// follower is a subscriber's place in a stream and in its running step. It alone decides
// what a subscriber gets, and in which order.
type follower struct {
	hub   *Hub
	topic *topic
	woken chan struct{}

	next         uint64 // the first record that it has not passed
	joined       uint64 // the tip when it came; later records are live
	replaying    bool
	scanned      uint64 // one more than the topic's commits when it last read to the end; till the next, a token needs no journal
	lastStepDone uint64 // the last one that it has passed

	step    *LiveStep // the one that it is in, if it has met one
	sent    int       // items of step
	backlog int       // items that step had when it came; they are merged
	reset   bool      // the next frame from step says so

	// These end a scan, since they must be decoded outside its transaction. They are zero if there is none.
	missedStep  recordRef // the next record, a StepDone whose step it never saw run
	queuedInput recordRef // the last record, an InputQueued whose ephemeral twin comes next
}

func (f *follower) start(cursor Cursor) error {
	// The step is taken before the tip, so any other step is wholly new to this client.
	step := f.topic.runningStep()
	_, commits := f.topic.nextChange(&f.woken)
	head, err := f.hub.journal.Head(f.topic.stream)
	if err != nil {
		return err
	}
	f.joined, f.next = head.Tip, head.Tip+1
	if cursor.Replay {
		if cursor.From > f.next {
			return ErrCursorAhead
		}
		f.next, f.replaying = cursor.From, true
	} else {
		f.scanned = commits + 1
	}
	if head.Stream.Kind != event.SessionStream {
		return nil
	}
	if f.lastStepDone, err = f.stepDoneSince(step); err != nil || step == nil || f.lastStepDone != 0 {
		return err
	}
	f.step, f.backlog, f.reset = step, len(step.read().items), cursor.Replay
	if !cursor.Replay {
		f.sent = f.backlog
	}
	return nil
}

// stepDoneSince finds a StepDone that was stored before the subscriber came, and
// whose step may still be up: its writer takes it down only after the commit.
func (f *follower) stepDoneSince(step *LiveStep) (seq uint64, err error) {
	if step == nil {
		step = f.topic.runningStep()
	}
	if step == nil {
		return 0, nil
	}
	_, err = f.hub.journal.ScanBack(f.topic.stream, f.joined+1, func(r journal.Record) bool {
		if r.Seq > step.start && event.TypeOf(r.Tag) == event.StepDone {
			seq = r.Seq
		}
		return seq == 0 && r.Seq > step.start
	})
	return seq, err
}

// fillFrames is the [filler] of our own protocol.
func (f *follower) fillFrames(b *batch) (wait <-chan struct{}, err error) {
	b.cache, b.stream = f.hub.cache, f.topic.stream
	return f.advance(b)
}

// advance moves on until out is full, or else until there is no more, and then wait tells of the next change.
func (f *follower) advance(out sink) (wait <-chan struct{}, err error) {
	wait, commits := f.topic.nextChange(&f.woken) // before reading, so that no change falls in between
	for room := true; room && err == nil; {
		switch {
		case f.missedStep.seq != 0:
			f.step, err = rebuiltStep.of(f, f.missedStep)
			f.step, f.missedStep = f.topic.original(f.step), recordRef{}
		case f.queuedInput.seq != 0:
			room, err = f.tellQueuedInput(out)
		case f.scanned <= commits:
			if room, err = f.scan(out); room && err == nil && !f.mustDecode() {
				f.scanned = commits + 1
			}
		default:
			if room = f.tellBefore(out, f.next); room {
				return wait, nil
			}
		}
	}
	return nil, err
}

func (f *follower) mustDecode() bool { return f.missedStep.seq != 0 || f.queuedInput.seq != 0 }

// scan passes records until there are no more, out is full, or something must be decoded.
func (f *follower) scan(out sink) (room bool, err error) {
	room = true
	_, err = f.hub.journal.Scan(f.topic.stream, f.next, func(r journal.Record) bool {
		if r.Seq <= f.joined {
			room = f.pass(out, &r)
			return room
		}
		room = f.tellBefore(out, r.Seq) && f.passLive(out, &r)
		return room && !f.mustDecode()
	})
	return room, err
}

func (f *follower) pass(out sink, r *journal.Record) (room bool) {
	f.next = r.Seq + 1
	return r.Private || out.stored(idOf(r), r.Data)
}

// passLive passes a record that was stored after the subscriber came, unless its step must be told first.
func (f *follower) passLive(out sink, r *journal.Record) (room bool) {
	switch f.typeOf(r) {
	case event.StepDone:
		if f.step == nil {
			f.missedStep = refTo(f.topic.stream, r)
			return true
		}
		f.lastStepDone = r.Seq
		f.step, f.sent, f.backlog, f.reset = nil, 0, 0, false
	case event.InputQueued:
		f.queuedInput = refTo(f.topic.stream, r)
	}
	return f.pass(out, r)
}

// typeOf is empty outside a session, where tags mean something else.
func (f *follower) typeOf(r *journal.Record) event.Type {
	if f.topic.stream.Kind != event.SessionStream {
		return ""
	}
	return event.TypeOf(r.Tag)
}

func (f *follower) tellQueuedInput(out sink) (room bool, err error) {
	frame, err := inputFrame.of(f, f.queuedInput)
	f.queuedInput = recordRef{}
	return err == nil && out.inputWaiting(frame), err
}

// tellBefore ends the replay, and tells what the step did before the record seq. If out has
// room afterwards, all of that is told. The follower has passed every record below seq.
func (f *follower) tellBefore(out sink, seq uint64) (room bool) {
	if f.replaying {
		if f.replaying = false; !out.caughtUp() {
			return false
		}
	}
	if f.step == nil {
		step := f.topic.runningStep()
		if step == nil || step.start >= seq || step.start < f.lastStepDone { // none, a later one, or a finished one
			return true
		}
		f.step = step
	}
	c := f.step.read()
	for room = true; room && f.sent < len(c.items) && c.items[f.sent].after < seq; {
		from, shape := f.sent, c.items[f.sent].shape
		merge := shape.isText() && (from < f.backlog || len(c.items)-from > slowLag)
		for f.sent++; merge && f.sent < len(c.items); f.sent++ {
			if next := c.items[f.sent]; next.shape != shape || next.after >= seq || next.end-c.offset(from) > maxFrameText {
				break
			}
		}
		room = out.live(run{f.step, uint32(from), uint32(f.sent), shape, f.reset}, c.slice(from, f.sent))
		f.reset = f.reset && shape == extraShape
	}
	return room
}
