package registry

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const maxMemoBytes = 64 << 10

// handle is a turn as its agent sees it. Each exported method takes the session's lock if it needs it.
type handle struct {
	turn *turn
	*output
	*toolCalls
	*gatekeeper
	*meter
}

func (t *turn) handle() turns.Turn { return handle{t, &t.output, &t.calls, &t.gates, &t.meter} }

func (h handle) SessionID() uuid.UUID { return h.turn.session.id }
func (h handle) Index() int           { return h.turn.index }

func (h handle) History() iter.Seq2[[]event.Message, error] {
	r := h.turn.session.registry
	return func(yield func([]event.Message, error) bool) {
		for messages, err := range r.reader.Turns(h.SessionID()) {
			if err == nil && len(messages) > 0 {
				messages[0].Blocks, err = r.loadWhatIsLeft(h.SessionID(), messages[0].Blocks)
			}
			if !yield(messages, err) || err != nil {
				return
			}
		}
	}
}

func (h handle) Past() iter.Seq2[[]turns.Message, error] {
	return history.Session{Journal: h.turn.session.registry.journal, Stream: reader.Stream(h.SessionID())}.Past()
}

func (h handle) Notice(kind event.Type, detail string) error {
	if kind != event.ContextTrimmed && kind != event.ContextLost {
		return fmt.Errorf("%q is not a notice", kind)
	}
	return h.turn.do(func() error { return h.store(event.Event{Type: kind, Detail: cut(detail, maxPromptBytes)}) })
}

func (h handle) Memo() (memo []byte, err error) {
	err = h.turn.do(func() error {
		s := h.turn.session
		if s.state.Memo == 0 {
			return nil
		}
		record, err := s.registry.journal.Get(reader.Stream(s.id), s.state.Memo)
		memo = record.Data
		return err
	})
	return memo, err
}

func (h handle) SetMemo(memo []byte) error {
	if len(memo) > maxMemoBytes {
		return errors.New("a memo is at most 64 KiB")
	}
	return h.turn.do(func() error {
		b := h.turn.session.batch()
		b.addPrivate(event.MemoSaved, "", memo)
		return h.turn.commit(b)
	})
}

func (h handle) Session() (described turns.Session, err error) {
	err = h.turn.do(func() error {
		s := h.turn.session
		described = turns.Session{Owner: s.state.Owner, Name: s.state.Name, Metadata: s.state.Metadata, Dir: s.dir, Rewound: s.state.LastRewind()}
		described.Settings, err = s.registry.reader.Settings(s.id, s.state.AtTurnStart())
		return err
	})
	return described, err
}

func (h handle) Deliver() error {
	if h.turn.session.registry.draining.Load() && h.isHeld() {
		<-h.turn.ctx.Done() // It has not begun, so it runs after the restart.
	}
	return h.turn.do(func() error {
		if err := h.turn.ctx.Err(); err != nil {
			return err
		}
		b := h.turn.session.batch()
		b.endHold()
		return h.turn.commit(b)
	})
}

func (h handle) isHeld() bool {
	h.turn.session.mu.Lock()
	defer h.turn.session.mu.Unlock()
	return h.turn.session.state.Held() || h.turn.session.state.AnswersHeld()
}

func (h handle) FollowUp(run agent.Func) error {
	s := h.turn.session
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.live.Load() || s.registry.isClosing():
		return agent.ErrTurnOver
	case s.turn == h.turn && s.followUp == nil:
		s.followUp = run
		return nil
	case s.state.OpenTurn != 0:
		return turns.ErrBusy
	}
	b := s.batch()
	t := s.openFollowUp(b, run)
	if err := s.commit(context.Background(), b); err != nil {
		return err
	}
	s.launch(t)
	return nil
}
