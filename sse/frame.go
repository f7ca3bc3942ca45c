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
	notes  notes // from which an adapter's frames are made

	// A large frame ends the batch. buf holds only its start, and its content is sent from shared memory.
	large    iter.Seq2[[]byte, error]
	largeEnd string
}

// empty keeps only the batch's buffers, which must point to nothing.
func (b *batch) empty() {
	*b = batch{buf: b.buf[:0], notes: notes{list: b.notes.list[:0]}}
}

// set stores the buffer, and reports whether the batch has room.
func (b *batch) set(buf []byte) bool {
	b.buf = buf
	return len(buf) < batchBytes
}

func (b *batch) caughtUp() bool { return b.set(append(b.buf, caughtUpFrame...)) }

// stored frames an event. Being JSON on one line, it cannot break out of its frame.
func (b *batch) stored(id recordID, data []byte) bool {
	buf := strconv.AppendUint(append(b.buf, "event: enduring\nid: "...), id.seq, 10)
	buf = append(buf, "\ndata: {\"v\":1,\"event\":"...)
	if len(data) > largeBytes {
		b.buf, b.large, b.largeEnd = buf, b.cache.pieces(recordRef{b.stream, id, len(data)}), enduringEnd
		return false
	}
	return b.set(append(append(buf, data...), enduringEnd...))
}

func (b *batch) inputWaiting(frame *sharedFrame) bool {
	return b.set(append(append(append(b.buf, ephemeralStart...), frame.encoded...), "\n\n"...))
}

// live writes an [event.Ephemeral] from parts that were encoded once for all subscribers.
func (b *batch) live(r run, encoded []byte) bool {
	var buf []byte
	if r.shape == extraShape {
		return true
	}
	if r.shape == textShape && !r.reset {
		buf = append(b.buf, r.step.textStart...)
	} else {
		buf = appendFrameStart(b.buf, r.shape, r.step.encodedHeader, r.reset)
	}
	if len(encoded) > largeBytes {
		b.buf, b.large, b.largeEnd = buf, inPieces(encoded), shapes[r.shape].close
		return false
	}
	return b.set(append(append(buf, encoded...), shapes[r.shape].close...))
}

// appendFrameStart writes an ephemeral frame up to its content.
func appendFrameStart(buf []byte, s shape, header []byte, reset bool) []byte {
	buf = append(append(buf, ephemeralStart+`{"v":1,"kind":"`...), shapes[s].kind...)
	buf = append(append(append(buf, `","header":`...), header...), `,"delta":{`...)
	if reset {
		buf = append(buf, `"reset":true,`...)
	}
	return append(buf, shapes[s].open...)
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
	extraShape // has no frame
)

var shapes = [...]struct{ kind, open, close string }{
	textShape:      {event.TokenDelta, `"chunk_type":"text","text":"`, `"` + ephemeralEnd},
	thinkingShape:  {event.TokenDelta, `"chunk_type":"thinking","thinking":"`, `"` + ephemeralEnd},
	toolUseShape:   {event.TokenDelta, "", ephemeralEnd},
	startedShape:   {event.ToolCallStarted, "", ephemeralEnd},
	completedShape: {event.ToolCallCompleted, "", ephemeralEnd},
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
