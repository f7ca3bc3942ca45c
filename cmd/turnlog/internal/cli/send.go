package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	newSession = "new"
	// maxInputBytes is the largest body that a server can be set to take.
	maxInputBytes = 10 << 20
)

type sendCommand struct {
	scripted
	Session string   `arg:"" help:"A session's id, the start of it, or 'new'."`
	Text    []string `arg:"" optional:"" help:"The input. Without it, or with -, standard input is read."`

	Wait    bool          `short:"w" help:"Print the answer as it is written, and end with the turn."`
	Timeout time.Duration `placeholder:"DURATION" help:"Wait no longer than this, such as 10m; implies --wait. The turn goes on."`
	Agent   string        `placeholder:"NAME" help:"The agent of a new session, if not the server's default."`
	Key     *string       `name:"idempotency-key" env:"-" placeholder:"KEY" help:"Send once, however often this command is run with the key in 24 hours."`
}

func (sendCommand) Help() string {
	return `Success means that the input is stored. If a turn is running, the input runs after it.
With --wait, standard output gets the answer alone, and the exit code tells how the turn ended:
0 done, 3 failed, 4 interrupted or cancelled, 5 not ended within --timeout.

Examples:

  turnlog send new 'Hello' --wait
  id=$(turnlog send new 'Run the tests')
  git diff | turnlog send 3f2a --wait > review.md
  turnlog send 3f2a 'Deploy' --idempotency-key "deploy-$BUILD"`
}

func (c *sendCommand) Run(ctx context.Context) error {
	if c.Key != nil && *c.Key == "" { // as from a script's unset variable
		return errors.New("--idempotency-key is empty")
	}
	text, err := c.input()
	if err != nil {
		return err
	}
	return c.run(ctx, func(s server) error {
		receipt, err := c.send(ctx, s, text)
		switch {
		case err != nil:
			return err
		case c.Wait || c.Timeout > 0:
			return c.wait(ctx, s, receipt)
		}
		return c.report(receipt, receipt.SessionID.String())
	})
}

func (c *sendCommand) input() (string, error) {
	text := strings.Join(c.Text, " ")
	if text == "-" || (len(c.Text) == 0 && !isTerminal(os.Stdin)) {
		data, err := io.ReadAll(io.LimitReader(stdinText(), maxInputBytes+1))
		if err != nil {
			return "", fmt.Errorf("reading standard input: %w", err)
		}
		text = strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
		if len(data) > maxInputBytes {
			return "", errors.New("the input is over 10 MiB, which no server takes")
		}
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("there is nothing to send: give the text after the session, or on standard input")
	}
	return text, nil
}

func stdinText() io.Reader { return transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)) }

func (c *sendCommand) send(ctx context.Context, s server, text string) (receipt client.Receipt, err error) {
	var session uuid.UUID
	if !strings.EqualFold(c.Session, newSession) {
		session, err = s.find(ctx, c.Session)
	} else if c.Agent != "" {
		_, err = s.agent(ctx, c.Agent)
	}
	if err != nil {
		return receipt, err
	}
	if c.Key != nil {
		return s.say(ctx, session, c.Agent, text, client.IdempotencyKey(*c.Key))
	}
	return s.say(ctx, session, c.Agent, text)
}

// outcome is what --wait --json prints.
type outcome struct {
	client.Receipt
	Text  string          `json:"text"`
	Event json.RawMessage `json:"event,omitzero"` // that ended the turn or cancelled the input
}

func (c *sendCommand) wait(ctx context.Context, s server, receipt client.Receipt) error {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	var text strings.Builder
	t := newTranscript(newPen(os.Stdout), newPen(os.Stderr))
	if isTerminal(os.Stdout) && isTerminal(os.Stderr) { // They share a cursor.
		t.notes = t.answer
	}
	if c.JSON {
		t.answer = &pen{w: io.Discard}
	} else if strings.EqualFold(c.Session, newSession) {
		t.note(faint, "[session "+receipt.SessionID.String()+"]")
	}
	last, err := s.awaitTurn(ctx, receipt, t, &text)
	t.answer.endLine()
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil:
		err = exitError{exitTimeout, fmt.Sprintf("the turn has not ended after %v; 'turnlog tail %s' follows it", c.Timeout, short(receipt.SessionID))}
	case err != nil:
		return err
	default:
		err = mishap(last.Event)
	}
	if c.JSON {
		return errors.Join(PrintJSON(outcome{receipt, strings.TrimSuffix(text.String(), "\n"), last.Data}), err)
	}
	return err
}

// awaitTurn shows the turn of one input and collects its text, a step to a line. It returns the event that settled the input.
func (s server) awaitTurn(ctx context.Context, input client.Receipt, t *transcript, text *strings.Builder) (client.Update, error) {
	isOurs := func(e *event.Event) bool { return e != nil && e.Cause.CommandID == input.CommandID }
	from, err := s.searchBack(ctx, input.SessionID, isOurs) // With a key that was used before, it can be far back.
	if err != nil {
		return client.Update{}, err
	}
	started := false
	for u, err := range s.Events(ctx, input.SessionID, from, client.StreamOptions{}) {
		switch {
		case err != nil:
			return u, err
		case isOurs(u.Event) && u.Event.Type == event.InputCancelled:
			return u, nil
		case isOurs(u.Event) && u.Event.Type == event.TurnStarted:
			started = true
		case started:
			t.show(u)
			collect(text, u)
			if t.answer.err != nil || (u.Event != nil && endsTurn(u.Event)) {
				return u, t.answer.err
			}
			if u.Event != nil && u.Event.Type == event.GateOpened {
				t.note(faint, howToAnswer(u.Event.Gate))
			}
		case u.Name == client.Lost:
			t.show(u)
		case u.Name == client.CaughtUp:
			t.show(u)
			t.note(faint, fmt.Sprintf("[waiting for an earlier turn; see 'turnlog status %s']", short(input.SessionID)))
			if err := s.Restore(ctx, input.SessionID); err != nil { // After a restart, waiting input needs it.
				return client.Update{}, err
			}
		}
	}
	return client.Update{}, ctx.Err()
}

func collect(text *strings.Builder, u client.Update) {
	text.WriteString(event.TextOf(u.Fresh))
	if u.Event != nil && u.Event.Type == event.StepDone && text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
		text.WriteString("\n")
	}
}
