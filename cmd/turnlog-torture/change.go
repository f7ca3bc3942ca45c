package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// clientTool is in each session's settings, once it has any.
const clientTool = "locate"

func (l *ledger) path(rest string) string { return "/v1/sessions/" + l.session.String() + rest }

// noting counts the attempts at a request that a kill cuts off.
func noting(cut *atomic.Int64, request func() error) func() error {
	return func() error {
		err := request()
		if _, refused := errors.AsType[*client.Error](err); err != nil && !refused && !errors.Is(err, syscall.ECONNREFUSED) {
			cut.Add(1)
		}
		return err
	}
}

func (u *user) update(ctx context.Context, l *ledger) error {
	next, key := settings{Model: uuid.NewString(), InstructionsBytes: 1 + u.random.IntN(5000)}, newKey()
	body := map[string]any{"settings": event.Settings{
		Model: next.Model, Instructions: strings.Repeat("i", next.InstructionsBytes), Tools: []event.ClientTool{{Name: clientTool}},
	}}
	if err := persist(ctx, func() error { return u.api.Do(ctx, http.MethodPatch, l.path(""), body, nil, key) }); err != nil {
		return fmt.Errorf("changing its settings: %w", err)
	}
	l.models, l.settings = append(l.models, next.Model), next
	return nil
}

// rewind goes back to a random turn, with new input or that turn's own.
func (u *user) rewind(ctx context.Context, l *ledger) error {
	if _, err := u.settle(ctx, l); err != nil {
		return err
	}
	turns, err := u.conversation(ctx, l)
	if err != nil {
		return err
	}
	at := u.random.IntN(len(turns))
	body, text, key := map[string]any{"turn_id": turns[at].ID}, l.kept[at], newKey()
	if u.random.IntN(2) == 0 {
		text = u.prompt()
		body["blocks"] = blocks(text)
	}
	var receipt client.Receipt
	if err := persist(ctx, func() error { return u.api.Do(ctx, http.MethodPost, l.path("/rewind"), body, &receipt, key) }); err != nil {
		return fmt.Errorf("rewinding: %w", err)
	}
	l.rewinds, l.kept = append(l.rewinds, turns[at].ID), l.kept[:at]
	l.addInput(receipt.CommandID, text)
	return nil
}

// fork copies the session up to a random turn that has ended, while later ones may run.
func (u *user) fork(ctx context.Context, l *ledger) error {
	turns, err := u.messages(ctx, l)
	if err != nil || len(turns) < 2 {
		return err
	}
	turns = turns[:1+u.random.IntN(len(turns)-1)] // All but the last have ended.
	body, key := map[string]any{"turn_id": turns[len(turns)-1].ID}, newKey()
	var receipt client.Receipt
	request := func() error { return u.api.Do(ctx, http.MethodPost, l.path("/fork"), body, &receipt, key) }
	if err := persist(ctx, noting(&u.inFork, request)); err != nil {
		return fmt.Errorf("forking: %w", err)
	}
	u.ledgers = append(u.ledgers, &ledger{session: receipt.SessionID, copied: turns, settings: l.settings, files: maps.Clone(l.files)})
	return nil
}

// upload stores a file, and names it in an input.
func (u *user) upload(ctx context.Context, l *ledger) error {
	size := 20_000
	if u.bulky {
		size = 3 << 20
	}
	content, key := make([]byte, 1+u.random.IntN(size)), uuid.NewString()
	for i := range content {
		content[i] = byte(u.random.Uint32())
	}
	var file struct {
		ID uuid.UUID `json:"file_id"`
	}
	err := persist(ctx, noting(&u.inUpload, func() error {
		reply, err := u.raw(ctx, http.MethodPost, l.path("/files"), key, content)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply, &file)
	}))
	if err != nil {
		return fmt.Errorf("uploading: %w", err)
	}
	l.files[file.ID] = sha256.Sum256(content)
	return u.submit(ctx, l, "look", event.Block{Type: event.ImageBlock, Source: event.ImageSource{FileID: file.ID}})
}

// raw makes one attempt at a request whose bodies are not JSON.
func (t *torture) raw(ctx context.Context, method, path, key string, image []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, t.server.URL+path, bytes.NewReader(image))
	if err != nil {
		return nil, err
	}
	if key != "" {
		req.Header = http.Header{"Content-Type": {"image/png"}, "Idempotency-Key": {key}}
	}
	resp, err := t.server.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusBadRequest {
		return nil, &client.Error{Status: resp.StatusCode, Code: "refused", Message: string(body)}
	}
	return body, err
}
