package acp

import (
	"context"
	"iter"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	checkPrompt    = "Reply with the one word: ready. Use no tool."
	maxAnswerBytes = 1 << 10
)

// trial is a turn of no session. It keeps the start of the answer, and permits nothing.
type trial struct {
	id uuid.UUID

	mu   sync.Mutex
	text string
}

func (t *trial) answer() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.text)
}

func (t *trial) Text(chunk string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.text) < maxAnswerBytes {
		t.text += chunk
	}
}

func (t *trial) SessionID() uuid.UUID { return t.id }
func (*trial) Index() int             { return 1 }
func (*trial) Input() []event.Block   { return []event.Block{event.Text(checkPrompt)} }
func (*trial) History() iter.Seq2[[]event.Message, error] {
	return func(func([]event.Message, error) bool) {}
}
func (*trial) Permit(context.Context, string) (bool, error) { return false, nil }
func (*trial) Ask(context.Context, string, string, []string) (string, error) {
	return "", agent.ErrNoAnswer
}
func (*trial) Thinking(string)                 {}
func (*trial) Usage(event.Usage)               {}
func (*trial) Call(agent.ToolCall) error       { return nil }
func (*trial) Calls() []agent.CallState        { return nil }
func (*trial) Start(string) error              { return nil }
func (*trial) Finish(string, agent.Result)     {}
func (*trial) EndStep() error                  { return nil }
func (*trial) Notice(event.Type, string) error { return nil }
func (*trial) Memo() ([]byte, error)           { return nil, nil }
func (*trial) SetMemo([]byte) error            { return nil }
