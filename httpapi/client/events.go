package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Update is a frame of a session's stream, decoded.
type Update struct {
	Frame
	Event     *event.Event     // of an enduring frame
	Ephemeral *event.Ephemeral // of an ephemeral frame
	// Fresh is the text and thinking in this frame that no earlier update had. Joined,
	// it is what the agent wrote, once, whether it came live, in a replay or both.
	Fresh []event.Block
}

// Events follows a session, live or stored, from the number from on; 0 is its start. It ends as [Client.Follow] does.
func (c *Client) Events(ctx context.Context, session uuid.UUID, from uint64, opts StreamOptions) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		var d draft
		for frame, err := range c.Follow(ctx, sessionPath(session, "/events?from_journal_seq=%d", from), opts) {
			update := Update{Frame: frame}
			if err == nil {
				err = update.decode(&d)
			}
			if !yield(update, err) || err != nil {
				return
			}
		}
	}
}

func (u *Update) decode(d *draft) (err error) {
	switch u.Name {
	case Enduring:
		u.Event = new(event.Event)
		if err = json.Unmarshal(u.Data, u.Event); err == nil && u.Event.Type == event.StepDone {
			u.Fresh = d.finish(u.Event)
		}
	case Ephemeral:
		u.Ephemeral = new(event.Ephemeral)
		if err = json.Unmarshal(u.Data, u.Ephemeral); err == nil && u.Ephemeral.Kind != event.InputWaiting {
			u.Fresh = d.extend(u.Ephemeral)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// draft knows how much of the running step has been given out. A reconnect and
// the step's StepDone each tell the step again from its start.
type draft struct {
	step           uuid.UUID
	text, thinking progress
}

// progress counts bytes: those given out, and those of the present telling.
type progress struct{ given, told int }

func (p *progress) fresh(piece string) string {
	known := min(p.given-p.told, len(piece))
	p.told += len(piece)
	p.given = max(p.given, p.told)
	return piece[known:]
}

func (d *draft) rewind(step uuid.UUID) {
	if step != d.step {
		*d = draft{step: step}
	}
	d.text.told, d.thinking.told = 0, 0
}

func (d *draft) extend(frame *event.Ephemeral) []event.Block {
	if frame.Delta.Reset || frame.Header.StepID != d.step {
		d.rewind(frame.Header.StepID)
	}
	return d.appendFresh(nil, event.Block{Type: frame.Delta.ChunkType, Text: frame.Delta.Text, Thinking: frame.Delta.Thinking})
}

func (d *draft) finish(done *event.Event) (fresh []event.Block) {
	d.rewind(done.StepID)
	for _, m := range done.Messages {
		if m.Role == event.RoleAssistant {
			for _, b := range m.Blocks {
				fresh = d.appendFresh(fresh, b)
			}
		}
	}
	return fresh
}

func (d *draft) appendFresh(fresh []event.Block, b event.Block) []event.Block {
	switch b.Type {
	case event.TextBlock:
		if b.Text = d.text.fresh(b.Text); b.Text != "" {
			return append(fresh, b)
		}
	case event.ThinkingBlock:
		if b.Thinking = d.thinking.fresh(b.Thinking); b.Thinking != "" {
			return append(fresh, b)
		}
	}
	return fresh
}
