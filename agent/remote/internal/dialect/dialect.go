// Package dialect is what a protocol gives package remote, which posts, reads and waits for it.
//
// A dialect keeps nothing between requests. What it must know later it stores in the turn,
// so that a request after a restart is built by the same code as any other.
package dialect

import (
	"errors"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
)

// Dialect is a protocol that remote agents speak.
type Dialect interface {
	// Request returns what to post, for encoding/json. It changes nothing, and may be called again.
	Request(turn turns.Turn, with Request) (body any, err error)
	// Reader takes the stream that answers a request. It is called once that request may have
	// reached the remote: the approved calls are then started, and the client's calls finished.
	Reader(turn turns.Turn, answers []Answer) (Reader, error)
	// Waiting lists what the open step needs from a person or the client. It is asked after each
	// stream, and after a restart, and must then say the same. If nothing waits, the turn is done.
	Waiting(turn turns.Turn) ([]Wait, error)
}

// Request is what a request is made from, beside the turn.
type Request struct {
	// Turns is the conversation, oldest first. The last is this turn: its input and its ended steps.
	// Notes stand for the files that do not fit.
	Turns [][]turns.Message
	// Answers has one for each [Wait], in order. It is empty in a turn's first request.
	Answers []Answer
	// Base64 returns what stands for the base64 text of a message's file, by the index of its block,
	// or "" if the block has no bytes. It must end up in a string of the body, such as a data URL.
	Base64 func(m turns.Message, block int) string
}

// Reader writes one stream into a turn.
type Reader interface {
	// Add takes the data of an event, which is good only until it returns: valid JSON, or "[DONE]".
	// It reports whether the stream has ended as its protocol says, after which nothing more is read.
	Add(data []byte) (ended bool, err error)
	// Close is called once, however the stream ends, to store what the reader still holds. It
	// returns [ErrCut] if the answer is not whole. An earlier failure is reported in its place.
	Close() error
}

// The errors of a [Reader], which it may wrap with words for the log that quote nothing.
// An [agent.Failure] is shown as it is, and a [Reported] in the remote's words.
var (
	ErrCut        = errors.New("the stream ended before the answer")
	ErrUnreadable = errors.New("an event is not of this protocol")
)

// Reported is an error that the remote sent in its stream, for its users to read.
type Reported struct{ Text string }

func (Reported) Error() string { return "the remote agent reported an error" }

// Kind is a sort of [Wait].
type Kind int

// The kinds, each with its own kind of gate.
const (
	Approval   Kind = iota // a person allows or denies the call
	ClientTool             // the client runs the call
	Question               // a person answers in words
)

// Wait is an unfinished call of the open step that needs an answer.
type Wait struct {
	Kind     Kind
	CallID   string
	Ref      string   // the dialect's own, such as an approval's id
	Question string   // of a Question
	Choices  []string // likewise
}

// Answer is what came of a [Wait].
type Answer struct {
	Wait
	Allowed bool         // an Approval was given, or a Question answered
	Text    string       // the reason for a denial, or the answer to a Question
	Result  agent.Result // of a ClientTool
}
