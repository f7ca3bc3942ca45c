package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// recapTurns is how much of a session a chat shows when it joins.
const recapTurns = 3

type chatCommand struct {
	Remote
	Session *string `arg:"" optional:"" help:"The session to go on with: its id, or the start of it. Without it, a new one starts."`
	Agent   string  `placeholder:"NAME" help:"The agent of a new session, if not the server's default."`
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
		ch.transcript = newTranscript(out, out)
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
		ch.agentName, err = ch.agent(ctx, c.Agent)
		return "A new session with " + ch.agentName + ".", err
	}
	session, err := ch.find(ctx, *c.Session)
	if err != nil {
		return "", err
	}
	from, err := ch.lastTurns(ctx, session, recapTurns)
	if err == nil {
		ch.follow(ctx, session, from)
	}
	return "Session " + short(session) + ".", err
}

// chat is a conversation. What it knows of the session comes from the stream alone,
// so it also sees what other clients send and answer.
type chat struct {
	server
	*transcript
	remote    Remote
	agentName string
	keyboard  *keyboard // nil unless a person is at a terminal
	lines     <-chan typed
	updates   chan received

	session  uuid.UUID
	caughtUp bool
	running  bool
	gates    []*event.Gate      // open, oldest first
	sent     map[uuid.UUID]bool // our input that has not started, and whether it is still the last thing on the screen
	leaving  bool               // the last key was a Ctrl-C with nothing to interrupt
}

type received struct {
	client.Update
	err error
}

var errLeft = errors.New("the user left")

func (c *chat) follow(ctx context.Context, session uuid.UUID, from uint64) {
	c.session = session
	go func() {
		for u, err := range c.Events(ctx, session, from, client.StreamOptions{}) {
			select {
			case c.updates <- received{u, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (c *chat) run(ctx context.Context) (err error) {
	for err == nil && c.notes.err == nil {
		lines := c.lines
		if c.keyboard == nil && !c.awaitsUser() { // A script's next line is for the next prompt.
			lines = nil
		} else if c.keyboard != nil && !c.notes.midLine {
			c.keyboard.show(c.prompt())
		}
		select {
		case u := <-c.updates:
			if err = u.err; err == nil {
				err = c.update(ctx, u.Update)
			}
		case t := <-lines:
			err = c.take(ctx, t)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if errors.Is(err, errLeft) {
		return nil
	}
	return errors.Join(err, c.notes.err)
}

func (c *chat) busy() bool { return c.running || len(c.sent) > 0 }

func (c *chat) awaitsUser() bool { return c.caughtUp && (!c.busy() || len(c.gates) > 0) }

func (c *chat) prompt() string {
	switch {
	case !c.awaitsUser():
		return "… "
	case len(c.gates) == 0:
		return "> "
	case c.gates[0].Kind == event.PermissionGate:
		return "Approve? [y/n/always] "
	case len(choicesOf(c.gates[0])) > 0:
		return "Answer [" + preview(strings.Join(choicesOf(c.gates[0]), "/")) + "] "
	}
	return "Answer: "
}

func (c *chat) update(ctx context.Context, u client.Update) error {
	e := u.Event
	if e != nil && e.Type == event.GateOpened {
		if c.gates = append(c.gates, e.Gate); len(c.gates) > 1 {
			return nil // It is shown when its turn comes, so that the prompt is always about the last one shown.
		}
	}
	c.show(u)
	switch {
	case u.Name == client.CaughtUp:
		if c.caughtUp = true; len(c.sent) > 0 { // After a restart, waiting input needs a restore.
			return c.survive(c.Restore(ctx, c.session))
		}
	case e == nil:
	case e.Type == event.TurnStarted:
		if c.running = true; !c.sent[e.Cause.CommandID] {
			c.input(e.Blocks())
		}
		delete(c.sent, e.Cause.CommandID)
	case e.Type == event.InputQueued && c.caughtUp:
		c.note(faint, "[waiting for its turn: "+preview(describe(e.Blocks()))+"]")
		if c.sent[e.Cause.CommandID] {
			c.sent[e.Cause.CommandID] = false
		}
	case e.Type == event.InputCancelled:
		c.note(faint, "[cancelled: "+preview(describe(e.Blocks()))+"]")
		delete(c.sent, e.Cause.CommandID)
	case e.Type == event.GateResolved:
		c.closeGate(e.GateID)
	case endsTurn(e):
		c.running, c.gates = false, nil
		c.showEnd(e)
	}
	return nil
}

func (c *chat) closeGate(id uuid.UUID) {
	i := slices.IndexFunc(c.gates, func(g *event.Gate) bool { return g.ID == id })
	if i < 0 {
		return
	}
	if c.gates = slices.Delete(c.gates, i, i+1); i == 0 && len(c.gates) > 0 {
		c.note(yellow, question(c.gates[0]))
	}
}

func (c *chat) take(ctx context.Context, t typed) error {
	wasLeaving := c.leaving
	c.leaving = false
	switch {
	case errors.Is(t.err, io.EOF), t.interrupt && wasLeaving && !c.busy():
		return errLeft
	case t.err != nil:
		return t.err
	case t.interrupt && c.busy():
		_, err := c.interrupt(ctx, c.session, false)
		return c.survive(err)
	case t.interrupt:
		c.leaving = true
		c.note(faint, "[Ctrl-C again, or Ctrl-D, leaves]")
	case strings.TrimSpace(t.line) == "":
	case c.caughtUp && len(c.gates) > 0:
		return c.survive(c.answerGate(ctx, c.gates[0], t.line))
	default:
		return c.survive(c.send(ctx, t.line))
	}
	return nil
}

func (c *chat) answerGate(ctx context.Context, gate *event.Gate, line string) error {
	response, err := respond(gate, line)
	if err == nil {
		err = c.resolve(ctx, c.session, gate.ID, response)
	}
	if err == nil {
		c.closeGate(gate.ID)
	}
	return err
}

func (c *chat) send(ctx context.Context, line string) error {
	receipt, err := c.say(ctx, c.session, c.agentName, line)
	if err != nil {
		return err
	}
	c.sent[receipt.CommandID] = c.keyboard != nil && c.awaitsUser()
	if c.session == uuid.Nil {
		c.follow(ctx, receipt.SessionID, 0)
	}
	return nil
}

// survive shows an error to a person, who can try again. A script cannot, so for it the chat ends.
func (c *chat) survive(err error) error {
	if err == nil || c.keyboard == nil {
		return err
	}
	c.note(red, "["+c.remote.Explain(err).Error()+"]")
	return nil
}

func (c *chat) farewell() {
	if c.session != uuid.Nil {
		c.note(faint, fmt.Sprintf("['turnlog chat %s' goes on with this session]", short(c.session)))
	}
}
