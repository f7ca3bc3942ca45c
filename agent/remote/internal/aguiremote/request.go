// Package aguiremote is the dialect of remote agents that speak AG-UI. It posts what HttpAgent would,
// and stores a run's events as the turn's text and calls, with [agui.Note]s for the rest.
package aguiremote

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Dialect is AG-UI.
type Dialect struct{}

// Request returns a RunAgentInput.
func (Dialect) Request(turn turns.RemoteTurn, with dialect.Request) (any, dialect.Reader, error) {
	session, sessionErr := turn.Session()
	fields, err := turn.Fields()
	if err = cmp.Or(sessionErr, err); err != nil {
		return nil, nil, err
	}
	current := with.Turns[len(with.Turns)-1]
	r := newReader(turn, current, session.Settings.Tools)

	files := func(b event.Block) agui.Source {
		if data := with.Base64(b); data != "" {
			return agui.Source{Type: "data", Value: data}
		}
		return agui.Source{Type: "url", Value: b.Source.URL}
	}
	var thread agui.Thread
	stateful := new(agui.Thread) // the latest answer that has state
	for _, past := range with.Turns {
		thread.AddInput(&past.Input, files)
		answer := agui.AnswerOf(past)
		thread.Messages = append(thread.Messages, answer.Messages...)
		if answer.HasState() {
			stateful = answer
		}
		if past != current {
			for _, m := range answer.Messages {
				r.earlier[m.ID] = true
			}
		}
	}
	r.state.begin(current, stateful.State(), fields.Values["state"])

	tools := make([]agui.Tool, len(session.Settings.Tools))
	for i, tool := range session.Settings.Tools {
		tools[i] = agui.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema}
		if tool.InputSchema == nil { // Before version 1.0 it was required.
			tools[i].Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
	}
	body, forwarded := passOn(fields)
	maps.Copy(body, map[string]any{
		"threadId": threadID(turn.SessionID(), session, with.Turns), "runId": uuid.NewString(), "protocolVersion": agui.Version,
		"messages": slices.DeleteFunc(append([]*agui.Message{}, thread.Messages...), func(m *agui.Message) bool { return m.Role == agui.RoleActivity }),
		"state":    r.state.now, "tools": tools,
	})
	switch entries, command := resumeOf(with.Answers); {
	case command != nil:
		body["forwardedProps"] = agui.Merged(forwarded, agui.Object{"command": command})
	case entries != nil:
		body["resume"] = entries
	}
	return body, r, nil
}

// passOn returns a body with a client's extra fields, and its forwardedProps if they are an object.
// Those are also where the fields of another protocol's client go.
func passOn(fields turns.Fields) (body map[string]any, forwarded agui.Object) {
	body, forwarded = map[string]any{"context": []any{}}, agui.Object{}
	for name, value := range fields.Values {
		switch {
		case name == "state":
		case fields.Protocol != agui.Protocol:
			forwarded[name] = value
		case name == "forwardedProps" && json.Unmarshal(value, &forwarded) == nil:
		default:
			body[name] = value
		}
	}
	if dropResume(forwarded); body["forwardedProps"] == nil {
		body["forwardedProps"] = forwarded
	}
	return body, forwarded
}

// threadID names the conversation to a remote that keeps its own record of it, as LangGraph does.
//
// It is the client's own id, unless the session has an owner: two owners' chats may share a name. It changes when
// that record has to be left behind: after a rewind, and after a turn that was cut off once it had an
// interrupt, or at a call. The record may have another result for that call, and a model refuses two.
func threadID(id uuid.UUID, session turns.Session, conversation []*piece.Turn) string {
	var abandoned uuid.UUID
	for _, turn := range conversation {
		var differs bool
		for _, p := range turn.Pieces {
			differs = differs || p.Kind == piece.Asked && p.Gate.Extra != nil || p.Kind == piece.Finished && p.Extra == nil
			if differs && p.Kind == piece.End && *p.End != (piece.Ending{}) {
				abandoned = turn.ID
			}
		}
	}
	switch {
	case session.Rewound != 0 || abandoned != uuid.Nil:
		return uuid.NewSHA1(id, fmt.Append(abandoned[:], session.Rewound)).String()
	case session.Owner == "" && session.Name != "":
		return session.Name
	}
	return id.String()
}
