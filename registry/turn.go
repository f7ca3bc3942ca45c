package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

const (
	// saveDelay is the most text that a crash can cost.
	saveDelay    = time.Second
	maxMemoBytes = 64 << 10
)

// turn is an open turn, and the agent's [agent.Turn]. Its exported methods take the session's lock.
type turn struct {
	session *session
	agent   agent.Agent
	id      uuid.UUID
	loop    uuid.UUID
	index   int
	input   []event.Block
	resumed bool // it was read back from the journal

	ctx      context.Context
	cancel   context.CancelFunc
	returned chan struct{} // closed when its goroutine is done
	endErr   error         // set before that, if its end was not stored

	// Guarded by the session's lock.
	launched    bool
	over        bool
	stopped     event.Reason // why it was told to stop
	step        *step
	gates       []*gate            // open, oldest first
	inherited   map[question]*gate // from before a restart, until the agent asks again
	usage       event.Usage
	lastMessage *event.Message // of the last stored step
}

func (s *session) newTurn(id uuid.UUID, index int, input []event.Block) *turn {
	t := &turn{
		session: s, agent: s.agent, id: id, loop: s.state.LoopID, index: index, input: input,
		returned: make(chan struct{}), step: newStep(),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *turn) SessionID() uuid.UUID { return t.session.id }
func (t *turn) Index() int           { return t.index }
func (t *turn) Input() []event.Block { return t.input }

func (t *turn) History() iter.Seq2[[]event.Message, error] {
	return t.session.registry.reader.Turns(t.session.id)
}

// do runs fn under the session's lock, unless the turn is over. On a full disk it
// lets go of the lock and tries again, so fn must change nothing before it can fail.
func (t *turn) do(fn func() error) error {
	return t.session.registry.untilRoom(t.ctx.Done(), func() error {
		t.session.mu.Lock()
		defer t.session.mu.Unlock()
		if t.over {
			return agent.ErrTurnOver
		}
		return fn()
	})
}

func (t *turn) Text(chunk string)     { t.write(event.TextBlock, chunk) }
func (t *turn) Thinking(chunk string) { t.write(event.ThinkingBlock, chunk) }

func (t *turn) write(kind event.BlockType, text string) {
	for text = strings.ToValidUTF8(text, "\ufffd"); text != ""; {
		piece, size := event.Fit(text, maxPieceBytes)
		err := t.do(func() error {
			if err := t.makeRoom(size); err != nil {
				return err
			}
			t.step.write(kind, piece, size)
			t.draft().Block(t.session.tip, textBlock(kind, piece))
			t.saveSoon()
			return nil
		})
		if err != nil {
			return
		}
		text = text[len(piece):]
	}
}

func (t *turn) Usage(usage event.Usage) {
	_ = t.do(func() error {
		t.usage, t.step.usage = t.usage.Plus(usage), t.step.usage.Plus(usage)
		return nil
	})
}

func (t *turn) Keep(data json.RawMessage) error {
	if data = compact(data); len(data) > turns.MaxKeptBytes || depth(data) > maxInputDepth {
		return agent.ErrInputTooLarge
	}
	return t.do(func() error {
		if err := t.makeRoom(len(data)); err != nil {
			return err
		}
		t.step.keep(data)
		return nil
	})
}

var _ turns.Turn = (*turn)(nil)

func (t *turn) Past() iter.Seq2[[]turns.Message, error] {
	return t.session.registry.reader.Past(t.session.id)
}

func (t *turn) Deliver() error { return t.do(t.ctx.Err) }

func (t *turn) FollowUp(agent.Func) error { return agent.ErrTurnOver }

func (t *turn) EndStep() error { return t.do(t.endStep) }

// makeRoom ends the step if size more bytes would make its event too large.
func (t *turn) makeRoom(size int) error {
	if t.step.size+size <= maxStepBytes {
		return nil
	}
	if t.step.messages() == nil { // It is full of kept data, and a stored step needs a block.
		t.step.write(event.TextBlock, "", 0)
	}
	return t.endStep()
}

// endStep stores the step and moves its unfinished calls to the next.
func (t *turn) endStep() error {
	b := t.session.batch()
	message := t.addStepDone(b)
	if message == nil {
		return nil
	}
	next := t.step.successor()
	saved := next.addUnsaved(b)
	if err := t.session.append(context.Background(), b); err != nil {
		return err
	}
	saved()
	t.step.close()
	t.step, t.lastMessage = next, message
	t.redraw()
	return nil
}

// addStepDone adds the step's event to b and returns its assistant message, unless it has nothing to store.
func (t *turn) addStepDone(b *batch) *event.Message {
	messages := t.step.messages()
	if messages == nil {
		return nil
	}
	b.add(t.stepEvent(event.Event{Type: event.StepDone, Messages: messages}))
	return answerOf(messages)
}

// answerOf is a step's assistant message as TurnDone repeats it.
func answerOf(step []event.Message) *event.Message {
	answer := step[0]
	answer.Kept = nil
	return &answer
}

func (t *turn) stepEvent(e event.Event) event.Event {
	e.LoopID, e.TurnID, e.StepID = t.loop, t.id, t.step.id
	return e
}

// store commits events together with what the step has not yet saved.
func (t *turn) store(events ...event.Event) error {
	b := t.session.batch()
	saved := t.step.addUnsaved(b)
	for _, e := range events {
		b.add(t.stepEvent(e))
	}
	if err := t.session.append(context.Background(), b); err != nil {
		return err
	}
	saved()
	return nil
}

// saveSoon makes sure that the step is saved within saveDelay.
func (t *turn) saveSoon() {
	st := t.step
	if st.saveTimer != nil {
		return
	}
	st.saveTimer = time.AfterFunc(saveDelay, func() {
		_ = t.do(func() error { // If this fails, the step's next commit has the text.
			err := t.store()
			if !errors.Is(err, journal.ErrFull) { // Then do tries again, and no other save may join it.
				st.saveTimer = nil
			}
			return err
		})
	})
}

// draft begins the step's draft when it is first needed.
func (t *turn) draft() *sse.Draft {
	if s := t.session; t.step.draft == nil {
		header := event.Header{SessionID: s.id, LoopID: t.loop, TurnID: t.id, StepID: t.step.id}
		t.step.draft = s.registry.hub.Begin(reader.Stream(s.id), header, s.tip)
	}
	return t.step.draft
}

// redraw tells subscribers about a step that begins with content.
func (t *turn) redraw() {
	for _, p := range t.step.parts {
		if p.call == nil {
			t.draft().Block(t.session.tip, p.block())
		} else if p.call.Started || p.call.Result != nil || t.isGated(p.call) {
			t.announce(p.call)
		}
	}
}

func (t *turn) Notice(kind event.Type, detail string) error {
	if kind != event.ContextTrimmed && kind != event.ContextLost {
		return fmt.Errorf("%q is not a notice", kind)
	}
	return t.do(func() error { return t.store(event.Event{Type: kind, Detail: cut(detail, maxPromptBytes)}) })
}

func (t *turn) Memo() (memo []byte, err error) {
	err = t.do(func() error {
		s := t.session
		if s.state.Memo == 0 {
			return nil
		}
		record, err := s.registry.journal.Get(reader.Stream(s.id), s.state.Memo)
		memo = record.Data
		return err
	})
	return memo, err
}

func (t *turn) SetMemo(memo []byte) error {
	if len(memo) > maxMemoBytes {
		return errors.New("a memo is at most 64 KiB")
	}
	return t.do(func() error {
		b := t.session.batch()
		b.addData(event.MemoSaved, "", memo)
		return t.session.append(context.Background(), b)
	})
}
