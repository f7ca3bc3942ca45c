package turns

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// MaxExtraBytes bounds the data of one extra.
const MaxExtraBytes = 16 << 20

// Remote is an agent that another server runs. Only for such an agent are a request's extra fields stored.
type Remote interface {
	agent.Resumer
	Deliverer
	// IsRemote only marks the type.
	IsRemote()
}

// RemoteTurn is what a [Remote] may ask of the registry's turns. One goroutine writes to it.
type RemoteTurn interface {
	Turn

	// Extra streams an extra, and stores it with the step, after what has been written so far.
	// Over [MaxExtraBytes], or nested over 1,000 levels deep, the error is [agent.ErrInputTooLarge].
	Extra(extra Extra) error
	// Show is Call for a call that the remote has made and may be running: it is stored and clients are told
	// of it at once, so it cannot be revised, and if it is cut off before a gate holds it, its outcome is unknown.
	Show(call agent.ToolCall) error
	// FinishWith is Finish and Extra in one. Wherever the turn is told, the result comes at this place, with the extra.
	FinishWith(callID string, result agent.Result, extra Extra) error

	// Open stores the step so far and a gate for each question, in one commit. From then until the next
	// [Turn.Deliver] the turn waits through a restart, answered or not, and is given to Resume.
	Open(questions []Question) error
	// Wait returns the gates of the last Open, in order, once all have their answers. It is also what Resume begins with.
	// Their calls stay unfinished. After the Deliver that follows, a restart ends the turn, so no answer is sent twice.
	Wait(ctx context.Context) ([]*piece.Gate, error)

	// Replay yields the conversation, newest turn first. The first is this one, with its open step.
	Replay() iter.Seq2[*piece.Turn, error]
	// Content refers to the bytes of a block of an input, be it a picture or not: those of the file that it
	// names, or its own. Its Size is 0 if it has none, or if the file is lost.
	Content(block event.Block) (Image, error)
	// Fields are those of this turn's latest request from a stock client, be that its input or an answer.
	Fields() (Fields, error)
}

// Extra is an [event.Extra] as an agent writes it.
type Extra struct {
	Protocol  string
	Data      json.RawMessage
	EndsBlock bool // text that follows begins a new block, where it would otherwise go on in the last
	Transient bool // it goes to those who follow now, and is not stored
}

// Question is a gate that a remote agent needs.
type Question struct {
	CallID string // of an unfinished call
	Kind   string // [event.PermissionGate], whose answer may have a payload, or [event.ClientToolGate]
	ID     string // the remote's own id for it, if it has one; up to 256 bytes
	Extra  Extra  // optional; up to [agent.MaxResultBytes]
}

// Fields are what a stock client's request had beside the conversation. They may hold secrets:
// they are in no event, export or fork, and only the turn's agent reads them.
type Fields struct {
	Protocol string                     `json:"protocol"` // of the client
	Values   map[string]json.RawMessage `json:"values"`
}
