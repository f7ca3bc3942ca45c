//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// stored returns a session's events of the given types, as the journal route has them.
func (u demoUser) stored(session uuid.UUID, types ...event.Type) (events []event.Event) {
	u.t.Helper()
	for page := (client.Page{}); !page.Done; {
		var err error
		page, err = u.Journal(u.ctx, session, page.Next, 1000)
		harness.Must(u.t, err)
		for _, entry := range page.Events {
			var e event.Event
			if harness.Must(u.t, json.Unmarshal(entry.Event, &e)); slices.Contains(types, e.Type) {
				events = append(events, e)
			}
		}
	}
	return events
}

// storedInputs returns the text that started each of a session's turns.
func (u demoUser) storedInputs(session uuid.UUID) (texts []string) {
	u.t.Helper()
	for _, e := range u.stored(session, event.TurnStarted) {
		texts = append(texts, event.TextOf(e.Blocks()))
	}
	return texts
}

func (u demoUser) statusIs(session uuid.UUID, want reader.Phase) reader.Status {
	u.t.Helper()
	status, err := u.Status(u.ctx, session)
	if harness.Must(u.t, err); status.State != want {
		u.t.Fatalf("the session is %s, want %s", status.State, want)
	}
	return status
}

var turnEndTypes = []event.Type{event.TurnDone, event.TurnFailed, event.TurnInterrupted}

func TestKillInMidAnswer(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	session := u.start("/slow 100000", event.TurnStarted)
	until, stop := u.follow(session)
	defer stop()
	until(isTokenDelta)
	commits := func() float64 { return scrapeMetrics(t, s)["turnlog_commit_duration_seconds_count"] }
	before := commits()
	harness.Eventually(t, "the text so far to be saved", func() bool { return commits() > before })

	for range 2 { // A second start must not end the turn again.
		harness.Must(t, s.Restart())
		if status := u.statusIs(session, reader.Interrupted); status.ActiveTurnID != uuid.Nil {
			t.Errorf("the turn is still active")
		}
	}
	steps, ends := u.stored(session, event.StepDone), u.stored(session, turnEndTypes...)
	if len(steps) != 1 || len(ends) != 1 || ends[0].Reason != event.ReasonCrash {
		t.Fatalf("got the steps %+v and the ends %+v", steps, ends)
	}
	chunks := strings.Fields(event.TextOf(steps[0].Messages[0].Blocks))
	for i, chunk := range chunks {
		if chunk != fmt.Sprint("c", i) {
			t.Fatalf("chunk %d of the saved text is %q", i, chunk)
		}
	}
	if len(chunks) == 0 {
		t.Error("no text was kept")
	}
	until(isEventOf(event.TurnInterrupted)) // The stream rides through both restarts.
}

func TestKillWithInputWaiting(t *testing.T) {
	for _, auto := range []bool{false, true} {
		t.Run(fmt.Sprint("auto-restore=", auto), func(t *testing.T) {
			s := harness.Start(t, harness.Options{Args: []string{fmt.Sprint("--auto-restore=", auto)}})
			u := newDemoUser(t, s)
			session := u.start("/slow 100000", event.TurnStarted)
			keyed := func() (uuid.UUID, error) {
				return u.Input(u.ctx, session, []event.Block{event.Text("first")}, client.IdempotencyKey("once"))
			}
			command, err := keyed()
			harness.Must(t, err)
			u.say(session, "second")
			harness.Must(t, s.Restart())

			if !auto {
				u.statusIs(session, reader.Interrupted)
				if waiting, err := u.Queue(u.ctx, session); err != nil || len(waiting) != 2 {
					t.Fatalf("before the restore, %d inputs wait: %v", len(waiting), err)
				}
				harness.Must(t, u.Restore(u.ctx, session))
			}
			harness.Eventually(t, "the waiting input to run", func() bool { return len(u.stored(session, turnEndTypes...)) == 3 })
			if again, err := keyed(); err != nil || again != command {
				t.Errorf("a repeat got the command %s (%v), want %s", again, err, command)
			}
			if got := u.storedInputs(session); !slices.Equal(got, []string{"/slow 100000", "first", "second"}) {
				t.Errorf("the turns are %q", got)
			}
		})
	}
}

func TestKillWithGateOpen(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	session := u.start("/tool", event.GateOpened)
	gate := u.statusIs(session, reader.WaitingOnGate).WaitingGateID
	harness.Must(t, s.Restart())

	if got := u.statusIs(session, reader.WaitingOnGate).WaitingGateID; got != gate {
		t.Fatalf("the session waits at the gate %s, want %s", got, gate)
	}
	harness.Must(t, u.Restore(u.ctx, session))
	harness.Must(t, u.Answer(u.ctx, session, gate, event.GateResponse{Action: event.ActionApprove}))
	u.await(session, event.TurnDone)
	var texts []string
	for _, step := range u.stored(session, event.StepDone) {
		texts = append(texts, event.TextOf(step.Messages[len(step.Messages)-1].Blocks))
	}
	if !slices.Equal(texts, []string{"deploy ok", "tool said: deploy ok"}) || len(u.stored(session, event.GateOpened, event.TurnStarted)) != 2 {
		t.Errorf("want one turn, one gate and one run of the tool; the steps end with %q", texts)
	}
}

func TestKillInMidDelete(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	kept := u.start("kept", event.TurnDone)
	for _, delay := range []time.Duration{0, 3 * time.Millisecond, 10 * time.Millisecond} {
		session := u.startBulky(4)
		harness.Must(t, s.Stop()) // which files it
		harness.Must(t, s.Restart())
		harness.Must(t, u.Delete(u.ctx, session))
		time.Sleep(delay)
		harness.Must(t, s.Restart())
		if u.exists(session) || !u.exists(kept) {
			t.Fatal("the wrong sessions are left")
		}
	}
}

var bulkyText = strings.Repeat("ballast ", 60_000)

// startBulky makes a finished session of about 1.5 MB a turn.
func (u demoUser) startBulky(turns int) uuid.UUID {
	u.t.Helper()
	receipt, err := u.Create(u.ctx, "", nil)
	harness.Must(u.t, err)
	for range turns {
		u.say(receipt.SessionID, bulkyText)
	}
	harness.Eventually(u.t, "the large turns to end", func() bool {
		list, err := u.Overview(u.ctx, 0, 1000)
		harness.Must(u.t, err)
		return !slices.ContainsFunc(list.Sessions, func(o client.Overview) bool { return o.State == reader.Running })
	})
	return receipt.SessionID
}
