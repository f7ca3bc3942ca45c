package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

type messagesCommand struct {
	scripted
	sessionArg
	Turns uint `short:"n" env:"-" help:"Print only this many of the last turns."`
}

func (messagesCommand) Help() string {
	return `What a rewind has set aside is left out. Each turn comes with the id that rewind and fork take.

Examples:

  turnlog messages 3f2a
  turnlog messages 3f2a -n 1 --json | jq -r .turn_id`
}

func (c *messagesCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		turns, err := s.turns(ctx, session, c.Turns)
		if err != nil {
			return err
		}
		if c.JSON {
			return printEachJSON(turns)
		}
		out := newPen(os.Stdout)
		for _, turn := range turns {
			(&printer{answer: out, notes: out}).showTurn(turn)
		}
		return out.err
	})
}

// showTurn prints a turn as if it had been one step, for the transcript to put each result with its call.
func (p *printer) showTurn(turn view.Turn) {
	p.note(faint, "[turn "+short(turn.TurnID)+", "+SafeLine(string(turn.State))+"]")
	start, step := event.Event{Type: event.TurnStarted, Cause: event.Cause{CommandID: turn.CommandID}}, event.Event{Type: event.StepDone}
	if len(turn.Messages) > 0 {
		start.Message, step.Messages = &turn.Messages[0], turn.Messages[1:]
	}
	for _, change := range append(p.builder.Event(&start), p.builder.Event(&step)...) {
		p.show(change)
	}
	if turn.Error != "" {
		p.note(red, "["+SafeLine(turn.Error)+"]")
	}
	p.note(normal, "")
}

// turns returns the last n turns of a conversation, or all for 0, oldest first.
func (s server) turns(ctx context.Context, session uuid.UUID, n uint) (turns []view.Turn, err error) {
	for page := (client.MessagePage{}); !page.Done && (n == 0 || uint(len(turns)) < n); {
		query := client.MessageQuery{Before: page.NextBefore, Limit: listPage}
		if n != 0 {
			query.Limit = int(min(listPage, n-uint(len(turns))))
		}
		if page, err = s.Messages(ctx, session, query); err != nil {
			return nil, err
		}
		turns = slices.Concat(page.Turns, turns)
	}
	return turns, nil
}

// findTurn returns the turn whose id starts with prefix. A whole id is not looked up.
func (s server) findTurn(ctx context.Context, session uuid.UUID, prefix string) (uuid.UUID, error) {
	if id, err := uuid.Parse(strings.TrimSpace(prefix)); err == nil && id != uuid.Nil {
		return id, nil
	}
	turns, err := s.turns(ctx, session, 0)
	if err != nil {
		return uuid.Nil, err
	}
	var ids []uuid.UUID
	for _, turn := range turns {
		ids = append(ids, turn.TurnID)
	}
	return Match("turn", prefix, ids)
}

type rewindCommand struct {
	waitFlags
	sessionArg
	Text   []string `arg:"" optional:"" help:"The new input, or - to read it from standard input. Without it, the turn's own runs again."`
	Turn   *string  `env:"-" placeholder:"ID" help:"The turn to go back to, if not the last: its id from 'turnlog messages', or the start of it."`
	Attach []string `env:"-" sep:"none" placeholder:"FILE" help:"Upload a file and attach it to the new input. It can be repeated."`
}

func (rewindCommand) Help() string {
	return `The turn and all later ones are set aside, and a new one starts. What their tools did is not undone.

Examples:

  turnlog rewind 3f2a --wait
  turnlog rewind 3f2a 'Make it shorter' --turn 91c0`
}

func (c *rewindCommand) Run(ctx context.Context) error {
	var in input
	defer in.close()
	if len(c.Text)+len(c.Attach) > 0 {
		if err := in.read(c.Text, c.Attach); err != nil {
			return err
		}
	}
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) (err error) {
		var to client.Rewind
		if to.TurnID, err = c.turn(ctx, s, session); err != nil {
			return err
		}
		if to.Blocks, err = in.blocks(ctx, s, session, ""); err != nil {
			return err
		}
		command, err := s.Rewind(ctx, session, to)
		if err != nil {
			return err
		}
		return c.finish(ctx, s, client.Receipt{SessionID: session, CommandID: command})
	})
}

func (c *rewindCommand) turn(ctx context.Context, s server, session uuid.UUID) (uuid.UUID, error) {
	if c.Turn != nil {
		return s.findTurn(ctx, session, *c.Turn)
	}
	last, err := s.turns(ctx, session, 1)
	if err != nil {
		return uuid.Nil, err
	} else if len(last) == 0 {
		return uuid.Nil, errors.New("the session has no turn to go back to")
	}
	return last[0].TurnID, nil
}

type forkCommand struct {
	scripted
	sessionArg
	Turn  *string `env:"-" placeholder:"ID" help:"The last turn to take, if not the last that has ended: its id from 'turnlog messages', or the start of it."`
	Agent string  `env:"-" placeholder:"NAME" help:"The fork's agent, if not its source's."`
	Name  *string `env:"-" placeholder:"NAME" help:"Your own id for the fork."`
	descriptionFlags
}

func (forkCommand) Help() string {
	return `It prints the new session's id. The fork has its source's owner, title, metadata and settings, but none of its approvals.

Examples:

  id=$(turnlog fork 3f2a)
  turnlog fork 3f2a --turn 91c0 --title 'Another way' --set temperature=1`
}

func (c *forkCommand) Run(ctx context.Context) error {
	wanted, err := newSessionFlags{Agent: c.Agent, Name: c.Name, descriptionFlags: c.descriptionFlags}.session()
	if err != nil {
		return err
	}
	return c.runOn(ctx, c.Session, func(s server, source uuid.UUID) (err error) {
		fork := client.Fork{NewSession: wanted}
		if c.Turn != nil {
			if fork.TurnID, err = s.findTurn(ctx, source, *c.Turn); err != nil {
				return err
			}
		}
		receipt, err := s.Fork(ctx, source, fork)
		if err != nil {
			return err
		}
		return c.report(receipt, receipt.SessionID.String())
	})
}
