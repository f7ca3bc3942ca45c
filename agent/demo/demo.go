// Package demo is a scripted agent that needs no model and no key.
//
//	/slow N   streams "c0 ", "c1 ", ... N chunks, 20 ms apart
//	/burst N  streams the same at once
//	/tool     calls the tool deploy behind a permission gate
//	/ask      asks for a colour
//	/fail     fails the turn
//	/call NAME  calls the session's client tool of that name
//	/session  tells the session's owner, metadata and settings, as JSON
//
// Anything else is streamed back.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxChunks  = 100_000
	slowPause  = 20 * time.Millisecond
	echoChunks = 3
)

// Agent is the demo agent. Its zero value is ready.
type Agent struct{}

// Accepts takes every block. Only text is answered.
func (Agent) Accepts(event.Block) bool { return true }

// Run follows the script.
func (Agent) Run(ctx context.Context, turn agent.Turn) error {
	text := event.TextOf(turn.Input())
	command, argument, _ := strings.Cut(strings.TrimSpace(text), " ")
	switch command {
	case "/slow":
		return stream(ctx, turn, argument, slowPause)
	case "/burst":
		return stream(ctx, turn, argument, 0)
	case "/tool":
		return deploy(ctx, turn)
	case "/ask":
		return ask(ctx, turn)
	case "/call":
		return callClient(ctx, turns.Of(turn), strings.TrimSpace(argument))
	case "/session":
		return describe(turns.Of(turn))
	case "/fail":
		return &agent.Failure{Message: "The demo agent failed, as asked."}
	}
	echo(turn, text)
	return nil
}

// Resume runs the script again: a gate is the first thing that it waits for.
func (a Agent) Resume(ctx context.Context, turn agent.Turn) error { return a.Run(ctx, turn) }

func echo(turn agent.Turn, text string) {
	if text == "" {
		text = "The demo agent got no text to repeat."
	}
	for left := echoChunks; left > 0; left-- {
		end := len(text) / left
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		turn.Text(text[:end])
		text = text[end:]
	}
}

func stream(ctx context.Context, turn agent.Turn, count string, pause time.Duration) error {
	n, err := strconv.Atoi(strings.TrimSpace(count))
	if err != nil || n < 0 || n > maxChunks {
		return &agent.Failure{Message: fmt.Sprintf("The demo agent needs a number of chunks from 0 to %d.", maxChunks)}
	}
	for i := 0; i < n && ctx.Err() == nil; i++ {
		turn.Text("c" + strconv.Itoa(i) + " ")
		if pause > 0 {
			_ = sleep.For(ctx, pause)
		}
	}
	return ctx.Err()
}

func deploy(ctx context.Context, turn agent.Turn) error {
	call := agent.ToolCall{Name: "deploy", Summary: "run deploy", Input: json.RawMessage(`{"target":"staging"}`)}
	return useTool(turn, call, func(id string) (agent.Result, error) {
		allowed, reason, err := turns.Of(turn).Decide(ctx, id, turns.Asking{})
		if err != nil || !allowed {
			return agent.Result{Text: strings.TrimSuffix("permission denied: "+reason, ": "), IsError: true}, err
		}
		return agent.Result{Text: "deploy ok"}, turn.Start(id)
	})
}

func ask(ctx context.Context, turn agent.Turn) error {
	const question = "Which colour?"
	call := agent.ToolCall{Name: "ask_user", Summary: question, Input: json.RawMessage(`{"question":"` + question + `"}`)}
	return useTool(turn, call, func(id string) (agent.Result, error) {
		answer, err := turn.Ask(ctx, id, question, []string{"red", "blue"})
		if errors.Is(err, agent.ErrNoAnswer) {
			return agent.Result{Text: err.Error(), IsError: true}, nil
		}
		return agent.Result{Text: answer}, err
	})
}

// useTool makes call in one step and reports its result in the next.
func useTool(turn agent.Turn, call agent.ToolCall, run func(callID string) (agent.Result, error)) error {
	call.ID = "call_" + strconv.Itoa(turn.Index())
	if err := turn.Call(call); err != nil {
		return err
	}
	result, err := run(call.ID)
	if err != nil {
		return err
	}
	turn.Finish(call.ID, result)
	if err := turn.EndStep(); err != nil {
		return err
	}
	turn.Text("tool said: " + result.Text)
	return nil
}
