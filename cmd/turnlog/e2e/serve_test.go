//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"iter"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// demoUser talks to the demo agent, and ends its test at any error.
type demoUser struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func newDemoUser(t *testing.T, s *harness.Server) demoUser {
	t.Helper()
	c, err := client.New(s.URL, client.Options{Token: s.Token, HTTP: s.Client})
	harness.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	return demoUser{c, t, ctx}
}

// start creates a session with an input, and waits for an event of it.
func (u demoUser) start(input string, until event.Type) uuid.UUID {
	u.t.Helper()
	receipt, err := u.Create(u.ctx, "", []event.Block{event.Text(input)})
	harness.Must(u.t, err)
	u.await(receipt.SessionID, until)
	return receipt.SessionID
}

func (u demoUser) say(session uuid.UUID, input string) {
	u.t.Helper()
	_, err := u.Input(u.ctx, session, []event.Block{event.Text(input)})
	harness.Must(u.t, err)
}

// await returns the session's first event of a type.
func (u demoUser) await(session uuid.UUID, want event.Type) *event.Event {
	u.t.Helper()
	stream, stop := u.follow(session)
	defer stop()
	return stream(isEventOf(want)).Event
}

// follow opens a session's stream. until reads on to the next update that matches.
func (u demoUser) follow(session uuid.UUID) (until func(match func(client.Update) bool) client.Update, stop func()) {
	next, stop := iter.Pull2(u.Events(u.ctx, session, 0, client.StreamOptions{}))
	return func(match func(client.Update) bool) client.Update {
		u.t.Helper()
		for {
			update, err, _ := next()
			if harness.Must(u.t, err); match(update) {
				return update
			}
		}
	}, stop
}

func isEventOf(want event.Type) func(client.Update) bool {
	return func(u client.Update) bool { return u.Event != nil && u.Event.Type == want }
}

func isTokenDelta(u client.Update) bool {
	return u.Ephemeral != nil && u.Ephemeral.Kind == event.TokenDelta
}

func (u demoUser) exists(session uuid.UUID) bool {
	u.t.Helper()
	_, err := u.Status(u.ctx, session)
	if client.Code(err) == "session_not_found" {
		return false
	}
	harness.Must(u.t, err)
	return true
}

// runGreeting runs the curl line that the server printed, as its user would.
func runGreeting(t *testing.T, s *harness.Server, env ...string) string {
	t.Helper()
	harness.Program(t, "curl")
	cmd := harness.Command("sh", "-c", regexp.MustCompile(`curl .*`).FindString(s.Stdout()))
	cmd.Env = append(append(cmd.Env, "no_proxy=*"), env...)
	result := harness.Finish(t, cmd)
	if result.Code != 0 {
		t.Fatalf("the curl line in %q failed: %s", s.Stdout(), result.Stderr)
	}
	return result.Stdout
}

func TestServePrintsACurlLineThatWorks(t *testing.T) {
	for name, token := range map[string]string{"open": "", "token": "a-secret-for-the-greeting"} {
		t.Run(name, func(t *testing.T) {
			s := harness.Start(t, harness.Options{Addr: "127.0.0.1:0", Token: token, Args: []string{"--log-level=debug"}})
			var receipt client.Receipt
			harness.Must(t, json.Unmarshal([]byte(runGreeting(t, s, "TURNLOG_TOKEN="+token)), &receipt))
			if answer := event.TextOf(newDemoUser(t, s).await(receipt.SessionID, event.TurnDone).Blocks()); answer != "Hello" {
				t.Errorf("the answer is %q", answer)
			}
			if output := s.Stdout() + s.Log(); token != "" && strings.Contains(output, token) {
				t.Errorf("the token was printed:\n%s", output)
			}
		})
	}
}

func TestServeSaysWhatToDoInOneLine(t *testing.T) {
	running := harness.Start(t, harness.Options{})
	_, port, _ := net.SplitHostPort(running.Addr)
	notPEM := filepath.Join(t.TempDir(), "notes.txt")
	harness.Must(t, os.WriteFile(notPEM, []byte("notes"), 0o600))

	for name, c := range map[string]struct{ args, want string }{
		"busy port":           {"--addr " + running.Addr, "is in use; .* --addr"},
		"locked store":        {"--data " + running.Data, "in use by another process; stop that one"},
		"missing agent":       {"--acp no-such-agent", "no-such-agent.*install"},
		"public bind":         {"--addr 0.0.0.0:" + port, "set --token, or pass --insecure-public-bind"},
		"no port":             {"--addr 8080", "not an address like 127.0.0.1:8080"},
		"data is a file":      {"--data " + notPEM, "not a directory.* --data"},
		"nothing to read":     {"--read-only", "there is no store in .*; check"},
		"read-only retention": {"--read-only --retention 1h", "cannot go with --retention"},
		"retention in days":   {"--retention 30d", "--retention: .*duration"},
		"negative limit":      {"--max-store-bytes=-1", "cannot be negative"},
		"huge bodies":         {"--max-body-bytes 99999999", "from 1 to"},
		"key alone":           {"--tls-key " + notPEM, "must be used together"},
		"not a certificate":   {"--tls-cert " + notPEM + " --tls-key " + notPEM, "must name a PEM certificate"},
		"empty token":         {"--token=", "--token or TURNLOG_TOKEN is empty"},
		"empty data":          {"--data=", "--data is empty"},
		"bad origin":          {"--allow-origin app.example", "https://app.example"},
		"bad level":           {"--log-level loud", "must be one of"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := harness.Command(running.Binary, append([]string{"serve"}, strings.Fields(c.args)...)...)
			cmd.Env = append(cmd.Env, "TURNLOG_ADDR=127.0.0.1:0", "TURNLOG_DATA="+t.TempDir())
			result := harness.Finish(t, cmd)
			if result.Code == 0 || result.Stdout != "" || !regexp.MustCompile(`^turnlog: error: .*`+c.want+`.*\n$`).MatchString(result.Stderr) {
				t.Errorf("got %+v, want one line with %q", result, c.want)
			}
		})
	}
}

