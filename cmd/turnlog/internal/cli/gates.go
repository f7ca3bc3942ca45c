package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/rules"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

type gatesCommand struct {
	scripted
	Session *string `arg:"" optional:"" help:"Only this session's gates: its id, or the start of it."`
	Owner   *string `env:"-" placeholder:"OWNER" help:"Only this end user's gates."`
}

func (gatesCommand) Help() string {
	return `Gates of stored sessions are listed too, oldest first.

Examples:

  turnlog gates
  turnlog gates --json | jq -r .gate.id`
}

func (c *gatesCommand) Run(ctx context.Context) error {
	owner, err := notEmpty("--owner", c.Owner)
	if err != nil {
		return err
	}
	return c.run(ctx, func(s server) error {
		if owner != "" {
			s.Client = s.For(owner)
		}
		gates, err := s.Gates(ctx)
		if err != nil {
			return err
		}
		if c.Session != nil {
			session, err := s.find(ctx, *c.Session)
			if err != nil {
				return err
			}
			gates = slices.DeleteFunc(gates, func(g reader.OpenGate) bool { return g.SessionID != session })
		}
		if c.JSON {
			return printEachJSON(gates)
		}
		if len(gates) == 0 {
			Hint("No gate is open.")
			return nil
		}
		paragraphs := make([]string, len(gates))
		for i, g := range gates {
			paragraphs[i] = fmt.Sprintf("Session %s (%s), %s: %s\n%s\n%s",
				short(g.SessionID), SafeLine(g.Agent), Ago(g.OpenedAt), SafeLine(g.Title), question(&g.Gate, g.Input), howToAnswer(&g.Gate))
		}
		return printLine(strings.Join(paragraphs, "\n\n"))
	})
}

type answerCommand struct {
	scripted
	ID     string   `arg:"" completes:"gate" help:"The id of a gate, or of a session with one open gate, or the start of either."`
	Answer []string `arg:"" offers:"approve,similar,always,deny" help:"For a permission: approve, similar, always or deny. For a question: the answer. For a client tool: result or error, and its output; or deny."`
}

func (answerCommand) Help() string {
	return `'similar' also approves commands like this one for the rest of the session: those of the pattern on offer,
or of the one that follows it. 'always' does so for the whole tool. What follows 'deny' is told to the model
as the reason. For a client tool's output, - reads standard input.

Examples:

  turnlog answer 7be1 approve
  turnlog answer 7be1 similar 'go test *'
  turnlog answer 7be1 deny 'Not on a Friday'
  turnlog answer 7be1 blue
  date | turnlog answer 7be1 result -`
}

func (c *answerCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		gates, err := s.Gates(ctx)
		if err != nil {
			return err
		}
		open, err := pickGate(gates, c.ID)
		if err != nil {
			return err
		}
		if open.Gate.Kind == event.ClientToolGate && len(c.Answer) == 2 && c.Answer[1] == "-" {
			if c.Answer[1], err = readStdin(); err != nil {
				return err
			}
		}
		response, err := respond(&open.Gate, strings.Join(c.Answer, " "))
		if err != nil {
			return err
		}
		if err := s.resolve(ctx, open.SessionID, open.Gate.ID, response); err != nil {
			return err
		}
		return c.report(map[string]any{"session_id": open.SessionID, "gate_id": open.Gate.ID, "action": response.Action},
			fmt.Sprintf("Answered. 'turnlog tail %s' shows how it goes on.", short(open.SessionID)))
	})
}

func pickGate(gates []reader.OpenGate, prefix string) (reader.OpenGate, error) {
	var ids []uuid.UUID
	for _, g := range gates {
		ids = append(ids, g.Gate.ID, g.SessionID)
	}
	id, err := Match("open gate or waiting session", prefix, ids)
	if err != nil {
		return reader.OpenGate{}, err
	}
	gates = slices.DeleteFunc(gates, func(g reader.OpenGate) bool { return g.Gate.ID != id && g.SessionID != id })
	if len(gates) > 1 {
		return reader.OpenGate{}, fmt.Errorf("the session has %d open gates: give the id of one from 'turnlog gates %s'", len(gates), short(id))
	}
	return gates[0], nil
}

