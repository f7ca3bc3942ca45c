// Package fakemodel is a scripted model server for tests. It is strict: a
// conversation that some real server would refuse gets a 400 (see [Request.Check]).
//
// A [Script] sees a [Request] and returns a [Reply], whichever API carried them.
// Both are plain JSON, so that a test outside this folder can run the program in
// ./cmd, answer in its place with [Forward], and read GET /requests.
package fakemodel

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Script decides what the model answers. It is called concurrently.
type Script func(ctx context.Context, req Request) Reply

// Reply is one answer of the model.
type Reply struct {
	Reasoning string `json:"reasoning,omitzero"`
	Text      string `json:"text,omitzero"` // streamed word by word
	Calls     []Call `json:"calls,omitzero"`
	PauseMS   int    `json:"pause_ms,omitzero"` // after each word
	End       Ending `json:"end,omitzero"`
	Quirks    Quirks `json:"quirks,omitzero"`

	// With a Status, the reply is that HTTP error, and Text is its message.
	Status     int    `json:"status,omitzero"`
	RetryAfter string `json:"retry_after,omitzero"`
}

// Ending is how a stream goes wrong once its content is sent. Empty means that it ends well.
type Ending string

// The bad endings.
const (
	Cut    Ending = "cut"    // the body ends with no finish reason
	Reset  Ending = "reset"  // the connection drops
	Stall  Ending = "stall"  // keep-alive comments until the client leaves
	Error  Ending = "error"  // an error object in the stream
	Length Ending = "length" // the output limit was reached
)

// The usage that every finished reply reports.
const (
	InputTokens  = 11
	OutputTokens = 7
)

// Model is the server. Its base URL for OpenAI clients ends in /v1.
type Model struct {
	script Script
	mux    *http.ServeMux

	mu        sync.Mutex
	requests  []Request
	lastCall  int
	reasoning map[string]string // by the id of the first call that came with it
}

// New returns a model that follows script.
func New(script Script) *Model {
	m := &Model{script: script, mux: http.NewServeMux(), reasoning: map[string]string{}}
	m.mux.HandleFunc("POST /v1/chat/completions", m.handle(parseChat, writeChat))
	m.mux.HandleFunc("POST /v1/responses", m.handle(parseResponses, writeResponses))
	m.mux.HandleFunc("POST /v1/messages", m.handle(parseMessages, writeMessages))
	m.mux.HandleFunc("POST /v1beta/models/{action}", m.handle(parseGemini, writeGemini))
	m.mux.HandleFunc("GET /requests", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(m.Requests())
	})
	return m
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.mux.ServeHTTP(w, r) }

// Requests returns what the model has been asked, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// handle serves one API, given how it spells requests and replies.
func (m *Model) handle(parse func(body []byte) (Request, error), write func(*stream, Reply)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		req, err := parse(body)
		if json.Valid(body) {
			req.Body = body
		}
		if model, _, ok := strings.Cut(r.PathValue("action"), ":"); ok { // where Gemini's API names it
			req.Model = model
		}
		req.Key = cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if err := m.record(req, err); err != nil {
			writeError(w, Reply{Status: http.StatusBadRequest, Text: err.Error()})
			return
		}
		reply := m.script(r.Context(), req)
		if reply.Status != 0 {
			writeError(w, reply)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		write(&stream{w: w, ctx: r.Context()}, m.nameCalls(reply))
	}
}

// record keeps req, and returns why it is refused.
func (m *Model) record(req Request, parseErr error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := cmp.Or(parseErr, req.Check(), req.checkReasoning(m.reasoning))
	if err != nil {
		req.Refused = err.Error()
	}
	m.requests = append(m.requests, req)
	return err
}

// nameCalls gives each call that has no id a new one, and notes the reasoning that must come back.
func (m *Model) nameCalls(reply Reply) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		if call := &reply.Calls[i]; call.ID == "" {
			m.lastCall++
			call.ID = "call_" + strconv.Itoa(m.lastCall)
			if i == 0 {
				m.reasoning[call.ID] = reply.Reasoning
			}
		}
	}
	return reply
}

func writeError(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	w.WriteHeader(reply.Status)
	_ = json.NewEncoder(w).Encode(errorObject(cmp.Or(reply.Text, "scripted failure")))
}

// object is a JSON object on its way out.
type object = map[string]any

func errorObject(message string) object {
	return object{"error": object{"message": message, "type": "fake_error"}}
}

// stream writes server-sent events, each at once.
type stream struct {
	w   http.ResponseWriter
	ctx context.Context
}

func (s *stream) raw(frame string) {
	_, _ = io.WriteString(s.w, frame)
	_ = http.NewResponseController(s.w).Flush()
}

func (s *stream) data(v object) {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	s.raw("data: " + string(data) + "\n\n")
}

// pause waits, and reports whether the client is still there.
func (s *stream) pause(ms int) bool {
	select {
	case <-time.After(time.Duration(ms) * time.Millisecond):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// words sends text word by word.
func (s *stream) words(text string, pauseMS int, send func(word string)) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			send(word)
			if !s.pause(pauseMS) {
				return
			}
		}
	}
}

// breaks plays an ending that leaves the stream unfinished, and reports whether end is one.
func (s *stream) breaks(end Ending) bool {
	switch end {
	case Cut:
	case Reset:
		panic(http.ErrAbortHandler)
	case Stall:
		for s.pause(10) {
			s.raw(keepAlive)
		}
	case Error:
		s.data(errorObject("scripted failure"))
	default:
		return false
	}
	return true
}

const keepAlive = ": keep-alive\n\n"
