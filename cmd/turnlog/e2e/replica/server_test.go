//go:build e2e

package replica

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

const ownerToken = "the-owner-token-of-the-replica-tests"

type server struct {
	*harness.Server
	t   *testing.T
	api *client.Client
}

// serve starts a server with the replica, on a new store if data is empty.
func (p place) serve(t *testing.T, data string, args ...string) server {
	t.Helper()
	return withClient(t, harness.Start(t, harness.Options{Data: data, Token: ownerToken, Env: p.env(), Args: append(args, "--replica", p.url())}))
}

// look serves a store as it is.
func look(t *testing.T, data string) server {
	t.Helper()
	return withClient(t, harness.Start(t, harness.Options{Data: data, Token: ownerToken, Args: []string{"--read-only"}}))
}

func withClient(t *testing.T, s *harness.Server) server {
	api, err := client.New(s.URL, client.Options{Token: ownerToken, HTTP: s.Client})
	harness.Must(t, err)
	return server{s, t, api}
}

func (p place) command(t *testing.T, args ...string) *exec.Cmd {
	binary, err := harness.Binary()
	harness.Must(t, err)
	cmd := harness.Command(binary, args...)
	cmd.Env = append(cmd.Env, p.env()...)
	return cmd
}

func (p place) tryRestore(t *testing.T, data string, args ...string) harness.Result {
	return harness.Finish(t, p.command(t, append([]string{"restore", "--from", p.url(), "--data", data}, args...)...))
}

// restore returns the new store's folder, and what the command said.
func (p place) restore(t *testing.T, args ...string) (data, said string) {
	t.Helper()
	data = t.TempDir()
	result := p.tryRestore(t, data, args...)
	if result.Code != 0 {
		t.Fatalf("the restore failed: %+v", result)
	}
	return data, result.Stdout
}

func wantFailure(t *testing.T, result harness.Result, words string) {
	t.Helper()
	if said := result.Stdout + result.Stderr; result.Code == 0 || !strings.Contains(said, words) || strings.Contains(said, "dummy-") {
		t.Fatalf("got %+v, want a failure that says %q and shows no key", result, words)
	}
}

func restoredUpTo(t *testing.T, said string) time.Time {
	match := regexp.MustCompile(`up to its commit of (\S+)`).FindStringSubmatch(said)
	if match == nil {
		t.Fatalf("the restore does not say how far it came: %s", said)
	}
	upTo, err := time.Parse(time.RFC3339, match[1])
	harness.Must(t, err)
	return upTo
}

func (s server) metric(name string) float64 {
	metrics, err := s.Metrics()
	harness.Must(s.t, err)
	value, ok := metrics[name]
	if !ok {
		s.t.Fatalf("there is no metric %s", name)
	}
	return value
}

func (s server) awaitCaughtUp() {
	s.t.Helper()
	harness.Eventually(s.t, "the replica to catch up", func() bool { return s.metric("turnlog_replica_lag_seconds") == 0 })
}

func (s server) awaitRefusal(words string) {
	s.t.Helper()
	harness.Eventually(s.t, "the refusal", func() bool { return strings.Contains(s.Log(), words) && s.metric("turnlog_replica_up") == 0 })
}

func text(s string) []event.Block { return []event.Block{event.Text(s)} }

// talk makes a session, and waits until its turn has ended or is at a gate.
func (s server) talk(input string) uuid.UUID {
	receipt, err := s.api.Create(s.t.Context(), "", text(input))
	harness.Must(s.t, err)
	harness.Eventually(s.t, "the turn", func() bool {
		status, err := s.api.Status(s.t.Context(), receipt.SessionID)
		return err == nil && status.State != "running"
	})
	return receipt.SessionID
}

// load keeps a few clients making sessions, for a bounded time, until stop is called. It goes on through failures.
func (s server) load() (stop func()) {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for ctx.Err() == nil {
				_, _ = s.api.Create(ctx, "", text("/slow 3"))
				time.Sleep(20 * time.Millisecond) // the load's pace
			}
		})
	}
	return func() { cancel(); clients.Wait() }
}

// feed is every event of the store in the order of its commits, a line each.
func (s server) feed() (lines []string) {
	for after := ""; ; {
		page, err := s.api.Feed(s.t.Context(), client.FeedQuery{After: after, Limit: 1000})
		harness.Must(s.t, err)
		if after = page.NextCursor; len(page.Entries) == 0 {
			return lines
		}
		for _, e := range page.Entries {
			lines = append(lines, fmt.Sprintln(e.SessionID, e.JournalSeq, e.Deleted, string(e.Event)))
		}
	}
}

var jumped = regexp.MustCompile(`^\S+ \d{16} `)

// copied is the feed of a restored store, without what the restore has added.
func copied(t *testing.T, data string) []string {
	s := look(t, data)
	defer func() { harness.Must(t, s.Stop()) }()
	return slices.DeleteFunc(s.feed(), jumped.MatchString)
}

// wantStart checks that a feed is the start of another, and has at least so many events.
func wantStart(t *testing.T, got, whole []string, least int) {
	t.Helper()
	if len(got) < least || len(got) > len(whole) || !slices.Equal(got, whole[:len(got)]) {
		t.Fatalf("the %d restored events are not the first %d or more of the %d in the original", len(got), least, len(whole))
	}
}
