package registry

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const (
	// interruptWait is how long Interrupt waits for a slow agent.
	interruptWait = 2 * time.Second
	// maxRepeatedBytes and maxRepeatedBlocks bound what an InputCancelled repeats of its input.
	maxRepeatedBytes  = 16 << 10
	maxRepeatedBlocks = 256
)

// Withdraw cancels input that is still waiting. Its session need not be live.
func (r *Registry) Withdraw(ctx context.Context, id, command uuid.UUID) error {
	return r.with(ctx, id, func(s *session) error {
		if err := s.load(); err != nil {
			return err
		}
		i := slices.IndexFunc(s.state.Queue, func(p reader.Pending) bool { return p.ID == command })
		if i < 0 {
			return ErrInputNotFound
		}
		b := s.batch()
		if err := s.cancelInputs(b, s.state.Queue[i:i+1], ""); err != nil {
			return err
		}
		return s.commit(ctx, b)
	})
}

func (s *session) cancelInputs(b *batch, inputs []reader.Pending, reason event.Reason) error {
	for _, input := range inputs {
		var blocks []event.Block
		_, err := s.registry.journal.Scan(reader.Stream(s.id), input.Seq, func(queued journal.Record) bool {
			blocks = outline(jsonscan.Get(queued.Data, "message", "blocks"))
			return false
		})
		if err != nil {
			return err
		}
		cancelled := b.inputEvent(event.InputCancelled, input.ID, event.Message{Blocks: blocks})
		cancelled.Reason = reason
		b.add(cancelled)
	}
	return nil
}

// outline decodes stored blocks as far as they fit in maxRepeatedBytes. One that does not fit loses
// its bytes and the end of its text. The whole input stays in its InputQueued.
func outline(stored []byte) (blocks []event.Block) {
	room := maxRepeatedBytes
	for data := range jsonscan.Items(stored) {
		var b event.Block
		if len(data) <= room {
			_ = json.Unmarshal(data, &b) // It was decoded before it was stored.
			room -= len(data)
		} else {
			_ = json.Unmarshal(jsonscan.Without(data, "Text", "Source", "Data", "Name"), &b)
			b.Name, _ = jsonscan.Start(jsonscan.Get(data, "Name"), maxNameBytes)
			text, whole := jsonscan.Start(jsonscan.Get(data, "Text"), max(room, partOverhead))
			if b.Text = text; !whole {
				b.Text += cutMark
			}
			room -= len(text)
		}
		if blocks = append(blocks, b); len(blocks) == maxRepeatedBlocks {
			break
		}
	}
	return blocks
}

// Interrupt stops a session's open turn, and reports whether there was one. It
// returns once the turn's end is stored, or after two seconds while a slow agent
// is still stopping. Waiting input runs next, unless clearQueue cancels it.
func (r *Registry) Interrupt(ctx context.Context, id uuid.UUID, clearQueue bool) (bool, error) {
	return r.interrupt(ctx, id, nil, clearQueue)
}

// InterruptTurn is [Registry.Interrupt], but does nothing unless that turn is the open one. So it is safe to repeat.
func (r *Registry) InterruptTurn(ctx context.Context, id, turn uuid.UUID, clearQueue bool) (bool, error) {
	return r.interrupt(ctx, id, &turn, clearQueue)
}

func (r *Registry) interrupt(ctx context.Context, id uuid.UUID, only *uuid.UUID, clearQueue bool) (bool, error) {
	var stopping *turn
	err := r.with(ctx, id, func(s *session) (err error) {
		if !s.isStranded() {
			if err := s.needLive(ctx); err != nil {
				return err
			}
		}
		if only == nil || s.turn != nil && s.turn.id == *only {
			stopping, err = s.stop(ctx, clearQueue)
		}
		return err
	})
	if err != nil || stopping == nil {
		return false, err
	}
	select {
	case <-stopping.returned:
		return true, stopping.endErr
	case <-time.After(interruptWait):
	case <-ctx.Done():
	}
	return true, nil
}

// stop tells the open turn to stop, and returns it if there is one.
func (s *session) stop(ctx context.Context, clearQueue bool) (*turn, error) {
	b, stopping := s.batch(), s.turn
	if clearQueue {
		if err := s.cancelInputs(b, s.state.Queue, event.ReasonQueueCleared); err != nil {
			return nil, err
		}
	}
	switch {
	case stopping == nil:
		return nil, s.commit(ctx, b)
	case s.isStranded():
		stopping.stopped = event.ReasonUser
		err := stopping.end(b, nil)
		if err == nil {
			close(stopping.returned)
		}
		return stopping, err
	}
	return stopping, stopping.interrupt(ctx, b, event.ReasonUser)
}
