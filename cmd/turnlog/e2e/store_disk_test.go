//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// storeInProcess serves a new store from this process, so that a test can step in after a sync.
func storeInProcess(t *testing.T, afterSync func(journal.Commit) error) demoUser {
	dir, opts := t.TempDir(), journal.Options{Folds: turnlog.Folds(), AfterSync: afterSync}
	j, err := journal.Open(dir, opts)
	harness.Must(t, err)
	hub := sse.NewHub(j, sse.Options{})
	sessions, err := registry.Open(j, hub, registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	harness.Must(t, err)
	handler, err := httpapi.NewHandler(httpapi.Backend{Registry: sessions, Reader: reader.New(j)}, httpapi.Options{Journal: j, Hub: hub})
	harness.Must(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		harness.Must(t, errors.Join(sessions.Close(context.Background()), j.Close(), journal.Verify(dir, opts)))
	})
	return newDemoUser(t, &harness.Server{URL: server.URL, Client: server.Client()})
}

// watchFrames counts the frames of a session's stream that hold a word, from the moment it returns.
func (u demoUser) watchFrames(session uuid.UUID, word string) *atomic.Int32 {
	var count atomic.Int32
	var reading sync.WaitGroup
	caughtUp := make(chan struct{})
	ready := sync.OnceFunc(func() { close(caughtUp) })
	reading.Go(func() {
		defer ready()
		for update, err := range u.Events(u.ctx, session, 0, client.StreamOptions{}) {
			if err != nil && u.ctx.Err() == nil {
				u.t.Errorf("the watched stream ended: %v", err)
			}
			if update.Name == client.CaughtUp {
				ready()
			}
			if strings.Contains(string(update.Data), word) {
				count.Add(1)
			}
		}
	})
	u.t.Cleanup(reading.Wait) // u.ctx ends before clean-ups run.
	<-caughtUp
	return &count
}

// shows reports whether any read of a session holds a word.
func (u demoUser) shows(session uuid.UUID, word string) bool {
	u.t.Helper()
	page, pageErr := u.Journal(u.ctx, session, 0, 1000)
	history, historyErr := u.History(u.ctx, session, 0, 1000)
	list, listErr := u.Overview(u.ctx, 0, 1000)
	status, statusErr := u.Status(u.ctx, session)
	harness.Must(u.t, errors.Join(pageErr, historyErr, listErr, statusErr))
	text, err := event.Marshal([]any{page, history, list, status})
	harness.Must(u.t, err)
	until, stop := u.follow(session)
	defer stop()
	replayed := until(func(update client.Update) bool {
		return update.Name == client.CaughtUp || strings.Contains(string(update.Data), word)
	})
	return strings.Contains(string(text), word) || replayed.Name != client.CaughtUp
}

func TestHeldCommitShowsNowhere(t *testing.T) {
	var hold atomic.Bool
	held, released := make(chan struct{}), make(chan struct{})
	u := storeInProcess(t, func(journal.Commit) error {
		if hold.Swap(false) {
			close(held)
			<-released
		}
		return nil
	})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	receipt, err := u.Create(u.ctx, "", nil)
	harness.Must(t, err)
	session := receipt.SessionID
	frames := u.watchFrames(session, "unsynced")

	hold.Store(true)
	reply := make(chan error, 1)
	go func() { _, err := u.Input(u.ctx, session, []event.Block{event.Text("unsynced")}); reply <- err }()
	<-held
	u.statusIs(session, reader.Idle)
	if u.shows(session, "unsynced") || frames.Load() > 0 || len(reply) > 0 {
		t.Fatal("a read, a frame or the reply came before the commit returned")
	}
	release()
	harness.Must(t, <-reply)
	harness.Eventually(t, "the input to show", func() bool { return frames.Load() > 0 && u.shows(session, "unsynced") })
}

// storeUnderStrace stores one session, then starts the server again with a fault in its calls of fdatasync.
func storeUnderStrace(t *testing.T, fault string) (*harness.Server, demoUser, uuid.UUID) {
	strace := []string{harness.Program(t, "strace"), "-D", "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=fdatasync"}
	if result := harness.Finish(t, harness.Command(strace[0], append(strace[1:], "true")...)); result.Code != 0 || result.Stderr != "" {
		harness.Missing(t, "strace cannot trace here: %s", result.Stderr)
	}
	s := harness.Start(t, harness.Options{Args: []string{"--auto-restore"}})
	u := newDemoUser(t, s)
	session := u.start("before", event.SessionIdle)
	harness.Must(t, s.Stop())
	s.Wrap = append(strace, "-e", "inject=fdatasync:"+fault)
	harness.Must(t, s.Restart())
	s.Wrap = nil
	return s, u, session
}

