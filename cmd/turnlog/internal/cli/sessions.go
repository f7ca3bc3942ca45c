package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

type statusCommand struct {
	scripted
	sessionArg
}

func (statusCommand) Help() string {
	return `Examples:

  turnlog status 3f2a
  turnlog status 3f2a --json | jq -r .state`
}

func (c *statusCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		status, err := s.Status(ctx, session)
		if err != nil {
			return err
		}
		if c.JSON {
			return PrintJSON(status)
		}
		queue, err := s.Queue(ctx, session)
		if err != nil {
			return err
		}
		row, err := s.Session(ctx, session)
		if err != nil {
			return err
		}
		report, err := s.AgentReport(ctx, session)
		if err != nil {
			return err
		}
		return printStatus(status, row, report, queue)
	})
}

func printStatus(status reader.Status, row client.Session, report view.AgentReport, queue []reader.WaitingInput) error {
	state := stateOf(row)
	if !row.Live {
		state += " (stored; input or an answer restores it)"
	}
	rows := [][]string{
		{"Session", status.SessionID.String()},
		{"Title", row.Title},
		{"Agent", row.Agent},
		{"State", state},
		{"Active", Ago(status.UpdatedAt)},
		{"Last event", strconv.FormatUint(status.LastJournalSeq, 10)},
	}
	rows = append(rows, descriptionRows(row)...)
	rows = append(rows, reportRows(report)...)
	rows = append(rows, spentRows(row.Spent)...)
	if status.LastTurn != nil {
		var ended event.Event
		if err := json.Unmarshal(status.LastTurn.Event, &ended); err != nil {
			return err
		}
		summary := "done: " + event.TextOf(ended.Blocks())
		if err := endError(transcript.EndingOf(&ended)); err != nil {
			summary = err.Error()
		}
		rows = append(rows, []string{"Last turn", preview(summary)})
	}
	if status.WaitingGateID != uuid.Nil {
		rows = append(rows, []string{"Gate", fmt.Sprintf("%s; 'turnlog gates %s' shows it", short(status.WaitingGateID), short(status.SessionID))})
	}
	for _, input := range queue {
		rows = append(rows, []string{"Waiting", preview(describe(input.Blocks))})
	}
	return PrintTable(rows)
}

type interruptCommand struct {
	scripted
	sessionArg
	ClearQueue bool      `env:"-" help:"Also cancel the waiting input, which otherwise runs next."`
	Turn       uuid.UUID `env:"-" placeholder:"ID" help:"Do nothing unless this turn is the running one."`
}

func (interruptCommand) Help() string {
	return `The text written so far is kept. It is no error if no turn is running.

Examples:

  turnlog interrupt 3f2a
  turnlog interrupt 3f2a --clear-queue`
}

func (c *interruptCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		interrupted, err := s.interrupt(ctx, session, c.Turn, c.ClearQueue)
		if err != nil {
			return err
		}
		sentence := "No turn was running."
		if interrupted {
			sentence = "Interrupted."
		} else if c.Turn != uuid.Nil {
			sentence = "That turn is not running."
		}
		return c.report(map[string]bool{"interrupted": interrupted}, sentence)
	})
}

// interrupt restores a stored session only for a turn that is parked at a gate: a restore would start its waiting input.
func (s server) interrupt(ctx context.Context, session, turn uuid.UUID, clearQueue bool) (bool, error) {
	stop := func() (bool, error) {
		if turn == uuid.Nil {
			return s.Interrupt(ctx, session, clearQueue)
		}
		return s.InterruptTurn(ctx, session, turn, clearQueue)
	}
	if interrupted, err := stop(); client.Code(err) != notFound {
		return interrupted, err
	}
	status, err := s.Status(ctx, session)
	if err != nil || turn != uuid.Nil && turn != status.ActiveTurnID {
		return false, err
	}
	if status.State == reader.WaitingOnGate {
		if err := s.Restore(ctx, session); err != nil {
			return false, err
		}
		return stop()
	}
	if !clearQueue {
		return false, nil
	}
	queue, err := s.Queue(ctx, session)
	for i := 0; i < len(queue) && err == nil; i++ {
		err = s.Withdraw(ctx, session, queue[i].CommandID)
	}
	return false, err
}

type rmCommand struct {
	scripted
	Sessions []string `arg:"" name:"session" help:"Sessions' ids, or the starts of them."`
}

func (rmCommand) Help() string {
	return `A running turn is stopped. Nothing is deleted unless every id names one session.

Examples:

  turnlog rm 3f2a 91c0
  turnlog export 3f2a > kept.jsonl && turnlog rm 3f2a`
}

func (c *rmCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		sessions, err := c.findAll(ctx, s)
		if err != nil {
			return err
		}
		for _, session := range sessions {
			if err := s.Delete(ctx, session); err != nil {
				return err
			}
			if err := c.report(client.Receipt{SessionID: session}, "Deleted "+session.String()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *rmCommand) findAll(ctx context.Context, s server) (sessions []uuid.UUID, err error) {
	seen := map[uuid.UUID]bool{}
	for _, prefix := range c.Sessions {
		session, err := s.find(ctx, prefix)
		if err == nil {
			_, err = s.Status(ctx, session)
		}
		if client.Code(err) == notFound {
			return nil, fmt.Errorf("no session has the id %s", session)
		} else if err != nil {
			return nil, err
		}
		if !seen[session] {
			sessions, seen[session] = append(sessions, session), true
		}
	}
	return sessions, nil
}
