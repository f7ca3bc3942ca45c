package chat

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxAttempts   = 5
	maxRetryAfter = time.Minute // a server that asks for longer fails the turn at once

	maxHeldBytes    = 128 << 20 // by all of an agent's requests; more wait their turn
	readingBytes    = 2 << 20   // what reading the journal takes, beside the text
	minCountedInput = 256       // a smaller count of input tokens may be a placeholder
)

// conversation is the part of a turn that asking the model needs.
type conversation interface {
	llm.Output
	Usage(event.Usage)
	Index() int
	Past() iter.Seq2[[]turns.Message, error]
}

// asker gets the answers of one turn.
type asker struct {
	*Agent
	turn     conversation
	offered  []llm.Tool
	log      zerolog.Logger
	plan     plan // the last that the server took
	attempts int  // at one request, while its failures may pass

	knowsWindow bool
}

func (a *Agent) newAsker(turn conversation, tools []toolSpec, p plan, log zerolog.Logger) *asker {
	q := &asker{Agent: a, turn: turn, log: log, plan: p, attempts: maxAttempts}
	for _, t := range tools {
		q.offered = append(q.offered, llm.Tool{Name: t.Name, Description: t.Description, Schema: llm.SoundSchema(t.Schema)})
	}
	return q
}

// attempt is a request and what came of it.
type attempt struct {
	outline
	llm.Answer
	err error
}

// wasTaken reports whether the server began to answer.
func (t attempt) wasTaken() bool { return t.err == nil || t.Shown }

// seemsCut reports whether the server counted fewer tokens than the request had words, and so dropped some.
func (t attempt) seemsCut() bool {
	counted := t.Usage.InputTokens + t.Usage.CacheReadTokens + t.Usage.CacheCreationTokens
	return counted >= minCountedInput && counted < t.words/10*9
}

// ask streams the model's answer into the turn. If the server refuses the request, it looks for one that it takes.
func (q *asker) ask(ctx context.Context) attempt {
	s := &search{asker: q, ctx: ctx, base: q.plan, sent: map[uint64]bool{}, named: map[llm.Mend]bool{}}
	got := s.run()
	if got.wasTaken() && !q.knowsWindow {
		q.knowsWindow = true
		q.noteWindow(q.model.OllamaWindow(ctx, &got.Answer))
	}
	return got
}

// noteWindow makes all sessions of this model keep to the window that the server has told, unless that is 0.
func (q *asker) noteWindow(window int) {
	if window > 0 && q.serverWindow().Swap(int64(window)) != int64(window) && window < q.opts.ContextTokens {
		q.log.Warn().Int("tokens", window).Msg("Ollama gives the model a small window, so less history is sent; raise OLLAMA_CONTEXT_LENGTH")
	}
}

// source makes a request. It is called for each attempt, so that no request is held while it waits.
type source func() (llm.Request, outline, error)

// errSentBefore is the outcome of a request that isNew turned down.
var errSentBefore = errors.New("the same request has been refused")

// send streams an answer into out. Until something is shown, it tries again after whatever may pass.
func (q *asker) send(ctx context.Context, build source, out llm.Output, attempts int, isNew func(sum uint64) bool) attempt {
	for n := 1; ; n++ {
		got := q.sendOnce(ctx, build, out, func(sum uint64) bool { return n > 1 || isNew(sum) })
		if meter, ok := q.turn.(turns.Meter); ok && got.Cost > 0 {
			meter.Charge(got.Cost)
		}
		q.turn.Usage(got.Usage)
		failure, ok := errors.AsType[*llm.Error](got.err)
		if !ok || got.Shown || !mayPass(failure) || n == attempts || failure.RetryAfter > maxRetryAfter {
			return got
		}
		pause := q.backoff << (n - 1)
		pause = max(pause+rand.N(pause/2), failure.RetryAfter)
		q.log.Warn().Err(explain(failure)).Dur("pause", pause).Msg("asking the model again")
		if err := sleep.For(ctx, pause); err != nil {
			return attempt{err: err}
		}
	}
}

func (q *asker) sendOnce(ctx context.Context, build source, out llm.Output, isNew func(sum uint64) bool) attempt {
	body, shape, release, err := q.encode(ctx, build)
	if err != nil {
		return attempt{err: err}
	}
	defer release()
	if !isNew(body.Sum) {
		return attempt{err: errSentBefore}
	}
	answer, err := q.model.Send(ctx, body, release, q.opts.StallTimeout, out)
	got := attempt{outline: shape, Answer: *answer, err: err}
	if err == nil && !got.Shown && len(got.Calls) == 0 && got.seemsCut() {
		got.err = &llm.Error{Kind: llm.WindowFull}
	}
	return got
}

// encode builds a request within the agent's memory. It takes the most that this may need,
// and then keeps what the body holds until release, which may be called twice.
func (q *asker) encode(ctx context.Context, build source) (body *llm.Body, shape outline, release func(), err error) {
	const copies = 4 // of the text: stored, converted, encoded and growing
	taken := int64(min(readingBytes+copies*q.budget()*bytesPerToken, maxHeldBytes))
	if err := q.memory.Acquire(ctx, taken); err != nil {
		return nil, shape, nil, err
	}
	req, shape, err := build()
	if err == nil {
		body, err = q.model.Encode(req)
	}
	if err != nil {
		q.memory.Release(taken)
		return nil, shape, nil, err
	}
	held := int64(min(body.Held, maxHeldBytes))
	if held <= taken {
		q.memory.Release(taken - held)
	} else { // for a large image, which is not loaded yet
		q.memory.Release(taken)
		err = q.memory.Acquire(ctx, held)
	}
	return body, shape, sync.OnceFunc(func() { q.memory.Release(held) }), err
}
