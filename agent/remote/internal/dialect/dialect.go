// Package dialect is what a protocol gives package remote, which posts, reads and waits for it.
//
// A dialect keeps nothing between requests. What it must know later it stores in the turn,
// so that a request after a restart is built by the same code as any other.
package dialect

import (
	"errors"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Dialect is a protocol that remote agents speak.
type Dialect interface {
	// Settle finishes the call of an answered gate, if the remote will not: a client tool's, or one that
	// the dialect made up. It comes before the next request, and again after a restart if the call is still unfinished.
	Settle(turn turns.RemoteTurn, gate *piece.Gate) error
	// Request returns what to post, for encoding/json, and the reader of the stream that answers it.
	// It writes nothing to the turn, as the request may never leave.
	Request(turn turns.RemoteTurn, with Request) (body any, reader Reader, err error)
}

// Request is what a request is made from, beside the turn. A [Reader] should not hold on to it.
type Request struct {
	// Turns is the conversation, oldest first. The last is this turn, with its open step.
	// Notes stand for the files that are lost or do not fit.
	Turns []*piece.Turn
	// Answers are the gates that the last stream asked for, in order. A turn's first request has none.
	Answers []*piece.Gate
	// Base64 returns what stands for the base64 text of a block of an input, or "" if it has no bytes.
	// It must come to be in a string of the body, such as a data URL.
	Base64 func(event.Block) string
}

// Reader writes one stream into a turn.
type Reader interface {
	// Add takes the data of an event, which is good only until it returns: valid JSON, or "[DONE]".
	// It reports whether the stream has ended as its protocol says, after which nothing more is read.
	Add(data []byte) (ended bool, err error)
	// Close is called once, however the stream ends, to store what the reader still holds. It returns what
	// the remote waits for, or [ErrCut] if the answer is not whole. An earlier failure is reported in its place.
	Close() ([]turns.Question, error)
}

// The errors of a [Reader], which it may wrap with words for the log that quote nothing.
// An agent.Failure is shown as it is, and a [Reported] in the remote's words.
var (
	ErrCut        = errors.New("the stream ended before the answer")
	ErrUnreadable = errors.New("an event is not of this protocol")
)

// Reported is an error that the remote sent in its stream, for its users to read.
type Reported struct{ Text string }

func (Reported) Error() string { return "the remote agent reported an error" }
