package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	tokenPause = time.Second / 50
	// tokenMark begins a token, whose text is the time at which it was written and a space.
	tokenMark = '~'
)

// spelling is a stream of tokens in one protocol.
type spelling struct{ start, beforeToken, afterToken, end string }

var uiMessages = spelling{
	start:       frames(`{"type":"start"}`, `{"type":"start-step"}`, `{"type":"text-start","id":"0"}`),
	beforeToken: `data: {"type":"text-delta","id":"0","delta":"`,
	afterToken:  "\"}\n\n",
	end:         frames(`{"type":"text-end","id":"0"}`, `{"type":"finish-step"}`, `{"type":"finish","finishReason":"stop"}`, "[DONE]"),
}

// chunkStart has the fields that OpenAI repeats with each token.
const chunkStart = `{"id":"chatcmpl-Bq3vX0aZk9TnR7wLmYc2HdE5uJf8s","object":"chat.completion.chunk","created":1790000000,` +
	`"model":"gpt-4.1-2025-04-14","service_tier":"default","system_fingerprint":"fp_51e1070cf2","choices":[{"index":0,"delta":`

var completions = spelling{
	start:       frames(chunkStart + `{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}],"usage":null}`),
	beforeToken: "data: " + chunkStart + `{"content":"`,
	afterToken:  `"},"logprobs":null,"finish_reason":null}],"usage":null,"obfuscation":"k3Jd9"}` + "\n\n",
	end:         frames(chunkStart+`{},"logprobs":null,"finish_reason":"stop"}],"usage":null}`, "[DONE]"),
}

func frames(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// source is a remote agent and a model that write tokens at an even pace. It shares a clock with their readers.
type source struct {
	route, modelURL string
	epoch           time.Time
	tokens          atomic.Int64 // in each answer
}

func (b *bench) startSource() *source {
	s, mux := &source{epoch: time.Now()}, http.NewServeMux()
	mux.Handle("POST /api/chat", s.speak(uiMessages))
	mux.Handle("POST /v1/chat/completions", s.speak(completions))
	server := httptest.NewServer(mux)
	b.later(server.Close)
	s.route, s.modelURL = server.URL+"/api/chat", server.URL+"/v1"
	return s
}

func (s *source) speak(in spelling) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = discard(r.Body) // A reader that misses tokens reports any failure here.
		w.Header().Set("Content-Type", "text/event-stream")
		control, frame, start := http.NewResponseController(w), []byte(in.start), time.Now()
		for i := range s.tokens.Load() {
			time.Sleep(time.Until(start.Add(time.Duration(i) * tokenPause)))
			frame = strconv.AppendInt(append(append(frame, in.beforeToken...), tokenMark), time.Since(s.epoch).Microseconds(), 10)
			frame = append(append(frame, ' '), in.afterToken...)
			if _, err := w.Write(frame); err != nil || control.Flush() != nil {
				return
			}
			frame = frame[:0]
		}
		_, _ = io.WriteString(w, in.end)
	}
}

// streamed has the times up to when a client read a token.
type streamed struct {
	firsts   load.Result // of each answer, from its request
	delays   load.Result // from when it was written
	lateness load.Result // from when it was due, so that a source which falls behind counts too
}

// stream reads answers of a length through a relay. They begin one after another, within a tenth of that length.
func (s *source) stream(via *tokenRelay, answers int, length time.Duration) (streamed, error) {
	tokens := max(int(length/tokenPause), 1)
	s.tokens.Store(int64(tokens))
	delays, lateness := make([]time.Duration, answers*tokens), make([]time.Duration, answers*tokens)
	firsts := make([]time.Duration, answers)
	err := load.InParallel(answers, answers, func(i int) error {
		time.Sleep(length / 10 * time.Duration(i) / time.Duration(answers))
		asked := time.Since(s.epoch)
		body, err := open(via.server, http.MethodPost, via.path, chatBody(""))
		if err != nil {
			return err
		}
		defer body.Close()
		written, err := s.read(body, delays[i*tokens:][:tokens], lateness[i*tokens:][:tokens])
		firsts[i] = written + delays[i*tokens] - asked
		return err
	})
	return streamed{load.Result{Latencies: firsts}, load.Result{Latencies: delays}, load.Result{Latencies: lateness}}, err
}

// read times an answer's tokens, which must all come once and in order. It returns when the first was written.
func (s *source) read(body io.Reader, delays, lateness []time.Duration) (first time.Duration, err error) {
	var last time.Duration
	count, lines := 0, bufio.NewScanner(body)
	for lines.Scan() {
		for _, rest, found := bytes.Cut(lines.Bytes(), []byte{tokenMark}); found; _, rest, found = bytes.Cut(rest, []byte{tokenMark}) {
			micros, err := strconv.Atoi(string(rest[:max(slices.Index(rest, ' '), 0)]))
			written, now := time.Duration(micros)*time.Microsecond, time.Since(s.epoch)
			if err != nil || written < last || count == len(delays) {
				return 0, fmt.Errorf("token %d is not the one that was written: %s", count, lines.Bytes())
			}
			if last = written; count == 0 {
				first = written
			}
			delays[count], lateness[count] = now-written, now-first-time.Duration(count)*tokenPause
			count++
		}
	}
	if count < len(delays) && lines.Err() == nil {
		return 0, fmt.Errorf("an answer had %d of its %d tokens", count, len(delays))
	}
	return first, lines.Err()
}