// question is a gate's whole prompt: nobody should approve what they could not read.
// A client tool's has no input in it, so that is added.
func question(gate *event.Gate, input json.RawMessage) string {
	body := gate.Prompt.Body
	if gate.Kind == event.ClientToolGate {
		body += "\n" + string(input)
	}
	if gate.Diffs != nil {
		body += "\n\nIt changes " + changedPaths(gate.Diffs)
	}
	text := SafeLine(gate.Prompt.Title) + "\n" + Indented("  | ", body)
	if gate.Rule != "" {
		text += "\n  It is asked about each time, since it may meet the rule " + SafeLine(gate.Rule)
	}
	if gate.Pattern != "" {
		text += "\n  For the rest of the session, 'always' approves every command, and 'similar' only: " + SafeLine(gate.Pattern)
	}
	return text
}

// howToAnswer keeps the agent's choices out of the command, which may be pasted into a shell.
func howToAnswer(gate *event.Gate) string {
	command := "  turnlog answer " + short(gate.ID) + " ANSWER"
	if gate.Kind == event.ClientToolGate {
		return "  Choices: result TEXT, error TEXT, deny\n" + command
	}
	if choices := choicesOf(gate); len(choices) > 0 {
		return "  Choices: " + SafeLine(strings.Join(choices, ", ")) + "\n" + command
	}
	return command
}

// choicesOf is empty for a question that takes any text.
func choicesOf(gate *event.Gate) (choices []string) {
	if gate.Pattern != "" {
		return []string{"approve", "similar", "always", "deny"}
	}
	if gate.Kind == event.PermissionGate {
		return []string{"approve", "always", "deny"}
	}
	if schema := gate.Prompt.Schema; schema != nil && len(schema.Fields) > 0 {
		for _, option := range schema.Fields[0].Options {
			choices = append(choices, option.Value)
		}
	}
	return choices
}

// actionByWord has no "a", which could mean approve or always.
var actionByWord = map[string]string{
	"approve": event.ActionApprove, "yes": event.ActionApprove, "y": event.ActionApprove,
	"deny": event.ActionDeny, "no": event.ActionDeny, "n": event.ActionDeny,
	"always": event.ActionApproveAlways, strings.ToLower(event.ActionApproveAlways): event.ActionApproveAlways,
}

// similar approves the commands of a pattern for good: the typed one, or else the gate's.
func similar(gate *event.Gate, typed string) (event.GateResponse, error) {
	pattern := cmp.Or(typed, gate.Pattern)
	if gate.Command == "" {
		return event.GateResponse{}, errors.New("this gate is not about a command; answer approve (y), always or deny (n)")
	} else if pattern == "" {
		return event.GateResponse{}, errors.New("this gate offers no pattern; write one after similar, or answer approve")
	}
	if err := (rules.Rule{Command: pattern, Policy: rules.Allow}).Check(); err != nil {
		return event.GateResponse{}, err
	}
	return client.AlwaysCommand(pattern), nil
}

// respond turns what a person typed into a gate's response.
func respond(gate *event.Gate, typed string) (event.GateResponse, error) {
	word, rest, _ := strings.Cut(strings.TrimLeftFunc(typed, unicode.IsSpace), " ")
	switch word = strings.ToLower(strings.TrimSpace(word)); {
	case gate.Kind == event.AskUserGate:
	case word == "deny":
		return client.Denial(rest), nil
	case gate.Kind == event.PermissionGate && word == "similar":
		return similar(gate, strings.TrimSpace(rest))
	case gate.Kind == event.ClientToolGate && (word == "result" || word == "error"):
		return client.ToolResult{Output: rest, IsError: word == "error"}.Response(), nil
	case gate.Kind == event.ClientToolGate:
		return event.GateResponse{}, errors.New("answer result or error, with the tool's output after it, or deny")
	}
	typed = strings.TrimSpace(typed)
	if gate.Kind == event.PermissionGate {
		if action := actionByWord[strings.ToLower(typed)]; action != "" {
			return event.GateResponse{Action: action}, nil
		}
		return event.GateResponse{}, errors.New("answer approve (y), always or deny (n)")
	}
	if choices := choicesOf(gate); len(choices) > 0 && !slices.Contains(choices, typed) {
		alike := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.EqualFold(SafeLine(choice), typed) })
		if len(alike) != 1 {
			return event.GateResponse{}, fmt.Errorf("answer one of: %s", strings.Join(choices, ", "))
		}
		typed = alike[0]
	}
	return event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": typed}}, nil
}
