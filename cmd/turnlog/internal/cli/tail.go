package cli

import (
	"context"
	"os"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/reader"
)

type tailCommand struct {
	scripted
	sessionArg
	Turns  uint    `short:"n" default:"3" help:"Start this many turns back; 0 starts at the beginning."`
	From   *uint64 `env:"-" placeholder:"SEQ" help:"Start at this event's number instead."`
	Follow bool    `short:"f" default:"true" negatable:"" help:"Go on until Ctrl-C, instead of ending at the last stored event."`
}

func (tailCommand) Help() string {
	return `It goes on through a lost connection or a restart, and repeats nothing. Turns that a rewind has set aside are left out.
With --json it prints each stored event, as {"journal_seq":…,"event":…}.

Examples:

  turnlog tail 3f2a
  turnlog tail 3f2a -n 0 --no-follow
  turnlog tail 3f2a --from 120 --json`
}

func (c *tailCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		start, err := c.start(ctx, s, session)
		if err != nil {
			return err
		}
		out := newPen(os.Stdout)
		defer out.endLine()
		show := c.display(&printer{answer: out, notes: out, start: start})
		for u, err := range s.Events(ctx, session, start.from, client.StreamOptions{}) {
			if c.Follow && ctx.Err() != nil {
				return nil // That is how following ends.
			}
			if err == nil {
				err = show(u)
			}
			if err != nil || (u.Name == client.CaughtUp && !c.Follow) {
				return err
			}
		}
		return nil
	})
}

func (c *tailCommand) start(ctx context.Context, s server, session uuid.UUID) (recap, error) {
	turns, from := c.Turns, uint64(0)
	if c.From != nil {
		turns, from = 0, *c.From
	}
	if c.JSON && turns == 0 { // It prints every event, so it need not know what is set aside.
		return recap{from: from}, nil
	}
	return s.recap(ctx, session, turns, from)
}

func (c *tailCommand) display(p *printer) func(client.Update) error {
	if c.JSON {
		return func(u client.Update) error {
			if u.Event == nil {
				return nil
			}
			return PrintJSON(reader.Entry{JournalSeq: u.Seq, Event: u.Data})
		}
	}
	live := false
	return func(u client.Update) error {
		if u.Name == client.Lost && !isTerminal(os.Stdout) { // A file gets the conversation alone.
			Hint("[connection lost; reconnecting]")
			return nil
		}
		p.showConnection(u)
		live = live || u.Name == client.CaughtUp
		for _, change := range p.changes(u) {
			p.show(change)
			if opened, ok := change.(transcript.GateOpened); ok && live {
				p.note(faint, howToAnswer(&opened.Asked))
			}
		}
		return p.answer.err
	}
}