// TestSlowSyncComesFirst shows that the real binary syncs: its times are lower bounds, which load cannot break.
func TestSlowSyncComesFirst(t *testing.T) {
	const delay = 300 * time.Millisecond
	s, u, session := storeUnderStrace(t, fmt.Sprintf("delay_exit=%d", delay.Microseconds()))
	defer s.Kill()
	harness.Must(t, u.Restore(u.ctx, session))
	frames := u.watchFrames(session, "unsynced")

	began, reply := time.Now(), make(chan error, 1)
	go func() { _, err := u.Input(u.ctx, session, []event.Block{event.Text("unsynced")}); reply <- err }()
	harness.Eventually(t, "the input to show", func() bool { return u.shows(session, "unsynced") || frames.Load() > 0 || len(reply) > 0 })
	if took := time.Since(began); took < 2*delay {
		t.Errorf("the input showed after %s, before its commit's two syncs of %s", took, delay)
	}
	harness.Must(t, <-reply)
}

func TestFailedSyncStopsWriting(t *testing.T) {
	// After the second sync of a commit has failed, bbolt shows its data.
	for name, when := range map[string]string{"of the pages": "1+", "of the header": "2+"} {
		t.Run(name, func(t *testing.T) {
			s, u, session := storeUnderStrace(t, "error=EIO:when="+when)
			frames := u.watchFrames(session, "RestoreDone")
			// strace counts by thread, so a commit can slip through.
			err := u.Restore(u.ctx, session)
			restored := err == nil
			for err == nil {
				_, err = u.Create(u.ctx, "", nil)
			}
			storeWantStatus(t, err, http.StatusInternalServerError)
			_, err = u.Create(u.ctx, "", nil)
			storeWantStatus(t, err, http.StatusInternalServerError)
			if u.Ready(u.ctx) == nil || u.Healthy(u.ctx) != nil || !strings.Contains(s.Log(), "the journal stopped writing") {
				t.Error("want the server healthy, not ready, and the cause in its log")
			}
			if !u.shows(session, "before") || (!restored && (u.shows(session, "RestoreDone") || frames.Load() > 0)) {
				t.Error("reads must show what was acknowledged, and only that")
			}

			harness.Must(t, s.Restart())
			u.say(session, "after")
			if got := u.storedInputs(session); !slices.Equal(got, []string{"before", "after"}) {
				t.Errorf("after a restart the turns are %q", got)
			}
		})
	}
}

func storeWantStatus(t *testing.T, err error, want int) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != want {
		t.Fatalf("got %v, want the status %d", err, want)
	}
}

// storeOnSmallDisk starts a server with 6 MiB of room: on a tmpfs where this user
// may mount one, and otherwise under a limit on its files' size.
func storeOnSmallDisk(t *testing.T) (s *harness.Server, makeRoom func()) {
	dir := t.TempDir()
	run := func(line ...string) harness.Result { return harness.Finish(t, harness.Command(line[0], line[1:]...)) }
	succeed := func(line ...string) {
		if result := run(line...); result.Code != 0 {
			t.Errorf("%s: %s", line, result.Stderr)
		}
	}
	if run("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", dir).Code == 0 {
		t.Cleanup(func() { succeed("umount", dir) })
		filler := filepath.Join(dir, "filler")
		harness.Must(t, os.WriteFile(filler, make([]byte, 58<<20), 0o600))
		return harness.Start(t, harness.Options{Data: dir}), func() { harness.Must(t, os.Remove(filler)) }
	}
	t.Log("no tmpfs can be mounted here, so a file size limit stands in")
	prlimit := harness.Program(t, "prlimit")
	s = harness.Start(t, harness.Options{Data: dir})
	newDemoUser(t, s).start("make the file grow once", event.TurnDone)
	succeed(prlimit, "--pid", fmt.Sprint(s.PID()), fmt.Sprintf("--fsize=%d:", 6<<20))
	return s, func() { succeed(prlimit, "--pid", fmt.Sprint(s.PID()), "--fsize=unlimited:") }
}

func TestFullDisk(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			s, makeRoom := storeOnSmallDisk(t)
			u := newDemoUser(t, s)
			session, acknowledged := u.start("first", event.TurnDone), []string{"first"}
			for {
				text := fmt.Sprint(len(acknowledged), bulkyText[:200_000])
				if _, err := u.Input(u.ctx, session, []event.Block{event.Text(text)}); err != nil {
					if storeWantStatus(t, err, http.StatusInsufficientStorage); client.Code(err) != "store_full" {
						t.Fatal(err)
					}
					break
				}
				acknowledged = append(acknowledged, text)
			}
			if killed {
				harness.Must(t, s.Restart())
			}
			if got := u.storedInputs(session); len(got) == 0 || !slices.Equal(got, acknowledged[:len(got)]) {
				t.Fatal("reads are wrong while the disk is full")
			}

			makeRoom()
			harness.Must(t, u.Restore(u.ctx, session))
			u.say(session, "last")
			acknowledged = append(acknowledged, "last")
			harness.Eventually(t, "every turn to end", func() bool { return len(u.stored(session, turnEndTypes...)) >= len(acknowledged) })
			if got := u.storedInputs(session); !slices.Equal(got, acknowledged) {
				t.Errorf("the %d turns are not the %d acknowledged inputs", len(got), len(acknowledged))
			}
		})
	}
}
