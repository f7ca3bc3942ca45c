package chat

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/turnlog/turnlog/registry"
)

func TestRequestsShareBoundedMemory(t *testing.T) {
	const memory, imageBytes = 4 << 20, 600_000 // room to build one request while two wait for the server
	var waiting atomic.Int32
	p := newProvider(t, always(saysOK[ChatCompletions]))
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if n := waiting.Add(1); n > 3 {
			t.Errorf("%d requests are held at once", n)
		}
		time.Sleep(200 * time.Millisecond)
		waiting.Add(-1)
		p.ServeHTTP(w, req)
	}))
	t.Cleanup(slow.Close)
	r := newRig(t, nil, Options{URL: slow.URL})
	r.agent.memory = semaphore.NewWeighted(memory)

	var sessions []uuid.UUID
	for n := range 8 {
		receipt, err := r.registry.Create(t.Context(), "", nil, registry.Origin{})
		r.must(err)
		r.session, sessions = receipt.SessionID, append(sessions, receipt.SessionID)
		block, _ := photo(n, imageBytes)
		r.submit("look", block)
	}
	for _, session := range sessions {
		r.session, r.seen = session, 0
		equal(t, "answer", r.done(), "ok")
	}
	p.become(always(bare400))
	r.fail("and a search")
	equal(t, "all is given back", r.agent.memory.TryAcquire(memory), true)
}

func TestAServerThatAnswersBeforeItHasReadTheRequest(t *testing.T) {
	eager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			t.Error(err)
		}
		_, _ = io.WriteString(w, wholeAnswer)
	}))
	t.Cleanup(eager.Close)
	r := newRig(t, nil, Options{URL: eager.URL})
	for n := range 6 {
		block, _ := photo(n, 700_000)
		equal(t, "answer", r.say("look", block), "ok")
	}
}
