package cli

import (
	"context"
	"os"
	"strings"

	"github.com/google/uuid"
)

// recapTurns is how much of a session a chat shows when it joins.
const recapTurns = 3

type chatCommand struct {
	Remote
	Session *string `arg:"" optional:"" help:"The session to go on with: its id, or the start of it. Without it, a new one starts."`
	newSessionFlags
}

func (chatCommand) Help() string {
	return `Enter sends a line, and gates are answered in place. Ctrl-C interrupts the turn.
Ctrl-D leaves, and the session goes on without you.

Examples:

  turnlog chat
  turnlog chat --agent reviewer
  turnlog chat 3f2a`
}

func (c *chatCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ch := &chat{server: s, remote: c.Remote, sent: map[uuid.UUID]bool{}, updates: make(chan received)}
		greeting, err := c.begin(ctx, ch)
		if err != nil {
			return err
		}
		out := newPen(os.Stdout)
		ch.answer, ch.notes = out, out
		if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
			ch.lines = scriptLines(ctx)
			defer ch.farewell()
			return ch.run(ctx)
		}
		keyboard, restore, err := openKeyboard(ctx)
		if err != nil {
			return err
		}
		defer restore()
		defer ch.farewell()
		ch.keyboard, ch.lines, out.w = keyboard, keyboard.lines, keyboard
		ch.note(faint, greeting+" Ctrl-C interrupts a turn, Ctrl-D leaves.\n")
		return ch.run(ctx)
	})
}

// begin joins a session, or checks that one can be made. That waits for the first line, so that leaving at once stores nothing.
func (c *chatCommand) begin(ctx context.Context, ch *chat) (greeting string, err error) {
	if c.Session == nil || strings.EqualFold(*c.Session, newSession) {
		ch.caughtUp = true
		if ch.wanted, err = c.session(); err != nil {
			return "", err
		}
		agent, err := ch.agent(ctx, c.Agent)
		if ch.wanted.Agent = agent.Name; agent.Warning != "" {
			Hint("%s", warning(agent))
		}
		return "A new session with " + agent.Name + ".", err
	}
	if err := c.checkUnused(); err != nil {
		return "", err
	}
	session, err := ch.find(ctx, *c.Session)
	if err != nil {
		return "", err
	}
	if ch.start, err = ch.recap(ctx, session, recapTurns, 0); err == nil {
		ch.follow(ctx, session, ch.start.from)
	}
	return "Session " + short(session) + ".", err
}
