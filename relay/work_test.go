package relay

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/progress"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// builders are sessions that do nothing themselves. They take every order, so only the relay can keep one from coming twice.
type builders struct {
	heldSessions
	orders  map[uuid.UUID][]string
	gone    uuid.UUID
	refuses string // a part of the orders that are refused
	report  progress.Report
}

func (b *builders) Create(context.Context, string) (uuid.UUID, error) { return uuid.New(), nil }

func (b *builders) SendOnce(_ context.Context, session uuid.UUID, mark, text string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case session == b.gone || session == uuid.Nil:
		return ErrSessionGone
	case !strings.Contains(text, mark) || (b.refuses != "" && strings.Contains(text, b.refuses)):
		return progress.Refusal{Reason: "not now"}
	}
	b.orders[session] = append(b.orders[session], text)
	return nil
}

func (b *builders) Progress(_ context.Context, session uuid.UUID) (progress.Report, error) {
	if session == b.gone {
		return progress.Report{}, ErrSessionGone
	}
	return b.report, nil
}

// host makes hosted seats of roles, as if they had been from the start.
func (tb table) host(roles ...string) {
	for _, role := range roles {
		tb.a.must(tb.a.inRoom(uuid.MustParse(tb.a.id), func(r *room) error {
			_, err := tb.a.commit(r, []rules.Event{
				{V: rules.Format, Type: rules.RoleJoined, Role: role, Agent: "coder"},
				{V: rules.Format, Type: rules.SeatStarted, Role: role, SessionID: uuid.New()},
				{V: rules.Format, Type: rules.PlanReviewed, By: role, Verdict: rules.Approve},
			})
			return err
		}))
	}
}

// readyToStart is a ready relay whose roles have since become hosted seats, so that nothing has to be woken on the way.
func readyToStart(f *fixture, roles ...string) (party, *builders) {
	tb := f.seated()
	tb.finish()
	tb.host(roles...)
	shop := &builders{orders: map[uuid.UUID][]string{}}
	f.must(f.Host(shop))
	return tb.owner, shop
}

func TestEachSeatIsStartedOnce(t *testing.T) {
	f := newFixture(t)
	owner, shop := readyToStart(f, "a", "b")
	owner.withToken(readerToken).call("start_work").refused(403, "FORBIDDEN")
	owner.ok("get_work").has("sessions.#", 0)

	shop.refuses = `You are "b"`
	owner.call("start_work").refused(409, "SEAT_REFUSED", "role", "b")
	owner.ok("get_state").has("participants.0.started", true, "participants.1.started", nil)

	f.reopen()
	shop.refuses = ""
	f.must(f.Host(shop))
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() { owner.ok("start_work").lists("sessions", "role", "a", "b") })
	}
	starts.Wait()
	for _, seat := range owner.ok("start_work").has("started.#", 0).at("sessions").([]any) {
		handoff := owner.ok("get_artifact", "name", rules.HandoffName(seat.(object)["role"].(string))).text("content")
		if orders := shop.orders[uuid.MustParse(seat.(object)["session_id"].(string))]; len(orders) != 1 || !strings.HasSuffix(orders[0], handoff) {
			t.Errorf("%v was sent %q", seat, orders)
		}
	}
}

func TestOnlyAReadyRelayWithAHostedSeatStarts(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.owner.call("start_work").refused(409, "SESSION_NOT_ACTIVE", "status", "active")
		tb.finish()
		tb.owner.call("start_work").refused(400, "INVALID_REQUEST")
		tb.a.call("start_work").refused(403, "FORBIDDEN")
		tb.a.call("get_work").refused(403, "FORBIDDEN")
	})
}

func TestOnlyASessionThatAgreedIsStarted(t *testing.T) {
	departures := map[string]func(party, *builders){
		"deleted": func(owner party, shop *builders) {
			shop.gone = uuid.MustParse(owner.ok("get_state").text("participants.0.session_id"))
		},
		"replaced": func(owner party, shop *builders) {
			_, err := driver{owner.Service, seatKey{uuid.MustParse(owner.id), "a"}, shop}.newSession(t.Context(), "coder")
			owner.must(err)
		},
	}
	for name, depart := range departures {
		t.Run(name, func(t *testing.T) {
			owner, shop := readyToStart(newFixture(t), "a", "b")
			depart(owner, shop)
			for range 2 {
				owner.call("start_work").refused(409, "SEAT_REFUSED", "role", "a")
			}
			shop.gone = uuid.MustParse(owner.ok("get_work").lists("sessions", "role", "b").text("sessions.0.session_id"))
			if len(shop.orders) != 1 || len(shop.orders[shop.gone]) != 1 {
				t.Errorf("the orders are %v", shop.orders)
			}
			owner.ok("get_work").has("sessions.0.state", "deleted")
		})
	}
}

func TestWorkNamesTheFilesOfTheOtherRole(t *testing.T) {
	owner, shop := readyToStart(newFixture(t), "a", "b")
	shop.report = progress.Report{State: "idle", Branch: "turnlog/1", Folder: "shop/", Files: []progress.File{
		{Path: "server/main.go"}, {Path: "shop/web/app.js"}, {Path: "README.md"}, {Path: "mine.js", OldPath: "Web/app.js"},
	}}
	owner.ok("start_work")
	owner.ok("get_work").lists("sessions.0.files", "belongs_to", nil, "b", nil, "b").lists("sessions.1.files", "belongs_to", "a", nil, nil, nil)
}

func TestAFullRelayThatIsReadyStillStarts(t *testing.T) {
	f := newFixture(t)
	owner, shop := readyToStart(f, "a")
	table{a: owner}.fill(0)
	f.must(f.Host(shop))
	owner.ok("start_work").has("started", []string{"a"})
	owner.ok("get_state").has("full", true, "needs_owner", nil, "participants.0.started", true)
}
