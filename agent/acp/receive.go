package acp

import (
	"context"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

// Claude Code says on request when it starts and stops working.
const (
	claudeMessage      = "_claude/sdkMessage"
	claudeStateChanged = "session_state_changed"
)

// handleNotification is called for one at a time, in order. What is malformed, or about another session, is dropped.
func (c *child) handleNotification(method string, params json.RawMessage) {
	var notification struct {
		SessionID sdk.SessionId
		Update    json.RawMessage
		Message   struct{ Subtype, State string }
	}
	if !c.isOpen.Load() || json.Unmarshal(params, &notification) != nil || notification.SessionID != c.session {
		return
	}
	switch {
	case method == sdk.ClientMethodSessionUpdate:
		c.handleUpdate(notification.Update)
	case method == claudeMessage && notification.Message.Subtype == claudeStateChanged:
		c.router.setWorking(notification.Message.State != "idle")
	}
}

// handleUpdate drops the kinds that a journal has no place for.
func (c *child) handleUpdate(data json.RawMessage) {
	var update struct {
		SessionUpdate string
		Content       json.RawMessage
	}
	if json.Unmarshal(data, &update) != nil {
		return
	}
	switch kind := update.SessionUpdate; kind {
	case "agent_message_chunk", "agent_thought_chunk":
		var chunk content
		if json.Unmarshal(update.Content, &chunk) == nil && chunk.String() != "" {
			c.handleChunk(kind, chunk.String())
		}
	case "tool_call", "tool_call_update":
		report := toolReport{announced: kind == "tool_call"}
		if json.Unmarshal(data, &report) == nil {
			if report.ended() {
				c.costs.callEnded()
			}
			c.router.report(report, len(data))
		}
	case "usage_update":
		c.costs.note(data)
	case "current_mode_update", "config_option_update":
		report := readSessionReport(data)
		c.noteSession(report.currentMode(), report.currentModel())
	case "plan":
		c.handlePlan(data)
	}
}

func (c *child) handleChunk(kind, text string) {
	if kind == "agent_thought_chunk" {
		c.router.say(func(r *recorder) { r.say(text, r.turn.Thinking) }, len(text))
		return
	}
	// gemini-cli has no other way to report its mode.
	if mode, ok := strings.CutPrefix(text, "[MODE_UPDATE] "); ok && c.program() == geminiCLI && modeID.MatchString(mode) {
		c.noteSession(mode, "")
		return
	}
	c.router.say(func(r *recorder) { r.say(text, r.turn.Text) }, len(text))
}

// handleRequest serves permission requests. No other capability is advertised:
// the program reads files and runs commands by itself.
func (c *child) handleRequest(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var req permissionRequest
	if err := json.Unmarshal(params, &req); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	outcome := sdk.NewRequestPermissionOutcomeCancelled()
	c.router.ask(ctx, req.ToolCall.ID, func(rec *recorder) {
		asking, answered := context.WithCancel(ctx)
		defer answered()
		go c.suspendWhenIdle(asking, rec)
		outcome = rec.permit(ctx, req)
	})
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}
