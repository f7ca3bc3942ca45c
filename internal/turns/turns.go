// Package turns is what the built-in agents may ask of a turn beyond [agent.Turn],
// which is promised as it is and so cannot grow.
package turns

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/rules"
	"github.com/turnlog/turnlog/journal/event"
)

// MaxKeptBytes bounds the data of one [Turn.Keep]. More takes several.
const MaxKeptBytes = 192 << 10

// ErrBusy refuses a follow-up while a later turn is open.
var ErrBusy = errors.New("another turn is open")

// Turn is a turn as the registry runs it.
type Turn interface {
	agent.Turn

	// Keep adds JSON that only the agent understands to the open step. It is durable from the step's
	// next commit on, such as a gate's, and comes back in order in the assistant message's Kept.
	// If a step is ended for its size, each piece stays in the part that was open when it came.
	// A step with nothing else in it is not stored. Over [MaxKeptBytes], or nested over
	// 1,000 levels deep, the error is [agent.ErrInputTooLarge].
	Keep(data json.RawMessage) error
	// Past is History with the images' bytes left in the journal.
	Past() iter.Seq2[[]Message, error]

	// Session describes the session. Its settings are those with which the turn started.
	Session() (Session, error)
	// Decide is Permit, with the reason that a person or a rule gave for a denial.
	Decide(ctx context.Context, callID string, asked Asking) (allowed bool, reason string, err error)
	// CallClient waits for the client to run a call of one of the session's own tools, which needs
	// neither Permit nor Start. A denial or a timeout gives a result that is an error.
	CallClient(ctx context.Context, callID string) (agent.Result, error)

	// Deliver durably records that a [Deliverer] is about to pass the input on. Do so only if it returns nil.
	Deliver() error
	// FollowUp has run write a turn that no input asked for: at once if the session is idle, or
	// as soon as this turn has ended, ahead of waiting input. It may be called long after that end.
	// It gives [ErrBusy] if a later turn is open or a follow-up already waits, and
	// [agent.ErrTurnOver] if the session is no longer live. If the session goes first, run is never called.
	FollowUp(run agent.Func) error
}

// Asking is what an agent knows about a call that it asks leave for.
type Asking struct {
	Call    *rules.Call // what it does; if nil, that is guessed from its input
	Trusted bool        // its server's policy allows it, so only a rule can stop it
}

// Denied is the result of a call that a person or a rule has denied, for a reason or with none.
func Denied(reason string) agent.Result {
	text := "The tool was not run: permission was denied."
	if reason != "" {
		text += " The reason given was: " + reason
	}
	return agent.Result{Text: text, IsError: true}
}

// Deliverer is an agent that may take long to get a turn's input to whatever answers it.
// A turn that a restart cuts off before [Turn.Deliver] is given to Run again after the restore.
type Deliverer interface {
	// Delivers only marks the type.
	Delivers()
}

// Message is a stored message whose image blocks have no Source.Data.
type Message struct {
	event.Message
	Turn   int           // the index of its turn; after a rewind, indexes have gaps
	Images map[int]Image // by the index of their block; none for an image that is a URL
}

// Image is an image that is still in the journal.
type Image struct {
	Size  int    // of its base64 text
	Start []byte // its first bytes, enough to tell its type
	// Base64 returns a copy of the text, which needs no escaping in JSON.
	Base64 func() ([]byte, error)
}

// StartBytes is the most that [Image.Start] holds.
const StartBytes = 48

// Of returns t with all that it can do. One that is not the registry's own, such as an
// embedder's wrapper, keeps nothing and has neither settings nor follow-ups.
func Of(t agent.Turn) Turn {
	if full, ok := t.(Turn); ok {
		return full
	}
	return plain{t}
}

type plain struct{ agent.Turn }

func (plain) Session() (Session, error) { return Session{}, nil }

func (p plain) Decide(ctx context.Context, callID string, asked Asking) (bool, string, error) {
	if asked.Trusted {
		return true, "", nil
	}
	allowed, err := p.Permit(ctx, callID)
	return allowed, "", err
}

func (plain) CallClient(context.Context, string) (agent.Result, error) {
	return agent.Result{}, agent.ErrUnknownCall
}

func (plain) Keep(json.RawMessage) error { return nil }
func (plain) Deliver() error             { return nil }
func (plain) FollowUp(agent.Func) error  { return agent.ErrTurnOver }

func (p plain) Past() iter.Seq2[[]Message, error] {
	return func(yield func([]Message, error) bool) {
		index := p.Index() + 1
		for stored, err := range p.History() {
			index--
			messages := make([]Message, len(stored))
			for i, m := range stored {
				messages[i] = withoutImages(m)
				messages[i].Turn = index
			}
			if !yield(messages, err) {
				return
			}
		}
	}
}

func withoutImages(stored event.Message) Message {
	m := Message{Message: stored, Images: map[int]Image{}}
	m.Blocks = append([]event.Block{}, m.Blocks...)
	for i, b := range m.Blocks {
		if data := b.Source.Data; len(data) > 0 {
			m.Images[i], m.Blocks[i].Source.Data = ImageOf(data), nil
		}
	}
	return m
}

// ImageOf is an [Image] whose bytes are at hand.
func ImageOf(data []byte) Image {
	return Image{
		Size: base64.StdEncoding.EncodedLen(len(data)), Start: data[:min(len(data), StartBytes)],
		Base64: func() ([]byte, error) { return base64.StdEncoding.AppendEncode(nil, data), nil },
	}
}
