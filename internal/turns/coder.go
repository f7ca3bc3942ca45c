package turns

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// Coder is an agent that runs in a process of its own, with its own tools. Its turn waits
// through a restart, and is given to Resume, from a gate's opening until it has acted on the answer.
type Coder interface {
	agent.Resumer
	// RunsOwnTools only marks the type.
	RunsOwnTools()
}

// CoderTurn is what a [Coder] may ask of the registry's turns.
// What it reports is cut to size, and lost if it cannot be stored: the agent's work goes on either way.
type CoderTurn interface {
	// AwaitProcess says that the turn has begun, or has ceased, to wait for a place among the processes.
	AwaitProcess(waiting bool)
	// ReportPlan stores the agent's whole plan, if it differs from the last.
	ReportPlan(entries []event.PlanEntry)
	// ReportAgent stores the agent's mode and model, if one has changed. An empty one is not known.
	ReportAgent(mode, model string)
	// ReportChanges stores what an unfinished call has changed.
	ReportChanges(callID string, diffs []event.Diff)
	// Propose says what an unfinished call is about to ask leave for.
	Propose(callID string, proposal Proposal)
	// DenyTooLarge stores that an unfinished call's request was denied, because no gate could show its input.
	DenyTooLarge(callID string)
	// Allow is Start for a request that was let through, and may come once for each of a call's requests.
	// It durably spends the approval. Pass that on only if it returns nil.
	Allow(callID string) error

	// Suspend reports whether a gate is open. If so, until Answers, a gate stays open when Decide's context ends.
	Suspend() bool
	// Answers waits for the gates that an earlier process left, and finishes its other calls as cut off.
	// The gates' calls stay unfinished. It gives none if there are no such gates.
	Answers(ctx context.Context) ([]Answer, error)
}

// Proposal is what a call's request for permission has beside the call.
type Proposal struct {
	Diffs []event.Diff // for its gate to show
	// Digest is stored with its gate. Only a request with the same one can have that gate's approval, and none with "".
	Digest string
	// Repeats is the id of an approved [Answer]'s call with that digest. Decide then opens no gate.
	Repeats string
}

// Answer is how a gate was closed whose agent's process had gone.
type Answer struct {
	Call               agent.ToolCall
	Digest             string
	Approved, TimedOut bool
	Reason             string // for a denial
	Finished           bool   // The process was told of the denial, but perhaps not of its reason.
}

// CoderOf returns t as a [CoderTurn]. One that is not the registry's own keeps no reports, and its gates go with the process.
func CoderOf(t agent.Turn) CoderTurn {
	if full, ok := t.(CoderTurn); ok {
		return full
	}
	return plainCoder{t}
}

type plainCoder struct{ turn agent.Turn }

func (p plainCoder) Allow(callID string) error {
	if err := p.turn.Start(callID); !errors.Is(err, agent.ErrAlreadyStarted) {
		return err
	}
	return nil
}

func (plainCoder) Answers(context.Context) ([]Answer, error) { return nil, nil }

func (plainCoder) AwaitProcess(bool)                  {}
func (plainCoder) ReportPlan([]event.PlanEntry)       {}
func (plainCoder) ReportAgent(string, string)         {}
func (plainCoder) ReportChanges(string, []event.Diff) {}
func (plainCoder) Propose(string, Proposal)           {}
func (plainCoder) DenyTooLarge(string)                {}
func (plainCoder) Suspend() bool                      { return false }
