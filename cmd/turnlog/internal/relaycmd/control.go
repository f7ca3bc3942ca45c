package relaycmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

type (
	pauseCommand  struct{ target }
	resumeCommand struct{ target }
	closeCommand  struct{ target }
	rmCommand     struct{ target }
)

func example(line string) string { return "Examples:\n\n  turnlog relay " + line }

func (pauseCommand) Help() string  { return example("pause 3f2a") }
func (resumeCommand) Help() string { return example("resume 3f2a") }
func (closeCommand) Help() string  { return example("close 3f2a") }
func (rmCommand) Help() string     { return example("rm 3f2a") }

func (c *pauseCommand) Run(ctx context.Context) error { return c.control(ctx, "/pause") }
func (c *closeCommand) Run(ctx context.Context) error { return c.control(ctx, "/close") }

func (c *resumeCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var relay struct {
			MaxTurns int `json:"max_turns"`
		}
		if err := h.get(ctx, "", &relay); err != nil {
			return err
		}
		var reply map[string]any
		if err := h.post(ctx, "/resume", nil, &reply); err != nil {
			return err
		}
		return c.report(reply, fmt.Sprintf("Relay %s: %s\nTurns added: %d", short(h.id), reply["status"], relay.MaxTurns))
	})
}

func (t target) control(ctx context.Context, route string) error {
	return t.runOn(ctx, func(h handle) error {
		var reply map[string]any
		if err := h.post(ctx, route, nil, &reply); err != nil {
			return err
		}
		return t.report(reply, fmt.Sprintf("Relay %s: %s", short(h.id), reply["status"]))
	})
}

func (c *rmCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var reply map[string]any
		if err := h.client.Do(ctx, http.MethodDelete, h.path(""), nil, &reply); err != nil {
			return err
		}
		return c.report(reply, "Deleted relay "+short(h.id))
	})
}

type interveneCommand struct {
	target
	Text []string `arg:"" help:"What to tell the agents."`
	To   []string `env:"-" placeholder:"ROLE" help:"Who must respond; both by default."`
}

func (interveneCommand) Help() string {
	return "Any intervention voids the reviews, and with them the handoffs and any readiness.\n\n" +
		example("intervene 3f2a 'Use SQLite, not Postgres.' --to server")
}

func (c *interveneCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var before struct{ Reviews int }
		if err := h.get(ctx, "/state", &before); err != nil {
			return err
		}
		var reply map[string]any
		if err := h.post(ctx, "/interventions", map[string]any{"body": strings.Join(c.Text, " "), "to": c.To}, &reply); err != nil {
			return err
		}
		text := fmt.Sprintf("Opened intervention %s", reply["intervention_id"])
		if before.Reviews > 0 {
			text += "\nIt voided the reviews, and any handoff and readiness. The agents must respond, and then review again."
		}
		return c.report(reply, text)
	})
}

type settleCommand struct {
	target
	Record string   `arg:"" help:"The record's id, such as q1, d2, f1 or i3."`
	Text   []string `arg:"" optional:"" help:"The answer to a question, or a remark."`
	Reject bool     `env:"-" help:"Reject a decision, instead of accepting it."`
}

func (settleCommand) Help() string {
	return example("settle 3f2a q1 'Yes, one user is enough.'\n  turnlog relay settle 3f2a d2 --reject")
}

func (c *settleCommand) Run(ctx context.Context) error {
	id := strings.ToLower(strings.TrimSpace(c.Record))
	route, done, err := c.step(id)
	if err != nil {
		return err
	}
	return c.runOn(ctx, func(h handle) error {
		var reply map[string]any
		if err := h.post(ctx, fmt.Sprintf(route, url.PathEscape(id)), map[string]any{"body": strings.Join(c.Text, " ")}, &reply); err != nil {
			return err
		}
		return c.report(reply, done+" "+id)
	})
}

func (c *settleCommand) step(id string) (route, done string, err error) {
	switch kind := strings.TrimRight(id, "0123456789"); {
	case kind == "d" && c.Reject:
		return "/decisions/%s/reject", "Rejected", nil
	case c.Reject:
		return "", "", errors.New("--reject is for a decision, such as d1")
	case kind == "d":
		return "/decisions/%s/accept", "Accepted", nil
	case kind == "q":
		return "/questions/%s/answer", "Answered", nil
	case kind == "f":
		return "/findings/%s/resolve", "Resolved", nil
	case kind == "i":
		return "/interventions/%s/withdraw", "Withdrew", nil
	}
	return "", "", errors.New("a record's id is q, d, f or i and a number; 'turnlog relay show' lists the open ones")
}
