package sse

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// frameOverhead is about what a frame takes beside its content.
const frameOverhead = 256

// notes is the [sink] for values. It only notes what the follower passed, which is decoded and
// translated once the scan is over. No note and no value is held while the client is written to.
type notes struct {
	stream journal.Stream
	list   []note
	size   int
}

// note has one of its fields set, or none for the end of a replay.
type note struct {
	record recordRef
	run    run
	frame  *sharedFrame
}

func (n *notes) add(one note, size int) (room bool) {
	n.list = append(n.list, one)
	n.size += size + frameOverhead
	return n.size < batchBytes
}

func (n *notes) stored(id recordID, data []byte) bool {
	return n.add(note{record: recordRef{n.stream, id, len(data)}}, len(data))
}

func (n *notes) caughtUp() bool                       { return n.add(note{}, 0) }
func (n *notes) inputWaiting(frame *sharedFrame) bool { return n.add(note{frame: frame}, 0) }

func (n *notes) live(r run, encoded []byte) bool {
	size := len(encoded)
	if !r.shape.isText() {
		size += r.step.deltas.asideOf(r).size
	}
	return n.add(note{run: r}, size)
}

// translatedBy is the [filler] of another protocol.
func (f *follower) translatedBy(translate feed.Translator) filler {
	return func(b *batch) (wait <-chan struct{}, err error) {
		passed := &b.notes
		passed.stream = f.topic.stream
		wait, scanErr := f.advance(passed)
		for i := 0; i < len(passed.list) && err == nil; i++ {
			n, start := &passed.list[i], len(b.buf)
			var v feed.Value
			if v, err = f.valueOf(n); err != nil {
				break
			}
			if !n.record.isLarge() {
				b.buf, err = translate(b.buf, v)
				continue
			}
			f.hub.bulk.do(func() { // A large record is the last of its batch.
				if b.buf, err = translate(b.buf, v); err == nil && scanErr == nil && len(b.buf)-start > largeBytes {
					b.buf, b.large = bytes.Clone(b.buf[:start]), sharedPieces(b.buf[start:])
				}
			})
		}
		clear(passed.list)
		if err = cmp.Or(err, scanErr); err == nil && wait != nil {
			b.buf, err = translate(b.buf, feed.Value{Kind: feed.Rest})
		}
		return wait, err
	}
}

// sharedPieces yields frames from one copy for all who send the same bytes, however long a client stalls.
func sharedPieces(frames []byte) iter.Seq2[[]byte, error] {
	shared := unique.Make(string(frames))
	return func(yield func([]byte, error) bool) {
		for sent := 0; sent < len(shared.Value()); sent += pieceBytes {
			rest := shared.Value()[sent:]
			if !yield([]byte(rest[:min(len(rest), pieceBytes)]), nil) {
				return
			}
		}
	}
}

func (f *follower) valueOf(n *note) (feed.Value, error) {
	switch {
	case n.record.seq != 0:
		e, err := decodedEvent.of(f, n.record)
		return feed.Value{Kind: feed.Stored, Seq: n.record.seq, Event: e}, err
	case n.run.shape == extraShape:
		return n.run.step.deltas.asideOf(n.run).value(), nil
	case n.run.step != nil:
		step := n.run.step
		frame := event.Ephemeral{V: 1, Kind: shapes[n.run.shape].kind, Header: step.header, Delta: step.deltas.of(n.run)}
		frame.Delta.Reset = n.run.reset
		v := feed.Value{Kind: feed.Live, Frame: frame}
		if !n.run.shape.isText() {
			a := step.deltas.asideOf(n.run)
			v.Execution, v.Result = a.execution, a.result
		}
		return v, nil
	case n.frame != nil:
		return feed.Value{Kind: feed.Live, Frame: n.frame.value}, nil
	}
	return feed.Value{Kind: feed.CaughtUp}, nil
}

// deltas is a step's content as values. Each item is decoded when a follower first asks
// for it, so a step that nobody follows as values costs nothing here.
type deltas struct {
	mu     sync.Mutex
	text   strings.Builder         // the text items end to end, so that neighbours merge by slicing
	ends   []uint32                // in text, of each item that is decoded
	calls  map[uint32]*event.Delta // the other items, by their place
	asides map[uint32]aside        // likewise
}

func (d *deltas) of(r run) event.Delta {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.ends) < int(r.to) {
		d.decodeNext(r.step.read())
	}
	start := uint32(0)
	if r.from > 0 {
		start = d.ends[r.from-1]
	}
	switch text := d.text.String()[start:d.ends[r.to-1]]; r.shape {
	case textShape:
		return event.Delta{ChunkType: event.TextBlock, Text: text}
	case thinkingShape:
		return event.Delta{ChunkType: event.ThinkingBlock, Thinking: text}
	}
	return *d.calls[r.from]
}

// decodeNext reads what the step itself encoded, which cannot fail.
func (d *deltas) decodeNext(c content) {
	i := len(d.ends)
	switch encoded := c.slice(i, i+1); {
	case c.items[i].shape == extraShape:
	case !c.items[i].shape.isText():
		if d.calls == nil {
			d.calls = map[uint32]*event.Delta{}
		}
		call := new(event.Delta)
		_ = json.Unmarshal(slices.Concat([]byte("{"), encoded, []byte("}")), call)
		d.calls[uint32(i)] = call
	case bytes.IndexByte(encoded, '\\') < 0:
		d.text.Write(encoded)
	default:
		var text string
		_ = json.Unmarshal(slices.Concat([]byte(`"`), encoded, []byte(`"`)), &text)
		d.text.WriteString(text)
	}
	d.ends = append(d.ends, uint32(d.text.Len()))
}
