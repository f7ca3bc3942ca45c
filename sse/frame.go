package sse

import (
	"iter"
	"slices"
	"strconv"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	pingFrame      = ": ping\n\n"
	caughtUpFrame  = ": caught-up\n\n"
	ephemeralStart = "event: ephemeral\ndata: "
	ephemeralEnd   = "}}\n\n"
	enduringEnd    = "}\n\n"
)

// batch is the frames of one write. As a [sink] it makes them by copying bytes that are already encoded.
type batch struct {
	cache  *cache
	stream journal.Stream
	buf    []byte

	// A large frame ends the batch. buf holds only its start, and its content is sent from shared memory.
	large    iter.Seq2[[]byte, error]
	largeEnd string
}

func (b *batch) full() bool { return len(b.buf) >= batchBytes || b.large != nil }

func (b *batch) caughtUp() { b.buf = append(b.buf, caughtUpFrame...) }

// stored frames an event. Being JSON on one line, it cannot break out of its frame.
func (b *batch) stored(r journal.Record) {
	buf := strconv.AppendUint(append(b.buf, "event: enduring\nid: "...), r.Seq, 10)
	buf = append(buf, "\ndata: {\"v\":1,\"event\":"...)
	if ref := refTo(b.stream, r); ref.isLarge() {
		b.buf, b.large, b.largeEnd = buf, b.cache.pieces(ref), enduringEnd
		return
	}
	b.buf = append(append(buf, r.Data...), enduringEnd...)
}

func (b *batch) inputWaiting(frame *sharedFrame) {
	b.buf = append(append(append(b.buf, ephemeralStart...), frame.encoded...), "\n\n"...)
}

// live writes an [event.Ephemeral] from parts that were encoded once for all subscribers.
func (b *batch) live(r run) {
	around, content := &shapes[r.shape()], r.encoded()
	buf := append(append(b.buf, ephemeralStart+`{"v":1,"kind":"`...), around.kind...)
	buf = append(append(append(buf, `","header":`...), r.step.encodedHeader...), `,"delta":{`...)
	if r.reset {
		buf = append(buf, `"reset":true,`...)
	}
	buf = append(buf, around.open...)
	if len(content) > largeBytes {
		b.buf, b.large, b.largeEnd = buf, inPieces(content), around.close+ephemeralEnd
		return
	}
	b.buf = append(append(append(buf, content...), around.close...), ephemeralEnd...)
}

func inPieces(content []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		slices.Chunk(content, pieceBytes)(func(piece []byte) bool { return yield(piece, nil) })
	}
}

// shape is the kind of a step's item, and so the fixed text around it in a frame.
type shape uint8

const (
	textShape shape = iota
	thinkingShape
	toolUseShape
	startedShape
	completedShape
)

var shapes = [...]struct{ kind, open, close string }{
	textShape:      {event.TokenDelta, `"chunk_type":"text","text":"`, `"`},
	thinkingShape:  {event.TokenDelta, `"chunk_type":"thinking","thinking":"`, `"`},
	toolUseShape:   {kind: event.TokenDelta},
	startedShape:   {kind: event.ToolCallStarted},
	completedShape: {kind: event.ToolCallCompleted},
}

func (s shape) isText() bool { return s <= thinkingShape }

// encode is for strings and for structs of strings, numbers and ids, which always have an encoding.
func encode(v any) []byte {
	data, _ := event.Marshal(v)
	return data
}

// inside is the encoding of a string or an object without its quotes or braces.
func inside(v any) []byte {
	data := encode(v)
	return data[1 : len(data)-1]
}