func TestServeRefusesAnEmptyTokenVariable(t *testing.T) {
	cmd := harness.Start(t, harness.Options{}).Command("serve", "--addr", "127.0.0.1:0", "--data", t.TempDir())
	cmd.Env = append(cmd.Env, "TURNLOG_TOKEN=")
	cliExits(t, harness.Finish(t, cmd), 1, "TURNLOG_TOKEN is empty")
}

func TestServeShutdownEndsTurnsBeforeStreams(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	user := newDemoUser(t, s)
	parked, running := user.start("/tool", event.GateOpened), user.start("/slow 100000", event.TurnStarted)
	user.say(running, "waiting")
	until, stop := user.follow(running)
	defer stop()
	until(isTokenDelta)

	harness.Must(t, s.Stop())
	if saved := until(isEventOf(event.StepDone)).Event; !strings.HasPrefix(event.TextOf(saved.Messages[0].Blocks), "c0 ") {
		t.Errorf("the half-written answer was not kept: %+v", saved)
	}
	if end := until(isEventOf(event.TurnInterrupted)).Event; end.Reason != event.ReasonShutdown {
		t.Errorf("the turn ended for the reason %q", end.Reason)
	}

	s.Args = []string{"--auto-restore"}
	harness.Must(t, s.Restart())
	if answer := event.TextOf(user.await(running, event.TurnDone).Blocks()); answer != "waiting" {
		t.Errorf("the waiting input was answered with %q", answer)
	}
	gate := user.await(parked, event.GateOpened).Gate
	harness.Must(t, user.Answer(user.ctx, parked, gate.ID, event.GateResponse{Action: event.ActionApprove}))
	user.await(parked, event.TurnDone)
}

func TestServeShutdownDoesNotWaitForClients(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	conn, err := net.Dial("tcp", s.Addr)
	harness.Must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 10\r\n\r\n"))
	harness.Must(t, err)
	_, err = conn.Read(make([]byte, 100)) // "100 Continue": the handler now waits for a body that never comes
	harness.Must(t, err)

	harness.Must(t, s.Stop())
	if !strings.Contains(s.Log(), "closing the connections") {
		t.Errorf("the request was not cut off:\n%s", s.Log())
	}
}

func TestServeStopsInOrderAtCtrlCAndAtAHangUp(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			// While this process catches the signal, a child starts with its default, also under nohup.
			_, release := signal.NotifyContext(t.Context(), sig)
			s := harness.Start(t, harness.Options{})
			release()
			user := newDemoUser(t, s)
			until, stop := user.follow(user.start("/slow 100000", event.TurnStarted))
			defer stop()
			until(isTokenDelta)

			harness.Must(t, s.Signal(sig))
			if end := until(isEventOf(event.TurnInterrupted)).Event; end.Reason != event.ReasonShutdown {
				t.Errorf("the turn ended for the reason %q", end.Reason)
			}
			harness.Eventually(t, "the exit", func() bool { return !s.Running() })
			harness.Must(t, s.Stop()) // checks the exit code
			if !strings.Contains(s.Log(), "shutting down") {
				t.Errorf("the log does not tell of it:\n%s", s.Log())
			}
		})
	}
}

func TestServeThatCannotListenRunsNoWaitingInput(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	user := newDemoUser(t, s)
	session := user.start("/slow 100000", event.TurnStarted)
	user.say(session, "waiting")
	harness.Must(t, s.Stop())

	other := harness.Start(t, harness.Options{})
	if result := harness.Run(t, "serve", "--auto-restore", "--data", s.Data, "--addr", other.Addr); result.Code == 0 {
		t.Fatalf("a second server took the port: %+v", result)
	}
	harness.Must(t, s.Restart())
	if queue, err := user.Queue(user.ctx, session); err != nil || len(queue) != 1 {
		t.Errorf("the queue is %v, %v", queue, err)
	}
}

func TestServeReadOnly(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	user := newDemoUser(t, s)
	session := user.start("hello", event.TurnDone)
	harness.Must(t, s.Stop())
	store := func() string {
		data, err := os.ReadFile(filepath.Join(s.Data, "journal.db"))
		harness.Must(t, err)
		return string(data)
	}
	before := store()

	s.Args = []string{"--read-only"}
	harness.Must(t, s.Restart())
	if list := runGreeting(t, s); !strings.Contains(list, session.String()) {
		t.Errorf("the list is %s", list)
	}
	if status, err := user.Status(user.ctx, session); err != nil || status.State != reader.Idle {
		t.Errorf("the status is %+v, %v", status, err)
	}
	user.await(session, event.TurnDone)
	for _, path := range []string{"/", "/readyz", "/metrics"} {
		harness.Must(t, s.Call(http.MethodGet, path, nil, nil))
	}
	_, created := user.Create(user.ctx, "", nil)
	for _, err := range []error{created, user.Restore(user.ctx, session), user.Delete(user.ctx, session)} {
		if client.Code(err) != "read_only" {
			t.Errorf("a write gave %v", err)
		}
	}
	harness.Must(t, s.Stop())
	if store() != before {
		t.Error("the store has changed")
	}
}
