package registry_test

import (
	"context"
	"encoding/json"
	"flag"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) {
	// Some tests limit the size of this process's files, which would also fail the log that "go test" keeps for its cache.
	flag.Parse()
	_ = flag.Set("test.testlogfile", "")
	goleak.VerifyTestMain(m)
}

var (
	background = context.Background()
	anyone     = registry.Origin{}
	folds      = map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// rig is a registry on a real store.
type rig struct {
	*registry.Registry
	t       tester
	dir     string
	opts    registry.Options
	store   journal.Options
	journal *journal.Journal
	reader  *reader.Reader
	hub     *sse.Hub
}

func newRig(t *testing.T, a agent.Agent, tweaks ...func(*rig)) *rig {
	return newRigIn(t, t.TempDir(), a, tweaks...)
}

func newRigIn(t tester, dir string, a agent.Agent, tweaks ...func(*rig)) *rig {
	r := &rig{t: t, dir: dir, store: journal.Options{Folds: folds}}
	r.opts.Agents = []registry.Agent{{Name: "main", Agent: a}}
	for _, tweak := range tweaks {
		tweak(r)
	}
	r.open()
	t.Cleanup(func() { r.stop(); r.verify() })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("unexpected error: %v", err)
	}
}

func (r *rig) open() { r.openJournal(); r.openRegistry() }

func (r *rig) openJournal() {
	r.t.Helper()
	var err error
	r.journal, err = journal.Open(r.dir, r.store)
	r.must(err)
	r.reader = reader.New(r.journal)
}

func (r *rig) openRegistry() {
	r.t.Helper()
	var err error
	r.hub = sse.NewHub(r.journal, sse.Options{})
	r.Registry, err = registry.Open(r.journal, r.hub, r.opts)
	r.must(err)
}

func (r *rig) stop() {
	r.must(r.Close(background))
	r.must(r.journal.Close())
}

func (r *rig) restart() { r.stop(); r.open() }

// crash takes the journal away first, so that nothing is stored about the stop.
func (r *rig) crash() { r.must(r.journal.Close()); r.restart() }

func text(s string) []event.Block { return []event.Block{event.Text(s)} }

func (r *rig) create(input string) uuid.UUID {
	r.t.Helper()
	var blocks []event.Block
	if input != "" {
		blocks = text(input)
	}
	receipt, err := r.Create(background, "", blocks, anyone)
	r.must(err)
	return receipt.SessionID
}

func (r *rig) submit(id uuid.UUID, input string) uuid.UUID {
	r.t.Helper()
	command, err := r.Submit(background, id, text(input), anyone)
	r.must(err)
	return command
}

func (r *rig) answer(id, gate uuid.UUID, action string) error {
	return r.Answer(background, id, gate, event.GateResponse{Action: action}, anyone)
}

func (r *rig) state(id uuid.UUID) *reader.State {
	r.t.Helper()
	_, state, err := r.reader.State(id)
	r.must(err)
	return state
}

// until waits for a commit after which done holds.
func (r *rig) until(id uuid.UUID, what string, done func() bool) {
	r.t.Helper()
	changed := make(chan struct{}, 1)
	defer r.journal.Watch(reader.Stream(id), func(journal.Stream) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for deadline := time.After(time.Minute); !done(); {
		select {
		case <-changed:
		case <-deadline:
			r.t.Fatalf("still waiting for %s after: %s", what, r.types(id))
		}
	}
}

func (r *rig) finished(id uuid.UUID) {
	r.t.Helper()
	r.until(id, "the session to finish", func() bool { return !r.state(id).Unfinished() })
}

func (r *rig) gate(id uuid.UUID) uuid.UUID {
	r.t.Helper()
	r.until(id, "a gate", func() bool { return len(r.state(id).Gates) > 0 })
	return r.state(id).Gates[0].ID
}

func (r *rig) records(id uuid.UUID) (records []journal.Record) {
	r.t.Helper()
	_, err := r.journal.Scan(reader.Stream(id), 0, func(record journal.Record) bool {
		record.Data = append([]byte(nil), record.Data...)
		records = append(records, record)
		return true
	})
	r.must(err)
	return records
}

// events returns the session's events of the given type, or all for "".
func (r *rig) events(id uuid.UUID, only event.Type) (events []event.Event) {
	r.t.Helper()
	for end := (reader.PageEnd{}); !end.Done; {
		var err error
		end, err = r.reader.Journal(id, end.Next, math.MaxInt, func(entry reader.Entry) {
			if only == "" || entry.Type == only {
				events = append(events, event.Event{})
				r.must(json.Unmarshal(entry.Event, &events[len(events)-1]))
			}
		})
		r.must(err)
	}
	return events
}

// types lists the session's events after its creation, with each event's reason.
func (r *rig) types(id uuid.UUID) string {
	var names []string
	for _, e := range r.events(id, "")[2:] {
		names = append(names, strings.TrimSuffix(string(e.Type)+":"+string(e.Reason), ":"))
	}
	return strings.Join(names, " ")
}

func (r *rig) wantEvents(id uuid.UUID, want ...string) {
	r.t.Helper()
	if got := r.types(id); got != strings.Join(want, " ") {
		r.t.Fatalf("events:\n got %s\nwant %s", got, strings.Join(want, " "))
	}
}

// said joins the text of the session's messages in one role.
func (r *rig) said(id uuid.UUID, role string) string {
	var texts []string
	for _, step := range r.events(id, event.StepDone) {
		for _, m := range step.Messages {
			if text := event.TextOf(m.Blocks); m.Role == role && text != "" {
				texts = append(texts, text)
			}
		}
	}
	return strings.Join(texts, "|")
}

func (r *rig) wantSaid(id uuid.UUID, role, want string) {
	r.t.Helper()
	if got := r.said(id, role); got != want {
		r.t.Fatalf("the %s said %.300q, want %.300q", role, got, want)
	}
}

const (
	begin     = "TurnStarted SessionActive"
	end       = "LoopIdle SessionIdle"
	permitted = "GateOpened PermissionRequested"
	restored  = "RestoreStarted RestoreDone"
)

// holding is the demo agent, except that "/hold" writes some text and waits to be stopped.
type holding struct {
	demo.Agent
	wrote chan struct{}
}

func newHolding() holding { return holding{wrote: make(chan struct{}, 1024)} }

func (h holding) Run(ctx context.Context, turn agent.Turn) error {
	if event.TextOf(turn.Input()) != "/hold" {
		return h.Agent.Run(ctx, turn)
	}
	turn.Text("half an answer")
	h.wrote <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

// forgetful is the demo agent with none of its optional abilities.
var forgetful = agent.Func(demo.Agent{}.Run)

func (r *rig) verify() { r.must(journal.Verify(r.dir, journal.Options{Folds: folds})) }
