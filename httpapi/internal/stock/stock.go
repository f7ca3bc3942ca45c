// Package stock is where the routes for stock chat clients meet the protocols' adapters.
// An adapter reads a [Request] and translates pieces. Package httpapi decides everything else.
package stock

import (
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Reader reads the body of a POST, which is valid JSON. Its error is the text of a 400, so it holds nothing of the body.
type Reader func(body []byte) (Request, error)

// Request is what Turnlog takes from a POST. With neither Message nor Answers it only watches.
type Request struct {
	Chat string // the session's name

	Message *event.Message // the last message, if it is the user's: its ID, Blocks and Extras
	Intent  Intent
	After   string // the id of the user's message before Message, or before the Answers, in the client's copy, if there is one

	Answers []Answer           // those that fit no open gate are dropped
	Tools   []event.ClientTool // nil leaves the session's as they are
	Fields  turns.Fields

	// Of is the id of the assistant's message that the answers come from, if the protocol says. If that is not the last
	// turn's, nothing is answered, since a model may use a call's id again. A turn's is its own id, or its input's up to a "+".
	Of string
	// Awaited, if set, says for which ids the open turn's waiting call is the one in the client's copy, and not a later one.
	Awaited func(open *piece.Turn) (callIDs []string)
	// GoOn, if set, is asked when no answer fits and the last turn has ended. A message that it returns is sent.
	GoOn func(last *piece.Turn) *event.Message

	// Translate begins the reply, and may still refuse with [ErrAnswered].
	Translate func(*Reply) (Translator, error)
}

// Intent is what a client means by its message.
type Intent uint8

// The intents. A message whose id is unknown is sent, whatever the intent.
const (
	Send       Intent = iota // if its id is known, that turn is told again
	Edit                     // if it differs from the one with its id, it replaces that and all after it
	Regenerate               // the one with its id runs again, in the place of all after it
)

// Answer is a client's answer to a gate. What it means follows from the gate's kind.
type Answer = chats.Answer

// Cause is why a turn is told. It says what the pieces before [piece.Joined] are to the client.
type Cause uint8

// The causes of a reply.
const (
	Started   Cause = iota // the request began the turn, and Joined comes first
	Continued              // it answered a gate, so the client has had them, but for what other calls did while the gate was open
	Repeated               // its message was known
	Stale                  // its answers fit no open gate; the turn is the last
	Watching               // it asked for nothing; the turn is the last
)

// Reply is what an adapter needs to tell a conversation.
type Reply struct {
	Cause   Cause
	Session uuid.UUID // nil if there is none
	// Earlier yields the turns before the one that is told, oldest first. For a history, it yields all.
	Earlier iter.Seq2[*piece.Turn, error]
	// Postponed yields the last messages, which have no turn yet. It is set for a history, and if the last turn is told after its end.
	Postponed iter.Seq2[*event.Message, error]
	// URL returns a signed link to the file that a block of an input names, or else its own URL or a data URL.
	URL func(event.Block) string
}

// Translator appends the whole server-sent frames, if any, that stand for p, which it must not keep.
// It gets one turn, from its Start to its End or a Paused. If there is none it gets Joined and End.
// An error cuts the connection.
type Translator func(buf []byte, p *piece.Piece) ([]byte, error)
