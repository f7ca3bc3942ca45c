package sse

import (
	"cmp"
	"encoding/json"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// batchBytes is how much is gathered for one write, give or take a frame.
	batchBytes = 64 << 10
	// slowLag is how many chunks a subscriber can be behind before its text is merged.
	slowLag = 1024
)

// Cursor says where a subscription starts. The zero value is live only.
type Cursor struct {
	Replay bool   // send the stored events first, then ": caught-up", then the running step so far
	From   uint64 // the first number to replay, up to the tip + 1
}

// follower is a subscriber's place in a stream and in its draft.
type follower struct {
	journal *journal.Journal
	topic   *topic

	next      uint64 // the first record that it has not passed
	joined    uint64 // the tip when it came; later records are live
	replaying bool
	lastStep  uint64 // the last StepDone that it has passed

	draft   *Draft // the step that it is in, if it has met one
	sent    int    // items of draft
	backlog int    // items that draft had when it came; they are merged
	reset   bool   // the next frame from draft says so
}

func (f *follower) start(cursor Cursor) error {
	// The draft is taken before the tip, so any other draft is wholly new to this client.
	draft := f.topic.currentDraft()
	head, err := f.journal.Head(f.topic.stream)
	if err != nil {
		return err
	}
	f.joined, f.next = head.Tip, head.Tip+1
	if cursor.Replay {
		if cursor.From > f.next {
			return ErrCursorAhead
		}
		f.next, f.replaying = cursor.From, true
	}
	if head.Stream.Kind != event.SessionStream {
		return nil
	}
	if f.lastStep, err = f.lastStepSince(draft); err != nil || draft == nil || f.lastStep != 0 {
		return err
	}
	f.draft, f.backlog, f.reset = draft, len(draft.read().items), cursor.Replay
	if !cursor.Replay {
		f.sent = f.backlog
	}
	return nil
}

// lastStepSince finds a StepDone that was stored before the subscriber came, and
// whose draft may still be up: its writer takes it down only after the commit.
func (f *follower) lastStepSince(draft *Draft) (seq uint64, err error) {
	if draft == nil {
		draft = f.topic.currentDraft()
	}
	if draft == nil {
		return 0, nil
	}
	_, err = f.journal.ScanBack(f.topic.stream, f.joined+1, func(r journal.Record) bool {
		if r.Seq > draft.start && event.TypeOf(r.Tag) == event.StepDone {
			seq = r.Seq
		}
		return seq == 0 && r.Seq > draft.start
	})
	return seq, err
}

// Next implements [Source].
func (f *follower) Next(buf []byte) (_ []byte, wait <-chan struct{}, err error) {
	wait = f.topic.nextChange() // before reading, so that no change falls in between
	var liveErr error
	head, err := f.journal.Scan(f.topic.stream, f.next, func(r journal.Record) bool {
		if r.Seq > f.joined {
			if buf, liveErr = f.appendBefore(f.catchUp(buf), r); liveErr != nil {
				return false
			}
		}
		if len(buf) >= batchBytes {
			return false
		}
		buf = f.pass(buf, r)
		return true
	})
	if err != nil || liveErr != nil {
		return buf, nil, cmp.Or(err, liveErr)
	}
	if f.next > head.Tip {
		buf = f.appendDraft(f.catchUp(buf), f.next)
	}
	if len(buf) >= batchBytes {
		return buf, nil, nil
	}
	return buf, wait, nil
}

func (f *follower) catchUp(buf []byte) []byte {
	if f.replaying {
		f.replaying = false
		return append(buf, caughtUpFrame...)
	}
	return buf
}

// appendBefore writes the ephemeral frames that come before a live record. If
// buf is not full afterwards, none of them is left.
func (f *follower) appendBefore(buf []byte, r journal.Record) ([]byte, error) {
	if buf = f.appendDraft(buf, r.Seq); f.draft != nil || f.typeOf(r) != event.StepDone {
		return buf, nil
	}
	var done event.Event
	if err := json.Unmarshal(r.Data, &done); err != nil {
		return buf, err
	}
	f.draft = rebuild(&done)
	return f.appendDraft(buf, r.Seq), nil
}

// pass writes a record's frames and moves past it.
func (f *follower) pass(buf []byte, r journal.Record) []byte {
	f.next = r.Seq + 1
	if r.Private {
		return buf
	}
	buf = appendEnduring(buf, r)
	if r.Seq <= f.joined {
		return buf
	}
	switch f.typeOf(r) {
	case event.StepDone:
		f.lastStep = r.Seq
		f.draft, f.sent, f.backlog, f.reset = nil, 0, 0, false
	case event.InputQueued:
		if queued := new(event.Event); json.Unmarshal(r.Data, queued) == nil {
			buf = appendInputMarker(buf, queued)
		}
	}
	return buf
}

// typeOf is empty outside a session, where tags mean something else.
func (f *follower) typeOf(r journal.Record) event.Type {
	if f.topic.stream.Kind != event.SessionStream {
		return ""
	}
	return event.TypeOf(r.Tag)
}

// appendDraft writes the draft's items that came before the record seq, until buf is full.
// The follower has passed every record below seq.
func (f *follower) appendDraft(buf []byte, seq uint64) []byte {
	if f.draft == nil {
		d := f.topic.currentDraft()
		if d == nil || d.start >= seq || d.start < f.lastStep { // none, a later step's, or a finished step's
			return buf
		}
		f.draft = d
	}
	c := f.draft.read()
	for f.sent < len(c.items) && c.items[f.sent].after < seq && len(buf) < batchBytes {
		first, start := c.items[f.sent], uint32(0)
		if f.sent > 0 {
			start = c.items[f.sent-1].end
		}
		merge := first.shape.isText() && (f.sent < f.backlog || len(c.items)-f.sent > slowLag)
		for f.sent++; merge && f.sent < len(c.items); f.sent++ {
			if next := c.items[f.sent]; next.shape != first.shape || next.after >= seq || next.end-start > maxFrameText {
				break
			}
		}
		buf = appendEphemeral(buf, first.shape, f.draft.header, c.bytes[start:c.items[f.sent-1].end], f.reset)
		f.reset = false
	}
	return buf
}
