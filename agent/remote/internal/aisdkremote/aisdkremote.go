// Package aisdkremote is the dialect of a route that the AI SDK's useChat posts to.
package aisdkremote

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/aisdk"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Dialect is the [dialect.Dialect].
type Dialect struct{}

// Settle finishes a client tool's call. The remote finishes one that it asked approval for, also if that is denied.
func (Dialect) Settle(turn turns.RemoteTurn, gate *piece.Gate) error {
	switch a := gate.Answer; {
	case gate.Kind != event.ClientToolGate:
	case a.Action == event.ActionResult:
		turn.Finish(gate.Call.ID, agent.Result{Text: a.Text, IsError: a.IsError})
	default:
		turn.Finish(gate.Call.ID, turns.Denied(a.Reason))
	}
	return nil
}

// Request returns the body that the stock client would post, whichever way the conversation came.
func (Dialect) Request(turn turns.RemoteTurn, with dialect.Request) (any, dialect.Reader, error) {
	session, sessionErr := turn.Session()
	fields, err := turn.Fields()
	if err = cmp.Or(sessionErr, err); err != nil {
		return nil, nil, err
	}
	body := map[string]any{}
	if len(session.Settings.Tools) > 0 {
		body[aisdk.ToolsField] = aisdk.ToolsObject(session.Settings.Tools)
	}
	for key, value := range fields.Values {
		body[key] = value
	}

	conversation := aisdk.Conversation{ForRemote: true, URL: func(b event.Block) string { return address(b, with.Base64(b)) }}
	for _, t := range with.Turns {
		conversation.Add(t)
	}
	messages, this := conversation.Messages(), with.Turns[len(with.Turns)-1]
	body["id"], body["messages"], body["trigger"] = cmp.Or(session.Name, turn.SessionID().String()), messages, "submit-message"
	delete(body, "messageId")
	if id := aisdk.MessageID(this); len(messages) > 0 && messages[len(messages)-1].Text("id") == id {
		body["messageId"] = id
	}
	return body, reader{aisdk.NewRecorder(turn, this)}, nil
}

// address is a data URL for whatever has content, since the remote cannot fetch Turnlog's files.
func address(b event.Block, content string) string {
	if content == "" && b.Source.URL != "" {
		return b.Source.URL
	}
	return "data:" + aisdk.MediaType(b) + ";base64," + cmp.Or(content, base64.StdEncoding.EncodeToString([]byte(b.Text)))
}

// reader gives a recorder's errors the names that package remote knows.
type reader struct{ recorder *aisdk.Recorder }

func (r reader) Add(data []byte) (bool, error) {
	ended, err := r.recorder.Add(data)
	return ended, named(err)
}

func (r reader) Close() ([]turns.Question, error) {
	questions, err := r.recorder.Close()
	return questions, named(err)
}

func named(err error) error {
	if err == nil {
		return nil
	}
	switch text, isReported := errors.AsType[aisdk.Reported](err); {
	case isReported:
		return dialect.Reported{Text: string(text)}
	case errors.Is(err, aisdk.ErrCut):
		return dialect.ErrCut
	case errors.Is(err, aisdk.ErrBadChunk):
		return fmt.Errorf("%w: %w", dialect.ErrUnreadable, err)
	}
	return err
}
