//go:build e2e

package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/console"
	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const coderWarning = "It may run <b>tools</b> unasked."

// coder has what a coding agent brings to a display: a warning, a slow start, kept data and, after "build", a follow-up.
type coder struct{ starting atomic.Bool }

func (*coder) Warning() string { return coderWarning }
func (*coder) Delivers()       {}

func (c *coder) Run(ctx context.Context, t agent.Turn) error {
	turn, input := turns.Of(t), event.TextOf(t.Input())
	if c.starting.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	if err := errors.Join(turn.Deliver(), turn.Keep([]byte(`"`+transcripttest.KeptMark+`"`))); err != nil {
		return err
	}
	if turn.Text("started " + input); input != "build" {
		return nil
	}
	return turn.FollowUp(func(_ context.Context, later agent.Turn) error {
		later.Text("the build passed")
		return nil
	})
}

// coderServer is a server in this process, with a coder as its default agent.
type coderServer struct {
	*httptest.Server
	t       *testing.T
	data    string
	coder   coder
	handler atomic.Pointer[httpapi.Handler]
	stop    func()
}

func startCoderServer(t *testing.T) *coderServer {
	s := &coderServer{t: t, data: t.TempDir()}
	s.open()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler.Load().ServeHTTP(w, r) }))
	t.Cleanup(func() {
		s.stop()
		s.Close()
	})
	return s
}

func (s *coderServer) open() {
	j, err := journal.Open(s.data, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	harness.Must(s.t, err)
	hub := sse.NewHub(j, sse.Options{})
	agents := []registry.Agent{{Name: "coder", Kind: "acp", Agent: &s.coder}, {Name: "demo", Kind: "demo", Agent: demo.Agent{}}}
	sessions, err := registry.Open(j, hub, registry.Options{Agents: agents})
	harness.Must(s.t, err)
	handler, err := httpapi.NewHandler(httpapi.Backend{Registry: sessions, Reader: reader.New(j)}, httpapi.Options{Journal: j, Hub: hub, Console: console.Handler()})
	harness.Must(s.t, err)
	s.handler.Store(handler)
	s.stop = func() {
		harness.Must(s.t, sessions.Close(context.Background()))
		hub.Close()
		harness.Must(s.t, j.Close())
	}
}

// run returns the standard output of a subcommand that must succeed, with words on standard error.
func (s *coderServer) run(words, stdin string, args ...string) string {
	s.t.Helper()
	binary, err := harness.Binary()
	harness.Must(s.t, err)
	cmd := harness.Command(binary, append(args, "--url", s.URL)...)
	cmd.Stdin = strings.NewReader(stdin)
	return cliExits(s.t, harness.Finish(s.t, cmd), 0, words)
}

// holdTurn starts a session with the input and the idempotency key "slow", and restarts the server before the agent has it.
func (s *coderServer) holdTurn() (session string) {
	s.coder.starting.Store(true)
	session = strings.TrimSpace(s.run("", "", "send", "new", "slow", "--idempotency-key", "slow"))
	s.stop()
	s.coder.starting.Store(false)
	s.open()
	return session
}

func TestCLIShowsAWarningAndAFollowUp(t *testing.T) {
	s := startCoderServer(t)
	const warning = "[warning about coder: " + coderWarning + "]\n"
	id := strings.TrimSpace(s.run(warning, "", "send", "new", "build"))
	cliIs(t, s.run("", "", "send", id, "build", "--wait"), "started build\n")
	cliIs(t, s.run("", "", "send", id, "next", "--wait"), "started next\n")
	const build = "> build\nstarted build\n\n[the agent went on by itself]\nthe build passed\n\n"
	cliIs(t, s.run("", "", "tail", id, "-n", "0", "--no-follow"), build+build+"> next\nstarted next\n\n")
	cliHas(t, s.run(warning, "build\nnext\n", "chat"), "> build\nstarted build\n", "the build passed\n", "> next\nstarted next\n")
	cliHas(t, s.run("", "", "export", id), transcripttest.KeptMark)
	cliExits(t, harness.Run(t, "chat", "--agent", "nobody", "--url", s.URL), 1, "it has coder ("+coderWarning+"), demo")
}

func TestCLIRunsATurnThatNeverReachedItsAgent(t *testing.T) {
	s := startCoderServer(t)
	s.holdTurn()
	cliIs(t, s.run("", "", "send", "new", "slow", "--idempotency-key", "slow", "--timeout", "1m"), "started slow\n")

	s = startCoderServer(t)
	cliHas(t, s.run("", "", "chat", s.holdTurn()), "> slow\nstarted slow\n")
}
