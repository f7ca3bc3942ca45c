package sse

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// form is something that is made of a record once, and then shared by its subscribers.
type form[T any] struct {
	name  string
	build func(*cache, recordRef) (value T, size int, err error)
}

// shared returns the form from the cache, where it puts it if need be.
func (f form[T]) shared(c *cache, ref recordRef) (T, error) {
	cached, err := c.get(cacheKey{ref, f.name}, func() (value any, size int, err error) {
		work := func() { value, size, err = f.build(c, ref) }
		if ref.isLarge() {
			c.bulk.do(work)
		} else {
			work()
		}
		return value, size, err
	})
	value, _ := cached.(T)
	return value, err
}

// of is shared, but it keeps small things out of the cache if nobody else follows the stream.
func (f form[T]) of(one *follower, ref recordRef) (T, error) {
	if ref.isLarge() || one.topic.followers.Load() > 1 {
		return f.shared(one.hub.cache, ref)
	}
	value, _, err := f.build(one.hub.cache, ref)
	return value, err
}

// The sizes of what a decoded record holds beside its text.
var (
	eventBytes   = int(reflect.TypeFor[event.Event]().Size())
	messageBytes = int(reflect.TypeFor[event.Message]().Size())
	blockBytes   = int(reflect.TypeFor[event.Block]().Size())
	itemBytes    = int(reflect.TypeFor[item]().Size() + reflect.TypeFor[event.Delta]().Size())
)

var decodedEvent = form[*event.Event]{"event", func(c *cache, ref recordRef) (*event.Event, int, error) {
	e, err := c.decode(ref, bytes.Clone)
	size := ref.size + eventBytes + cap(e.Blocks())*blockBytes
	for _, m := range e.Messages {
		size += messageBytes + cap(m.Blocks)*blockBytes
	}
	return e, size, err
}}

// rebuiltStep is made of a StepDone. Its size allows for its deltas being decoded later.
var rebuiltStep = form[*LiveStep]{"step", func(c *cache, ref recordRef) (*LiveStep, int, error) {
	done, err := c.decode(ref, bytes.Clone)
	step := rebuild(done)
	return step, 2*cap(step.content.bytes) + cap(step.content.items)*itemBytes + step.asideBytes, err
}}

// sharedFrame is an ephemeral frame that belongs to no step.
type sharedFrame struct {
	value   event.Ephemeral
	encoded []byte
}

// inputFrame is the ephemeral twin of an InputQueued.
var inputFrame = form[*sharedFrame]{"input", func(c *cache, ref recordRef) (*sharedFrame, int, error) {
	queued, err := c.decode(ref, func(data []byte) []byte { return jsonscan.Without(data, "message") })
	header := event.Header{SessionID: queued.SessionID, LoopID: queued.LoopID, Cause: event.Cause{CommandID: queued.Cause.CommandID}}
	frame := &sharedFrame{value: event.Ephemeral{V: 1, Kind: event.InputWaiting, Header: header}}
	frame.encoded = encode(frame.value)
	return frame, itemBytes + cap(frame.encoded), err
}}

// decode decodes what copyOf takes from a record, once the transaction is over. The event is never nil.
func (c *cache) decode(ref recordRef, copyOf func([]byte) []byte) (*event.Event, error) {
	var data []byte
	e := new(event.Event)
	if err := c.read(ref, func(stored []byte) { data = copyOf(stored) }); err != nil {
		return e, err
	}
	if err := json.Unmarshal(data, e); err != nil {
		return e, fmt.Errorf("decoding record %d of %s: %w", ref.seq, ref.stream, err)
	}
	return e, nil
}

// recordPieces is a large record's bytes. Each piece is allocated apart, so that holding one keeps no other alive.
var recordPieces = form[[][]byte]{"pieces", func(c *cache, ref recordRef) (pieces [][]byte, size int, err error) {
	err = c.read(ref, func(data []byte) {
		for piece := range slices.Chunk(data, pieceBytes) {
			pieces = append(pieces, bytes.Clone(piece))
		}
	})
	return pieces, ref.size, err
}}

// pieces yields a large record's bytes, and holds none of them in between.
func (c *cache) pieces(ref recordRef) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for i := 0; i*pieceBytes < ref.size; i++ {
			if piece, err := c.piece(ref, i); !yield(piece, err) || err != nil {
				return
			}
		}
	}
}

func (c *cache) piece(ref recordRef, i int) (piece []byte, err error) {
	if i == 0 {
		pieces, err := recordPieces.shared(c, ref)
		if err != nil {
			return nil, err
		}
		return pieces[0], nil
	}
	if pieces, ok := c.find(cacheKey{ref, recordPieces.name}); ok {
		return pieces.([][]byte)[i], nil
	}
	// The client is slower than the cache turns over, so all of the record would be copied again for each piece.
	c.bulk.do(func() {
		err = c.read(ref, func(data []byte) { piece = bytes.Clone(data[i*pieceBytes : min((i+1)*pieceBytes, len(data))]) })
	})
	return piece, err
}
