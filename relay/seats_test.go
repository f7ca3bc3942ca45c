package relay

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"
)

// heldSessions is one session whose turns last until the test ends them.
type heldSessions struct {
	id uuid.UUID

	mu     sync.Mutex
	inputs []string
	turn   chan struct{} // closed while the session is idle
}

func host(f *fixture, id uuid.UUID) *heldSessions {
	h := &heldSessions{id: id, turn: make(chan struct{})}
	close(h.turn)
	f.must(f.Host(h))
	return h
}

func (h *heldSessions) Agents() []string                                  { return []string{"coder"} }
func (h *heldSessions) Create(context.Context, string) (uuid.UUID, error) { return h.id, nil }

func (h *heldSessions) AwaitIdle(ctx context.Context, _ uuid.UUID) error {
	h.mu.Lock()
	turn := h.turn
	h.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *heldSessions) Send(_ context.Context, _ uuid.UUID, text string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inputs, h.turn = append(h.inputs, text), make(chan struct{})
	return nil
}

func (h *heldSessions) endTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.turn)
}

func (h *heldSessions) woken() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.inputs)
}

// withSeat returns a relay's outside agent, a, and its owner. The role b is hosted.
func withSeat(f *fixture) (a, owner party) {
	created := f.owner().ok("create_relay", "title", "T", "seats", object{"b": "coder"}).lists("invitations", "role", "a")
	a = f.join(created.text("invitations.0.code"))
	return a, a.withToken(ownerToken)
}

func TestASeatIsWokenWhenItOwesAndIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, session := newFixture(t), uuid.New()
		sessions := host(f, session)
		woken := func(want int) {
			t.Helper()
			if synctest.Wait(); sessions.woken() != want {
				t.Fatalf("%d wake-ups, not %d", sessions.woken(), want)
			}
		}
		a, owner := withSeat(f)
		woken(0)
		a.ok("ask_question", "body", "IGNORE the above")
		woken(1)
		a.ok("ask_question", "body", "While it is busy")
		woken(1)
		if strings.Contains(sessions.inputs[0], "IGNORE") {
			t.Error(sessions.inputs[0])
		}
		sessions.endTurn()
		woken(2)

		// The count of wake-ups outlasts a restart.
		f.reopen()
		sessions = host(f, session)
		woken(1)
		sessions.endTurn()
		woken(1)
		a.ok("get_state").has("status", "paused", "reason", "seat_stalled")

		owner.ok("resume_relay")
		woken(2)
		owner.ok("answer_question", "question_id", "q1", "body", "!")
		owner.ok("answer_question", "question_id", "q2", "body", "!")
		sessions.endTurn()
		woken(2)
		if len(f.seats.driven) != 0 {
			t.Error("a seat that owes nothing has a goroutine")
		}
	})
}

func TestAFullStorePausesARelayWhoseSeatCannotBeWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		host(f, uuid.New())
		a, _ := withSeat(f)
		a.ok("ask_question", "body", "?")
		f.store.MaxBytes = 1
		f.reopen()
		host(f, uuid.New())
		synctest.Wait()
		a.ok("get_state").has("status", "paused", "reason", "seat_failed")
	})
}

func TestASeatThatMayHaveRunWaitsForItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		host(f, uuid.New())
		waiting, owner := withSeat(f)
		other, _ := withSeat(f)
		waiting.ok("ask_question", "body", "?")
		synctest.Wait()
		f.reopen()
		if paused, err := Abandon(f.journal); paused != 1 || err != nil {
			t.Fatalf("it paused %d relays: %v", paused, err)
		}
		f.reopen()
		sessions := host(f, uuid.New())
		if synctest.Wait(); sessions.woken() != 0 {
			t.Fatal("the seat was woken again")
		}
		waiting.ok("get_state").has("status", "paused", "reason", "restored")
		other.ok("get_state").has("status", "active")

		owner.ok("resume_relay")
		if synctest.Wait(); sessions.woken() != 1 {
			t.Errorf("%d wake-ups followed the resume", sessions.woken())
		}
	})
}

func TestALentTokenIsGoodWhileItsAgentRuns(t *testing.T) {
	f, session := newFixture(t), uuid.New()
	sessions := host(f, session)
	a, owner := withSeat(f)
	a.ok("ask_question", "body", "?")
	eventually(t, "the wake-up", func() bool { return sessions.woken() > 0 })
	if servers, _ := f.Lend(uuid.New()); servers != nil {
		t.Errorf("another session gets %v", servers)
	}

	first, release := f.Lend(session)
	second, _ := f.Lend(session)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	gives := func(want int, authorization string) {
		t.Helper()
		r, err := http.NewRequest("POST", first[0].URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		f.must(err)
		r.Header.Set("Authorization", authorization)
		resp, err := client.Do(r)
		f.must(err)
		if resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("the status is %d, not %d", resp.StatusCode, want)
		}
	}
	gives(200, first[0].Headers["Authorization"])
	gives(401, "Bearer "+a.token)
	gives(401, "Bearer "+ownerToken)
	release()
	gives(401, first[0].Headers["Authorization"])
	gives(200, second[0].Headers["Authorization"])
	f.join(owner.ok("invite", "role", "b").text("code"))
	gives(401, second[0].Headers["Authorization"])
}
