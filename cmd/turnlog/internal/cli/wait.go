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

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
)

// outcome is what --wait --json prints.
type outcome struct {
	client.Receipt
	Text  string          `json:"text"`
	Event json.RawMessage `json:"event,omitzero"` // that ended the turn or cancelled the input
}

// waitFlags are those of a command that starts a turn.
type waitFlags struct {
	scripted
	Wait       bool          `short:"w" help:"Print the answer as it is written, and end with the turn."`
	Timeout    time.Duration `placeholder:"DURATION" help:"Wait no longer than this, such as 10m; implies --wait. The turn goes on."`
	FailOnDeny bool          `help:"Exit with 6 if a tool call of the turn was denied; implies --wait."`

	announce bool // the session is new, so whoever waits is told its id
}

// finish reports an input that has been stored, or waits for its turn.
func (c *waitFlags) finish(ctx context.Context, s server, receipt client.Receipt) error {
	if c.Wait || c.Timeout > 0 || c.FailOnDeny {
		return c.wait(ctx, s, receipt)
	}
	return c.report(receipt, receipt.SessionID.String())
}

func (c *waitFlags) wait(ctx context.Context, s server, receipt client.Receipt) error {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	w := &waiter{input: receipt, printer: printer{answer: newPen(os.Stdout), notes: newPen(os.Stderr)}}
	if isTerminal(os.Stdout) && isTerminal(os.Stderr) { // They share a cursor.
		w.notes = w.answer
	}
	if c.JSON {
		w.answer = &pen{w: io.Discard}
	} else if c.announce {
		w.note(faint, "[session "+receipt.SessionID.String()+"]")
	}
	err := w.follow(ctx, s)
	w.answer.endLine()
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil:
		err = exitError{exitTimeout, fmt.Sprintf("the turn has not ended after %v; 'turnlog tail %s' follows it", c.Timeout, short(receipt.SessionID))}
	case err != nil:
		return err
	default:
		w.notes.endLine()
		if err = w.failure; err == nil && c.FailOnDeny && w.denied != "" {
			err = exitError{exitDenied, "a tool call was denied: " + w.denied}
		}
	}
	if c.JSON {
		return errors.Join(PrintJSON(outcome{receipt, strings.TrimSuffix(w.text.String(), "\n"), w.settledBy}), err)
	}
	return err
}

// waiter shows the turn of one input, and no turn before or after it.
type waiter struct {
	printer
	input client.Receipt

	started   bool
	text      strings.Builder // the answer, a step to a line
	settledBy json.RawMessage // the event that ended the turn or cancelled the input
	failure   error           // why that gave no whole answer
	denied    string          // the first of the turn's calls that was, and by what
}

func (w *waiter) isOurs(e *event.Event) bool {
	return e != nil && e.Cause.CommandID == w.input.CommandID
}

// follow returns once the input is settled.
func (w *waiter) follow(ctx context.Context, s server) error {
	session := w.input.SessionID
	// With a key that was used before, it can be far back.
	from, err := s.searchBack(ctx, session, func(_ uint64, e *event.Event) bool { return w.isOurs(e) })
	if err != nil {
		return err
	}
	for u, err := range s.Events(ctx, session, from, client.StreamOptions{}) {
		if err != nil {
			return err
		}
		if w.update(u); w.settledBy != nil || w.answer.err != nil {
			return w.answer.err
		}
		if u.Name == client.CaughtUp {
			if err := w.ensureProgress(ctx, s); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// ensureProgress restores the session if a restart has left the input waiting for that.
func (w *waiter) ensureProgress(ctx context.Context, s server) error {
	session := w.input.SessionID
	if w.started {
		return s.restoreUnstarted(ctx, session)
	}
	w.note(faint, fmt.Sprintf("[waiting for an earlier turn; see 'turnlog status %s']", short(session)))
	return s.Restore(ctx, session)
}

func (w *waiter) update(u client.Update) {
	w.showConnection(u)
	if w.isOurs(u.Event) && u.Event.Type == event.InputCancelled {
		w.settledBy, w.failure = u.Data, exitError{exitTurnInterrupted, "the input was cancelled before it ran"}
	}
	if w.started && w.denied == "" && u.Event != nil {
		w.denied = denial(u.Event)
	}
	for _, change := range w.changes(u) {
		if start, ok := change.(transcript.Start); ok {
			w.started = start.Command == w.input.CommandID
		} else if end, ok := change.(transcript.Ending); ok && w.started {
			w.settledBy, w.failure = u.Data, endError(end)
		} else if w.started {
			w.showAnswer(change)
		}
	}
}

// denial describes an event that denies a call, be it for a rule, a person, a timeout or its size. For any other it is empty.
func denial(e *event.Event) string {
	switch {
	case e.Effect != event.EffectDeny && e.Action != event.ActionDeny:
		return ""
	case e.Reason == event.ReasonTooLarge:
		return SafeLine(e.ToolName) + ", whose input is too large to show for approval"
	case e.Rule != "":
		return SafeLine(e.ToolName + ", by the rule " + e.Rule)
	}
	return SafeLine(e.ToolName) + ", at its gate"
}

func (w *waiter) showAnswer(change transcript.Change) {
	w.show(change)
	switch c := change.(type) {
	case transcript.Wrote:
		w.text.WriteString(c.Text)
	case *transcript.Step:
		if w.text.Len() > 0 && !strings.HasSuffix(w.text.String(), "\n") {
			w.text.WriteString("\n")
		}
	case transcript.GateOpened:
		w.note(faint, howToAnswer(&c.Asked))
	}
}
