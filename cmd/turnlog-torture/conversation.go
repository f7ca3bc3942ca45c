package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// turn is a turn as the route messages gives it.
type turn struct {
	ID       uuid.UUID `json:"turn_id"`
	State    string
	Messages []event.Message
}

// settings are those that the users change.
type settings struct {
	Model             string
	InstructionsBytes int
}

func (t *torture) messages(ctx context.Context, l *ledger) ([]turn, error) {
	var page struct{ Turns []turn }
	if err := persist(ctx, func() error { return t.api.Do(ctx, http.MethodGet, l.path("/messages?limit=100"), nil, &page) }); err != nil {
		return nil, fmt.Errorf("reading its messages: %w", err)
	}
	return page.Turns, nil
}

// conversation is messages, checked against the ledger of a session that has no work left.
func (t *torture) conversation(ctx context.Context, l *ledger) ([]turn, error) {
	turns, err := t.messages(ctx, l)
	if err != nil {
		return nil, err
	}
	return turns, l.checkConversation(turns)
}

func (l *ledger) checkConversation(turns []turn) error {
	if l.isFork() {
		if !reflect.DeepEqual(turns, l.copied) {
			return fmt.Errorf("the fork's %d turns differ from the %d that it took from its source", len(turns), len(l.copied))
		}
		return nil
	}
	isKept := func(t turn, text string) bool {
		return len(t.Messages) > 0 && event.TextOf(t.Messages[0].Blocks) == text && !slices.Contains(l.rewinds, t.ID)
	}
	if !slices.EqualFunc(turns, l.kept, isKept) {
		return fmt.Errorf("its conversation of %d turns is not the %d that its rewinds have kept", len(turns), len(l.kept))
	}
	return nil
}

func (t *torture) auditFiles(ctx context.Context, l *ledger) error {
	return l.checkFiles(func(id uuid.UUID) (content []byte, err error) {
		err = persist(ctx, func() error {
			content, err = t.raw(ctx, http.MethodGet, l.path("/files/"+id.String()), "", nil)
			return err
		})
		return content, err
	})
}

func (l *ledger) checkFiles(read func(id uuid.UUID) ([]byte, error)) error {
	for id, sum := range l.files {
		content, err := read(id)
		if err != nil {
			return fmt.Errorf("reading the file %s: %w", id, err)
		}
		if sha256.Sum256(content) != sum {
			return fmt.Errorf("the file %s reads back as %d other bytes", id, len(content))
		}
	}
	return nil
}

// auditSettings asks the agent what settings it gets, as no route shows all of them. No kill may cut that turn off.
func (t *torture) auditSettings(ctx context.Context, l *ledger) error {
	if err := t.api.Restore(ctx, l.session); err != nil {
		return err
	}
	status, err := t.api.Status(ctx, l.session)
	if err != nil {
		return err
	}
	if _, err := t.api.Input(ctx, l.session, blocks("/session")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	for update, err := range t.api.Events(ctx, l.session, status.LastJournalSeq+1, client.StreamOptions{}) {
		if err != nil {
			return fmt.Errorf("asking for its settings: %w", err)
		}
		if e := update.Event; e != nil && e.Type == event.TurnDone {
			return l.checkSettings(event.TextOf(e.Message.Blocks))
		}
	}
	return ctx.Err()
}

// checkSettings takes the demo agent's answer to /session.
func (l *ledger) checkSettings(answer string) error {
	var told struct {
		Settings          event.Settings
		InstructionsBytes int `json:"instructions_bytes"`
	}
	err := json.Unmarshal([]byte(answer), &told)
	if got := (settings{told.Settings.Model, told.InstructionsBytes}); err == nil && got != l.settings {
		return fmt.Errorf("its agent gets the settings %v, and %v were acknowledged", got, l.settings)
	}
	return err
}
