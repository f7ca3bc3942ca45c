//go:build e2e && linux

package e2e

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

const acpToken = "the-owner-token-that-no-agent-may-see"

// acpRig is one session of the built server with a real agent, followed over its stream.
type acpRig struct {
	*harness.Server
	t       *testing.T
	program acpProgram
	client  *client.Client
	session uuid.UUID

	next func() (client.Update, error, bool)
	seqs []uint64 // of the enduring frames so far
	text string   // of the present turn
}

// startACP starts a server whose model obeys its input, and follows a new session.
func startACP(t *testing.T, program acpProgram, args ...string) *acpRig {
	r := serveACP(t, program, scripted.Start(t, nil), args...)
	receipt, err := r.client.Create(t.Context(), "", nil)
	harness.Must(t, err)
	r.follow(receipt.SessionID)
	return r
}

// configFlags name a config file with this text.
func configFlags(t *testing.T, text string) []string {
	path := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return []string{"--config", path}
}

// serveACP starts a server with nothing in its environment but what the program needs.
func serveACP(t *testing.T, program acpProgram, model scripted.Model, args ...string) *acpRig {
	env := program.install(t, model.URL)
	work, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	r := &acpRig{t: t, program: program}
	r.Server = harness.Start(t, harness.Options{
		Wrap: slices.Concat([]string{"env", "-i", "TURNLOG_TOKEN=" + acpToken}, env), Args: args, Token: acpToken, Dir: work,
	})
	r.client, err = client.New(r.URL, client.Options{Token: acpToken, HTTP: r.Client})
	harness.Must(t, err)
	return r
}

func (r *acpRig) follow(session uuid.UUID) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Minute)
	next, stop := iter.Pull2(r.client.Events(ctx, session, 0, client.StreamOptions{}))
	r.session, r.next = session, next
	r.t.Cleanup(func() { cancel(); stop() })
}

func (r *acpRig) send(text string) {
	r.t.Helper()
	_, err := r.client.Input(r.t.Context(), r.session, []event.Block{event.Text(text)})
	harness.Must(r.t, err)
	r.text = ""
}

// until reads the stream up to an update that done accepts, which must come before the turn's end, or be it.
func (r *acpRig) until(what string, done func(client.Update) bool) client.Update {
	r.t.Helper()
	for {
		update, err, _ := r.next()
		if err != nil {
			history, _ := r.Do("GET", "/v1/sessions/"+r.session.String()+"/history?limit=4", nil)
			r.t.Fatalf("waiting for %s after %q: %v\nthe last events: %s", what, r.text, err, history.Body)
		}
		r.text += event.TextOf(update.Fresh)
		e := update.Event
		if e != nil {
			r.seqs = append(r.seqs, update.Seq)
		}
		if done(update) {
			return update
		}
		if e != nil && slices.Contains([]event.Type{event.TurnDone, event.TurnFailed, event.TurnInterrupted, event.ContextLost, event.GateOpened}, e.Type) {
			r.t.Fatalf("waiting for %s, got %s after %q", what, update.Data, r.text)
		}
	}
}

func (r *acpRig) await(want event.Type) *event.Event {
	r.t.Helper()
	return r.until(string(want), func(u client.Update) bool { return u.Event != nil && u.Event.Type == want }).Event
}

// awaitLive waits for text to arrive in live frames, before its step is stored.
func (r *acpRig) awaitLive(text string) {
	r.t.Helper()
	r.until(text, func(u client.Update) bool { return u.Ephemeral != nil && strings.Contains(r.text, text) })
}

// done waits for the turn to end well, with each of texts in its answer.
func (r *acpRig) done(texts ...string) *event.Event {
	r.t.Helper()
	end := r.await(event.TurnDone)
	for _, text := range texts {
		if !strings.Contains(r.text, text) {
			r.t.Fatalf("the answer %q lacks %q", r.text, text)
		}
	}
	return end
}

// gate waits for a gate on the named tool that shows text.
func (r *acpRig) gate(tool, text string) uuid.UUID {
	r.t.Helper()
	opened := r.await(event.GateOpened)
	if opened.ToolName != tool || !strings.Contains(opened.Gate.Prompt.Body, text) {
		r.t.Fatalf("a gate on %q shows %q, want one on %q that shows %q", opened.ToolName, opened.Gate.Prompt.Body, tool, text)
	}
	return opened.Gate.ID
}

// warning is what the server says of its agent's approvals.
func (r *acpRig) warning() string {
	r.t.Helper()
	var list struct{ Agents []struct{ Warning string } }
	harness.Must(r.t, r.Call("GET", "/v1/agents", nil, &list))
	return list.Agents[0].Warning
}

// propose has the model call for a shell command, and returns the gate at which it waits.
func (r *acpRig) propose(command string) uuid.UUID {
	r.t.Helper()
	r.send(r.program.run(command))
	return r.gate(r.program.gated, command)
}

func (r *acpRig) answer(gate uuid.UUID, action string) {
	r.t.Helper()
	harness.Must(r.t, r.client.Answer(r.t.Context(), r.session, gate, event.GateResponse{Action: action}))
}

func (r *acpRig) interrupt() {
	r.t.Helper()
	_, err := r.client.Interrupt(r.t.Context(), r.session, false)
	harness.Must(r.t, err)
	if e := r.await(event.TurnInterrupted); e.Reason != event.ReasonUser || e.Detail != "" {
		r.t.Fatalf("interrupted for %q: %s", e.Reason, e.Detail)
	}
}

func (r *acpRig) wantFile(name string, want bool) {
	r.t.Helper()
	if _, err := os.Stat(filepath.Join(r.Dir, name)); (err == nil) != want {
		r.t.Fatalf("the file %s: %v, want it to exist: %v", name, err, want)
	}
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s has %q, want %q: %v", path, got, want, err)
	}
}

// processes names all that work in the agent's folder, whoever their parent is by now, except the server.
func (r *acpRig) processes() (names []string) {
	folders, err := filepath.Glob("/proc/[0-9]*")
	harness.Must(r.t, err)
	for _, folder := range folders {
		if cwd, _ := os.Readlink(folder + "/cwd"); cwd == r.Dir && filepath.Base(folder) != strconv.Itoa(r.PID()) {
			name, _ := os.ReadFile(folder + "/comm")
			names = append(names, strings.TrimSpace(string(name)))
		}
	}
	return names
}

func (r *acpRig) commandRuns() bool { return slices.Contains(r.processes(), "tail") }

// startLongCommand leaves the turn in the middle of a long shell command.
func (r *acpRig) startLongCommand() {
	r.t.Helper()
	r.answer(r.propose("touch followed && tail -f followed"), event.ActionApprove)
	harness.Eventually(r.t, "the command to run", r.commandRuns)
}

func (r *acpRig) awaitNoProcess() {
	r.t.Helper()
	harness.Eventually(r.t, "the agent's processes to end", func() bool { return len(r.processes()) == 0 })
}
