package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
)

// chat is a conversation. What it knows of the session comes from the stream alone,
// so it also sees what other clients send and answer.
type chat struct {
	server
	printer
	remote   Remote
	wanted   client.NewSession // if there is no session yet
	keyboard *keyboard         // nil unless a person is at a terminal
	lines    <-chan typed
	updates  chan received

	session  uuid.UUID
	caughtUp bool
	running  bool
	gates    []*transcript.Gate // open, oldest first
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
	case c.gates[0].Asked.Kind == event.PermissionGate:
		if c.gates[0].Asked.Pattern != "" {
			return "Approve? [y/n/similar/always] "
		}
		return "Approve? [y/n/always] "
	case c.gates[0].Asked.Kind == event.ClientToolGate:
		return "Answer [result TEXT/error TEXT/deny] "
	case len(choicesOf(&c.gates[0].Asked)) > 0:
		return "Answer [" + preview(strings.Join(choicesOf(&c.gates[0].Asked), "/")) + "] "
	}
	return "Answer: "
}

func (c *chat) update(ctx context.Context, u client.Update) error {
	c.showConnection(u)
	for _, change := range c.changes(u) {
		c.apply(change)
	}
	switch e := u.Event; {
	case u.Name == client.CaughtUp:
		if c.caughtUp = true; len(c.sent) > 0 { // After a restart, waiting input needs a restore.
			return c.survive(c.Restore(ctx, c.session))
		} else if c.running {
			return c.survive(c.restoreUnstarted(ctx, c.session))
		}
	case e == nil:
	case e.Type == event.InputQueued && c.caughtUp:
		c.note(faint, "[waiting for its turn: "+preview(describe(e.Blocks()))+"]")
		c.scrollSent()
	case e.Type == event.InputCancelled:
		c.note(faint, "[cancelled: "+preview(describe(e.Blocks()))+"]")
		delete(c.sent, e.Cause.CommandID)
	}
	return nil
}

// apply shows a change, and keeps track of what the prompt is for.
func (c *chat) apply(change transcript.Change) {
	switch change := change.(type) {
	case transcript.Start:
		if c.running = true; !c.sent[change.Command] {
			c.show(change)
		}
		delete(c.sent, change.Command)
		c.scrollSent()
	case transcript.GateOpened:
		// A later gate is shown when its turn comes, so that the prompt is always about the last one shown.
		if c.gates = append(c.gates, change.Gate); len(c.gates) == 1 {
			c.show(change)
		}
	case transcript.GateClosed:
		c.show(change)
		c.closeGate(change.Asked.ID)
	case transcript.Ending:
		c.running, c.gates = false, nil
		c.show(change)
	default:
		c.show(change)
	}
}

// scrollSent notes that our waiting input is no longer the last thing on the screen, so it is shown again when it starts.
func (c *chat) scrollSent() {
	for command := range c.sent {
		c.sent[command] = false
	}
}

func (c *chat) closeGate(id uuid.UUID) {
	i := slices.IndexFunc(c.gates, func(g *transcript.Gate) bool { return g.Asked.ID == id })
	if i < 0 {
		return
	}
	if c.gates = slices.Delete(c.gates, i, i+1); i == 0 && len(c.gates) > 0 {
		c.note(yellow, question(&c.gates[0].Asked, c.gates[0].Input))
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
		_, err := c.interrupt(ctx, c.session, uuid.Nil, false)
		return c.survive(err)
	case t.interrupt:
		c.leaving = true
		c.note(faint, "[Ctrl-C again, or Ctrl-D, leaves]")
	case strings.TrimSpace(t.line) == "":
	case c.caughtUp && len(c.gates) > 0:
		return c.survive(c.answerGate(ctx, &c.gates[0].Asked, t.line))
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
	if !utf8.ValidString(line) {
		return errNotText
	}
	receipt, err := c.say(ctx, c.session, c.wanted, &input{text: line}, "")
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
