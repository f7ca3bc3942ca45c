package chat

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/turnlog/turnlog/agent"
)

const (
	maxAttempts    = 5
	maxRetryAfter  = time.Minute // a server that asks for longer fails the turn at once
	usageWait      = 5 * time.Second
	maxStreamBytes = 128 << 20
	maxErrorBytes  = 64 << 10

	usualReasoningKey = "reasoning_content"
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
	config.BaseURL, config.HTTPClient, config.EmptyMessagesLimit = r.opts.URL, x, math.MaxUint
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{
		Model: r.opts.Model, Messages: req.messages, Tools: req.tools, StreamOptions: &openai.StreamOptions{IncludeUsage: true},
	})
	if err == nil {
		defer stream.Close()
		err = r.read(stream, &x.answer, stall)
	}
	if _, refused := errors.AsType[*openai.APIError](err); x.answer.finish != "" && !refused && !isExplained(err) {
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

// exchange is one request to the model. It stands between go-openai and the network
// for what that library lacks: size limits, Retry-After, and the other name of reasoning.
type exchange struct {
	client       *http.Client
	reasoningKey string

	sent       bool
	status     int
	isStream   bool
	retryAfter time.Duration
	answer     answer
}

func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	x.sent = true
	if x.reasoningKey != "" && x.reasoningKey != usualReasoningKey {
		if err := renameKey(req, usualReasoningKey, x.reasoningKey); err != nil {
			return nil, err
		}
	}
	resp, err := x.client.Do(req)
	if err != nil {
		return nil, err
	}
	x.status, x.retryAfter = resp.StatusCode, retryAfter(resp.Header.Get("Retry-After"))
	x.isStream = strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	limit := int64(maxStreamBytes)
	if x.status >= http.StatusBadRequest {
		limit = maxErrorBytes
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, limit)
	return resp, nil
}

// renameKey renames a key with a string value in a JSON body. Text cannot match, as its quotes are escaped.
func renameKey(req *http.Request, from, to string) error {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	body = bytes.ReplaceAll(body, []byte(`,"`+from+`":"`), []byte(`,"`+to+`":"`))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.ContentLength = int64(len(body))
	req.Body, err = req.GetBody()
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return time.Until(when)
	}
	return 0
}

// explain turns what ended the exchange into a [refusal] or an [agent.Failure].
func (x *exchange) explain(err error) error {
	if isExplained(err) {
		return err
	}
	if _, inStream := errors.AsType[*openai.APIError](err); inStream || x.status >= http.StatusBadRequest {
		return &refusal{status: x.status, words: err.Error()}
	}
	switch {
	case !x.sent:
		return &agent.Failure{Message: "This model cannot take the request through the Chat Completions API.", Cause: err}
	case x.answer.chunks > 0:
		return &agent.Failure{Message: "The model's answer was cut off.", Cause: err}
	case x.status != 0 && !x.isStream:
		return &agent.Failure{Message: "The model server did not answer with a stream. Check its URL, which usually ends in /v1."}
	}
	return &agent.Failure{Message: "The model server could not be reached.", Cause: connectionError{withoutURL(err)}}
}
