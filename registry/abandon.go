package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

const mayHaveRun = "The server lost its last seconds, in which this may have been approved and run. Its outcome is unknown."

// Abandoned counts what [Abandon] has closed.
type Abandoned struct{ Turns, Gates, Inputs int }

// Abandon is for a store that may lack its last commits, and that no registry has open. Whatever waits in it may
// have run already, so it ends every open turn as a crash does, parked ones too, and cancels all waiting input.
// Unfinished tool calls get the result that their outcome is unknown.
func Abandon(ctx context.Context, j *journal.Journal) (Abandoned, error) {
	heads, err := j.Unfinished(event.SessionStream)
	if err != nil {
		return Abandoned{}, err
	}
	r := &Registry{journal: j, reader: reader.New(j), hub: sse.NewHub(j, sse.Options{}), sessions: map[uuid.UUID]*session{}}
	defer r.hub.Close()
	var counts Abandoned
	var abandoning errgroup.Group
	abandoning.SetLimit(recoveryWidth)
	for _, head := range heads {
		state, err := reader.StateOf(head)
		if err != nil {
			return Abandoned{}, errors.Join(err, abandoning.Wait())
		}
		counts.Turns += int(min(state.OpenTurn, 1))
		counts.Gates += len(state.Gates)
		counts.Inputs += len(state.Queue)
		abandoning.Go(func() error {
			err := r.with(ctx, head.Stream.ID, func(s *session) error {
				s.tip, s.state = head.Tip, state
				return s.abandon(ctx)
			})
			if err != nil {
				return fmt.Errorf("closing what waits in session %s: %w", head.Stream.ID, err)
			}
			return nil
		})
	}
	return counts, abandoning.Wait()
}

func (s *session) abandon(ctx context.Context) (err error) {
	if s.state.OpenTurn != 0 {
		if s.turn, err = s.readTurn(); err != nil {
			return err
		}
		defer s.turn.detach()
	}
	b := s.batch()
	if err := s.cancelInputs(b, s.state.Queue, event.ReasonQueueCleared); err != nil {
		return err
	}
	t := s.turn
	if t == nil {
		return s.commit(ctx, b)
	}
	t.calls.redraw()
	for _, c := range t.output.step.unfinished() {
		t.calls.finish(c, agent.OutcomeUnknown)
	}
	// Some protocols tell a gate that was never approved as a denial, with no result. Its reason must then say as much.
	defer t.gates.resolveAll(b, event.Event{Reason: event.ReasonRestoreUnavailable, Detail: mayHaveRun})()
	t.stopped = event.ReasonCrash
	return t.end(b, nil)
}
