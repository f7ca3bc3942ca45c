package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const rigSecret = "hush-0123456789"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is one session of a real registry, whose agent posts to a scripted route.
type rig struct {
	*testing.T
	opts   Options
	server *httptest.Server
	dir    string
	log    strings.Builder

	journal  *journal.Journal
	registry *registry.Registry
	session  uuid.UUID
	seen     int // events that await has passed

	gateTimeout time.Duration

	mu    sync.Mutex
	posts []rigPost
}

type rigPost struct {
	header http.Header
	body   string
}

var rigStore = journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}

// newRig has each route answer one request, in order, and the last all that follow.
func newRig(t *testing.T, opts Options, routes ...http.HandlerFunc) *rig {
	t.Parallel()
	r := &rig{T: t, opts: opts, dir: t.TempDir()}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		r.posts = append(r.posts, rigPost{req.Header, string(body)})
		route := routes[min(len(r.posts), len(routes))-1]
		r.mu.Unlock()
		route(w, req)
	}))
	t.Cleanup(r.server.Close)
	r.opts.Protocol, r.opts.URL = cmp.Or(opts.Protocol, AISDK), cmp.Or(opts.URL, r.server.URL)+"/chat?key="+rigSecret
	r.opts.Headers = map[string]string{"Authorization": "Bearer " + rigSecret, "Idempotency-Key": "lets net/http repeat a request", "Turnlog-Owner": "forged"}
	r.open()
	receipt, err := r.registry.Create(t.Context(), "", nil, registry.Origin{})
	r.must(err)
	r.session = receipt.SessionID
	t.Cleanup(func() {
		stored := r.stored()
		r.close()
		r.must(journal.Verify(r.dir, rigStore))
		if strings.Contains(stored+r.log.String(), rigSecret) {
			r.Error("the secret is in the journal or the log")
		}
	})
	return r
}

func (r *rig) open() {
	remote, err := New(r.opts)
	r.must(err)
	r.journal, err = journal.Open(r.dir, rigStore)
	r.must(err)
	r.registry, err = registry.Open(r.journal, sse.NewHub(r.journal, sse.Options{}), registry.Options{
		Agents: []registry.Agent{{Name: "remote", Agent: remote}}, GateTimeout: r.gateTimeout, Log: zerolog.New(zerolog.SyncWriter(&r.log)),
	})
	r.must(err)
}

func (r *rig) close() {
	r.must(r.registry.Close(context.Background()))
	r.must(r.journal.Close())
}

func (r *rig) restart() {
	r.close()
	r.open()
	r.must(r.registry.Restore(r.Context(), r.session))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) has(what, got string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			r.Errorf("%s = %.2000s, want it to contain %.100s", what, got, want)
		}
	}
}

// posted returns the last request, of which there must have been count.
func (r *rig) posted(count int) rigPost {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.posts) != count {
		r.Fatalf("the remote got %d requests, want %d", len(r.posts), count)
	}
	return r.posts[count-1]
}

func (r *rig) events(types ...event.Type) (events []event.Event) {
	_, err := reader.New(r.journal).Journal(r.session, 0, 10_000, func(entry reader.Entry) {
		if e := (event.Event{}); len(types) == 0 || slices.Contains(types, entry.Type) {
			r.must(json.Unmarshal(entry.Event, &e))
			events = append(events, e)
		}
	})
	r.must(err)
	return events
}

func (r *rig) stored(types ...event.Type) string {
	encoded, err := json.Marshal(r.events(types...))
	r.must(err)
	return string(encoded)
}

// await returns the next gate or turn's end, which must be of the given type.
func (r *rig) await(want event.Type) event.Event {
	r.Helper()
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if events := r.events(event.GateOpened, event.TurnDone, event.TurnFailed, event.TurnInterrupted); len(events) > r.seen {
			e := events[r.seen]
			if r.seen++; e.Type != want {
				r.Fatalf("got %s (%+v), want %s", e.Type, e.Err, want)
			}
			return e
		}
	}
	r.Fatal("timed out waiting for", want)
	return event.Event{}
}

func (r *rig) submit(text string, more ...event.Block) {
	r.Helper()
	_, err := r.registry.Submit(r.Context(), r.session, append([]event.Block{event.Text(text)}, more...), registry.Origin{})
	r.must(err)
}

func (r *rig) answer(gate event.Event, response event.GateResponse) {
	r.Helper()
	r.must(r.registry.Answer(r.Context(), r.session, gate.Gate.ID, response, registry.Origin{}))
}

// streams is a route that sends each of data as an event.
func streams(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, one := range data {
			fmt.Fprintf(w, "data: %s\n\n", one)
		}
		_ = http.NewResponseController(w).Flush()
	}
}

const (
	textStart = `{"type":"text-start","id":"t"}`
	textDelta = `{"type":"text-delta","id":"t","delta":"so far"}`
	finish    = `{"type":"finish"}`
)

var answers = streams(textStart, textDelta, `{"type":"text-end","id":"t"}`, finish, "[DONE]")

// begins is a route that sends some text, and then does something else.
func begins(then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		streams(textStart, textDelta)(w, req)
		then(w, req)
	}
}

func stalls(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
func hangsUp(http.ResponseWriter, *http.Request)      { panic(http.ErrAbortHandler) }
