package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const testKey = "sk-test-0123456789"

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, stdioFlag) {
		serveStdio()
	}
	goleak.VerifyTestMain(m)
}

// rig is one session of a real registry, whose agent talks to the fake model.
type rig struct {
	*testing.T
	opts  Options
	model *fakemodel.Model
	dir   string
	log   strings.Builder

	agent    *Agent
	journal  *journal.Journal
	registry *registry.Registry
	session  uuid.UUID
	seen     int // events that await has passed

	gateTimeout time.Duration
	rules       *registry.Rules
}

var storeOptions = journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}

func newRig(t *testing.T, script fakemodel.Script, opts Options) *rig {
	t.Parallel()
	return newSerialRig(t, script, opts)
}

func newSerialRig(t *testing.T, script fakemodel.Script, opts Options) *rig {
	r := &rig{T: t, opts: opts, model: fakemodel.New(script), dir: t.TempDir()}
	server := httptest.NewServer(r.model)
	t.Cleanup(server.Close)
	if opts.URL == "" {
		r.opts.URL = server.URL + "/v1"
	}
	r.opts.Model, r.opts.Key, r.opts.Log = "m", testKey, zerolog.New(zerolog.SyncWriter(&r.log))
	r.open(nil)
	receipt, err := r.registry.Create(t.Context(), "", nil, registry.Origin{})
	r.must(err)
	r.session = receipt.SessionID
	t.Cleanup(r.check)
	return r
}

// open starts the server's parts, with stand-in in the chat agent's place if it is not nil.
func (r *rig) open(standIn agent.Agent) {
	var err error
	r.agent, err = New(r.opts)
	r.must(err)
	r.agent.backoff = time.Millisecond
	if standIn == nil {
		standIn = r.agent
	}
	r.journal, err = journal.Open(r.dir, storeOptions)
	r.must(err)
	r.registry, err = registry.Open(r.journal, sse.NewHub(r.journal, sse.Options{}), registry.Options{
		Agents: []registry.Agent{{Name: "chat", Agent: standIn, Rules: r.rules}}, GateTimeout: r.gateTimeout, Log: r.opts.Log,
	})
	r.must(err)
}

func (r *rig) close() {
	r.must(r.registry.Close(context.Background()))
	r.must(r.agent.Close())
	r.must(r.journal.Close())
}

func (r *rig) restart() { r.restartAs(nil) }

func (r *rig) restartAs(standIn agent.Agent) {
	r.close()
	r.open(standIn)
	r.must(r.registry.Restore(r.Context(), r.session))
}

// check holds for every test: all histories were valid, the store is sound, and the key is nowhere.
func (r *rig) check() {
	stored, err := json.Marshal(r.events())
	r.must(err)
	r.close()
	r.must(journal.Verify(r.dir, storeOptions))
	for i, req := range r.model.Requests() {
		if req.Refused != "" {
			r.Errorf("the model refused request %d: %s", i, req.Refused)
		}
	}
	if strings.Contains(string(stored)+r.log.String(), testKey) {
		r.Error("the key is in the journal or the log")
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s = %.300q, want it to contain %q", what, got, want)
	}
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("timed out waiting for", what)
		}
	}
}

func (r *rig) events(types ...event.Type) (events []event.Event) {
	_, err := reader.New(r.journal).Journal(r.session, 0, 10_000, func(entry reader.Entry) {
		e := event.Event{Type: entry.Type}
		if len(types) == 0 || slices.Contains(types, e.Type) {
			r.must(json.Unmarshal(entry.Event, &e))
			events = append(events, e)
		}
	})
	r.must(err)
	return events
}

// await returns the next gate or turn's end, which must be of the given type.
func (r *rig) await(want event.Type) event.Event {
	r.Helper()
	var events []event.Event
	r.eventually(string(want), func() bool {
		events = r.events(event.GateOpened, event.TurnDone, event.TurnFailed, event.TurnInterrupted)
		return len(events) > r.seen
	})
	e := events[r.seen]
	if r.seen++; e.Type != want {
		r.Fatalf("got %s (%+v), want %s", e.Type, e.Err, want)
	}
	return e
}

func (r *rig) submit(text string, more ...event.Block) {
	r.Helper()
	_, err := r.registry.Submit(r.Context(), r.session, append([]event.Block{event.Text(text)}, more...), registry.Origin{})
	r.must(err)
}

// done waits for the turn to end well, and returns its last text.
func (r *rig) done() string {
	r.Helper()
	return event.TextOf(r.await(event.TurnDone).Message.Blocks)
}

func (r *rig) say(text string, more ...event.Block) string {
	r.Helper()
	r.submit(text, more...)
	return r.done()
}

// fail runs a turn that must fail, and returns why.
func (r *rig) fail(text string) *event.Failure {
	r.Helper()
	r.submit(text)
	return r.await(event.TurnFailed).Err
}

func (r *rig) answer(gate event.Event, action string) {
	r.Helper()
	r.must(r.registry.Answer(r.Context(), r.session, gate.Gate.ID, event.GateResponse{Action: action}, registry.Origin{}))
}

func (r *rig) interrupt() {
	r.Helper()
	_, err := r.registry.Interrupt(r.Context(), r.session, false)
	r.must(err)
	r.await(event.TurnInterrupted)
}

// sent is the model's latest request.
func (r *rig) sent() fakemodel.Request {
	requests := r.model.Requests()
	return requests[len(requests)-1]
}

// transcript is sent in short.
func (r *rig) transcript() string {
	var lines []string
	for _, m := range r.sent().Messages {
		line := m.Role + ": " + m.Text
		for _, call := range m.Calls {
			line += call.Name + call.Arguments
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// reply is the input that makes [fakemodel.Obey] send r.
func reply(r fakemodel.Reply) string {
	encoded, _ := json.Marshal(r)
	return "/reply " + string(encoded)
}
