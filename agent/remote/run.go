package remote

import (
	"context"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
)

// maxPosts ends a turn whose gates answer themselves for ever, as they do when they time out.
const maxPosts = 100

var errWrapped = errors.New("a remote agent needs the session's own turn, and not a wrapper of it")

// Run posts the conversation, and again with the answers each time that the remote waits for some.
func (a *Agent) Run(ctx context.Context, turn agent.Turn) error {
	own, ok := turn.(turns.RemoteTurn)
	if !ok {
		return errWrapped
	}
	return run{a, own}.loop(ctx, nil)
}

// Resume goes on with a turn that was parked on its gates.
func (a *Agent) Resume(ctx context.Context, turn agent.Turn) error {
	own, ok := turn.(turns.RemoteTurn)
	if !ok {
		return errWrapped
	}
	r := run{a, own}
	answers, err := r.await(ctx)
	if err != nil {
		return err
	}
	return r.loop(ctx, answers)
}

// run is one turn's work.
type run struct {
	*Agent
	turn turns.RemoteTurn
}

func (r run) loop(ctx context.Context, answers []*piece.Gate) error {
	for posts := 1; ; posts++ {
		questions, err := r.post(ctx, answers)
		switch {
		case err != nil || len(questions) == 0:
			return err
		case posts == maxPosts:
			return tooManyPosts.because(nil)
		case repeats(questions, answers):
			return askedAgain.because(nil)
		}
		if err := r.turn.Open(questions); err != nil {
			return r.explain(err)
		}
		if answers, err = r.await(ctx); err != nil {
			return err
		}
	}
}

// repeats reports whether the remote asks, by the same id, about a call whose gate was just answered and
// which has not finished. To answer that once more could run the tool twice.
func repeats(questions []turns.Question, answers []*piece.Gate) bool {
	return slices.ContainsFunc(questions, func(q turns.Question) bool {
		return slices.ContainsFunc(answers, func(g *piece.Gate) bool { return g.Call.ID == q.CallID && g.ID == q.ID })
	})
}

// await returns the open step's gates once all are answered.
func (r run) await(ctx context.Context) ([]*piece.Gate, error) {
	answers, err := r.turn.Wait(ctx)
	if err != nil {
		return nil, err
	}
	for _, g := range answers {
		if slices.ContainsFunc(r.turn.Calls(), func(c agent.CallState) bool { return c.ID == g.Call.ID && !c.Finished }) {
			if err := r.dialect.Settle(r.turn, g); err != nil {
				return nil, r.explain(err)
			}
		}
	}
	return answers, nil
}

// markSent stores that a request is about to leave, and that the tools which it approves may then run.
func (r run) markSent(answers []*piece.Gate) error {
	for _, g := range answers {
		if !g.Answer.Approved() {
			continue
		}
		// The call may be settled, or started by an attempt that a restart cut off before Deliver.
		if err := r.turn.Start(g.Call.ID); err != nil && !errors.Is(err, agent.ErrUnknownCall) && !errors.Is(err, agent.ErrAlreadyStarted) {
			return err
		}
	}
	return r.turn.Deliver()
}
