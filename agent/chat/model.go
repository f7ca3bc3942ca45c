package chat

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sashabaranov/go-openai"
)

const (
	maxAttempts   = 5
	maxRetryAfter = time.Minute // a server that asks for longer fails the turn at once
	usageWait     = 5 * time.Second
)

// send streams the model's answer into the turn. Until the first chunk, it tries
// again after whatever may pass. The answer is never nil.
func (r *run) send(ctx context.Context, req request) (*answer, error) {
	for attempt := 1; ; attempt++ {
		x := &exchange{client: &http.Client{Transport: r.transport}, reasoningKey: r.memo.ReasoningKey}
		err := r.stream(ctx, x, req)
		r.turn.Usage(x.answer.usage)
		if err == nil || ctx.Err() != nil {
			return &x.answer, ctx.Err()
		}
		err = x.explain(err)
		if x.answer.chunks > 0 || !mayPass(err) || attempt == maxAttempts || x.retryAfter > maxRetryAfter {
			return &x.answer, err
		}
		pause := r.backoff << (attempt - 1)
		pause = max(pause+rand.N(pause/2), x.retryAfter)
		r.opts.Log.Warn().Err(err).Stringer("session_id", r.turn.SessionID()).Dur("pause", pause).Msg("asking the model again")
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return &x.answer, ctx.Err()
		}
	}
}

// stream makes one attempt.
func (r *run) stream(ctx context.Context, x *exchange, req request) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(r.opts.StallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()

	config := openai.DefaultConfig(r.opts.Key)
	config.BaseURL, config.HTTPClient = r.opts.URL, x
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{
		Model: r.opts.Model, Messages: req.messages, Tools: req.tools, StreamOptions: &openai.StreamOptions{IncludeUsage: true},
	})
	if err == nil {
		defer stream.Close()
		err = r.read(stream, &x.answer, stall)
	}
	if x.answer.finish != "" && !isExplained(err) {
		return finishFailure(x.answer.finish) // Nothing but the usage can be missing.
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// read returns what ended the stream, which is io.EOF at best.
func (r *run) read(stream *openai.ChatCompletionStream, a *answer, stall *time.Timer) error {
	for {
		data, err := stream.RecvRaw()
		if err != nil {
			return err
		}
		progress, err := a.add(data, r.turn)
		switch {
		case err != nil:
			return err
		case progress && a.finish != "":
			stall.Reset(min(usageWait, r.opts.StallTimeout))
		case progress:
			stall.Reset(r.opts.StallTimeout)
		}
	}
}
