package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const patience = time.Minute

// rig is the scripted program behind the real registry and store.
type rig struct {
	t        *testing.T
	opts     acp.Options
	data     string
	logFile  string
	journal  *journal.Journal
	reader   *reader.Reader
	agent    *acp.Agent
	registry *registry.Registry
	budget   *registry.Budget
	wrap     func(agent.Turn) agent.Turn // if set, what the agent gets for a turn

	gateTimeout time.Duration
	rules       *registry.Rules
}

var storeOptions = journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}

func newRig(t *testing.T, opts acp.Options) *rig {
	self, err := os.Executable()
	must(t, err)
	r := &rig{t: t, data: t.TempDir(), logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(r.logFile)
	must(t, err)
	opts.Command, opts.Dir, opts.Log = []string{self, programFlag}, t.TempDir(), zerolog.New(log)
	r.opts = opts
	r.open()
	t.Cleanup(func() {
		r.close()
		must(t, log.Close())
		must(t, journal.Verify(r.data, storeOptions))
	})
	return r
}

func (r *rig) open() {
	var err error
	r.journal, err = journal.Open(r.data, storeOptions)
	must(r.t, err)
	r.agent, err = acp.New(r.opts)
	must(r.t, err)
	var hosted agent.Agent = r.agent
	if r.wrap != nil {
		hosted = agent.Func(func(ctx context.Context, turn agent.Turn) error { return r.agent.Run(ctx, r.wrap(turn)) })
	}
	r.reader = reader.New(r.journal)
	r.registry, err = registry.Open(r.journal, sse.NewHub(r.journal, sse.Options{}), registry.Options{
		Agents: []registry.Agent{{Name: "scripted", Kind: "acp", Agent: hosted, Rules: r.rules, Budget: r.budget}}, AutoRestore: true, GateTimeout: r.gateTimeout, Log: r.opts.Log,
	})
	must(r.t, err)
}

func (r *rig) close() {
	must(r.t, r.registry.Close(context.Background()))
	must(r.t, r.agent.Close())
	must(r.t, r.journal.Close())
}

func (r *rig) restart() {
	r.close()
	r.open()
}

// behave sets how the program will start from now on.
func (r *rig) behave(b behaviour) { r.write(behaviourFile, encode(b)) }

func (r *rig) write(name, text string) {
	must(r.t, os.WriteFile(filepath.Join(r.opts.Dir, name), []byte(text), 0o600))
}

// marked waits for the process id that a script's "mark" or "start-tool" writes.
func (r *rig) marked(name string) (pid int) {
	r.t.Helper()
	eventually(r.t, "the mark "+name, func() bool {
		data, _ := os.ReadFile(filepath.Join(r.opts.Dir, name))
		pid, _ = strconv.Atoi(string(data))
		return pid != 0
	})
	return pid
}

func isRunning(pid int) bool { return syscall.Kill(pid, 0) == nil }

// session follows one session's journal.
type session struct {
	*rig
	id   uuid.UUID
	next uint64
	seen []event.Event // since the last turn's end
}

func (r *rig) newSession() *session {
	receipt, err := r.registry.Create(r.t.Context(), "", nil, registry.Origin{})
	must(r.t, err)
	return &session{rig: r, id: receipt.SessionID, next: 1}
}

func newSession(t *testing.T, opts acp.Options) *session {
	t.Parallel()
	return newRig(t, opts).newSession()
}

func (s *session) send(script ...string) { s.sendBlocks(event.Text(strings.Join(script, "\n"))) }

func (s *session) sendBlocks(blocks ...event.Block) {
	_, err := s.registry.Submit(s.t.Context(), s.id, blocks, registry.Origin{})
	must(s.t, err)
}

// await reads on to the next event of one of the types.
func (s *session) await(types ...event.Type) (e event.Event) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(types), func() bool {
		for !slices.Contains(types, e.Type) {
			var data []byte
			end, err := s.reader.Journal(s.id, s.next, 1, func(entry reader.Entry) { data = slices.Clone(entry.Event) })
			if must(s.t, err); data == nil {
				return false
			}
			e, s.next = event.Event{}, end.Next
			must(s.t, json.Unmarshal(data, &e))
			s.seen = append(s.seen, e)
		}
		return true
	})
	return e
}

// gate waits for the next gate, and returns it with what it asks.
func (s *session) gate() (uuid.UUID, event.ToolRequest) {
	s.t.Helper()
	opened := s.await(event.GateOpened, event.TurnDone, event.TurnFailed)
	equal(s.t, opened.Type, event.GateOpened)
	return opened.Gate.ID, *s.await(event.PermissionRequested).Request
}

func (s *session) answer(gate uuid.UUID, action string) {
	s.t.Helper()
	must(s.t, s.registry.Answer(s.t.Context(), s.id, gate, event.GateResponse{Action: action}, registry.Origin{}))
}

func (s *session) interrupt() {
	_, err := s.registry.Interrupt(s.t.Context(), s.id, false)
	must(s.t, err)
}

// ended is a turn's events, of which the last is its end.
type ended []event.Event

func (s *session) end(want event.Type) ended {
	s.t.Helper()
	if e := s.await(event.TurnDone, event.TurnFailed, event.TurnInterrupted); e.Type != want {
		s.t.Fatalf("the turn ended with %s %+v, want %s", e.Type, e.Err, want)
	}
	turn := s.seen
	s.seen = nil
	return turn
}

// run has a script end well.
func (s *session) run(script ...string) ended {
	s.t.Helper()
	s.send(script...)
	return s.end(event.TurnDone)
}

// fails has a script fail, and returns the sentence.
func (s *session) fails(script ...string) string {
	s.t.Helper()
	s.send(script...)
	return s.end(event.TurnFailed).last().Err.Message
}

func (e ended) last() event.Event { return e[len(e)-1] }

func (e ended) count(kind event.Type) (n int) {
	for _, each := range e {
		if each.Type == kind {
			n++
		}
	}
	return n
}

func (e ended) text() (text string) {
	for _, each := range e {
		if each.Type == event.StepDone {
			text += event.TextOf(each.Messages[0].Blocks)
		}
	}
	return text
}

// steps spells each step on a line.
func (e ended) steps() (steps []string) {
	for _, each := range e {
		var parts []string
		for _, m := range each.Messages {
			for _, b := range m.Blocks {
				switch {
				case m.IsError:
					parts = append(parts, "error: "+b.Text)
				case m.Role == event.RoleTool:
					parts = append(parts, "result: "+b.Text)
				case b.Type == event.ToolUseBlock:
					parts = append(parts, b.Name+string(b.Input))
				case b.Type == event.ThinkingBlock:
					parts = append(parts, "thinking: "+b.Thinking)
				default:
					parts = append(parts, b.Text)
				}
			}
		}
		if parts != nil {
			steps = append(steps, strings.Join(parts, " | "))
		}
	}
	return steps
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %#v\nwant %#v", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("%q lacks %q", got, want)
	}
}
