package registry_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// remoteLike is holding, except that "/remote ID" does what a remote agent does.
type remoteLike struct{ holding }

func (remoteLike) IsRemote() {}
func (remoteLike) Delivers() {}

func (r remoteLike) Run(ctx context.Context, turn agent.Turn) error {
	t := turn.(turns.RemoteTurn)
	if err := t.Deliver(); err != nil {
		return err
	}
	if !strings.HasPrefix(event.TextOf(t.Input()), "/remote") {
		return r.holding.Run(ctx, t)
	}
	fields, err := t.Fields()
	t.Text("fields: " + string(fields.Values["id"]))
	err = errors.Join(err, t.Extra(turns.Extra{Data: []byte("1")}), t.Show(agent.ToolCall{ID: "a"}), t.Show(agent.ToolCall{ID: "b"}),
		t.Open([]turns.Question{{CallID: "a", Kind: event.PermissionGate}, {CallID: "b", Kind: event.ClientToolGate}}))
	if err != nil {
		return err
	}
	return r.Resume(ctx, t)
}

func (r remoteLike) Resume(ctx context.Context, turn agent.Turn) error {
	t := turn.(turns.RemoteTurn)
	if !strings.HasPrefix(event.TextOf(t.Input()), "/remote") {
		return r.holding.Resume(ctx, t)
	}
	if _, err := t.Wait(ctx); err != nil {
		return err
	}
	return t.Deliver()
}

// send is a stock client's message, whose id may have been sent before.
func (m *model) send(t *rapid.T) {
	id := strconv.Itoa(rapid.IntRange(1, 6).Draw(t, "message id"))
	send := chats.Send{Message: event.Message{ID: id, Blocks: text("/remote " + id)}}
	send.Fields.Values = map[string]json.RawMessage{"id": []byte(id)}
	input, fresh, err := m.Chats().Send(background, m.id, send)
	if m.must(err); fresh {
		m.accepted = append(m.accepted, input.Command)
	}
}

// wantEachMessageOnce checks that only a rewind runs a message id again, and that a turn gets no fields but its own.
func (m *model) wantEachMessageOnce() {
	var id string
	var rewound bool
	started := map[string]uuid.UUID{}
	for _, e := range m.events(m.id, "") {
		switch e.Type {
		case event.Rewound:
			rewound = true
		case event.TurnStarted:
			if id = e.Message.ID; id != "" && started[id] != uuid.Nil && !rewound {
				m.t.Fatalf("the message %s started two turns in: %s", id, m.types(m.id))
			}
			if started[id] = e.Cause.CommandID; rewound {
				id, rewound = "", false
			}
		case event.StepDone:
			if got, told := strings.CutPrefix(event.TextOf(e.Messages[0].Blocks), "fields: "); told && got != id {
				m.t.Fatalf("the turn of the message %q got the fields of %q", id, got)
			}
		}
	}
	delete(started, "")
	for id, command := range started {
		if found, err := m.Chats().Find(m.id, id); err != nil || found == nil || found.Command != command {
			m.t.Fatalf("the message %s is found as %+v: %v", id, found, err)
		}
	}
}
