package relay

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

func (tb table) replace(role string) party {
	tb.a.t.Helper()
	return tb.a.join(tb.owner.ok("invite", "role", role).text("code"))
}

func TestANewcomerGivesItsOwnSignature(t *testing.T) {
	signed := map[string]func(table){
		"approval":  func(tb table) { tb.a.review(tb.a.ok("submit_plan", "contract", contract("Todos")), "approve") },
		"receipt":   func(tb table) { tb.freeze(); tb.a.receive("a") },
		"readiness": func(tb table) { tb.a.ok("declare_ready", readiness(tb.freeze(), tb.a.receive("a"))...) },
	}
	for name, sign := range signed {
		for _, paused := range []bool{false, true} {
			t.Run(name+map[bool]string{true: " in a pause"}[paused], func(t *testing.T) {
				tb := newFixture(t).seated()
				if sign(tb); paused {
					tb.owner.ok("pause_relay")
				}
				if tb.a = tb.replace("a"); paused {
					tb.owner.ok("resume_relay")
				}
				tb.a.reopen()
				tb.a.ok("get_state").has("status", "active", "actions.0.tool", "submit_review", "participants.0.received", false, "participants.0.ready", false)

				plan := tb.a.ok("get_plan").has("reviews.#", 0)
				tb.b.review(plan, "approve").has("status", "active")
				tb.a.review(plan, "approve").has("status", "handoff")
				manifest := tb.a.ok("get_artifacts")
				tb.b.ok("declare_ready", readiness(manifest, tb.b.receive("b"))...).has("status", "handoff")
				tb.a.ok("declare_ready", readiness(manifest, tb.a.receive("a"))...).has("status", "ready")
			})
		}
	}
}

func TestASeatsNewSessionIsANewcomer(t *testing.T) {
	tb := newFixture(t).seated()
	tb.freeze()
	tb.host("b")
	_, err := driver{Service: tb.a.Service, seatKey: seatKey{uuid.MustParse(tb.a.id), "b"}, sessions: &builders{}}.newSession(t.Context(), "coder")
	tb.a.must(err)
	tb.a.ok("get_state").has("status", "active", "reason", "newcomer", "reviews", 0, "manifest_sha256", nil)
}

func TestANewcomerVoidsNothingThatItWouldNotInherit(t *testing.T) {
	tb := newFixture(t).seated()
	tb.b.review(tb.a.ok("submit_plan", "contract", contract("Todos")), "approve")
	tb.a = tb.replace("a")
	tb.a.ok("get_plan").lists("reviews", "role", "b")

	tb.freeze()
	tb.owner.ok("invite", "role", "b")
	tb.replace("moderator").ok("get_state").has("status", "handoff")
	manifest := tb.a.ok("get_artifacts")
	tb.a.ok("declare_ready", readiness(manifest, tb.a.receive("a"))...)
	tb.b.ok("declare_ready", readiness(manifest, tb.b.receive("b"))...)
	tb.replace("a").ok("get_artifacts").has("manifest_sha256", manifest.at("manifest_sha256"))
	tb.a.reopen()
	tb.owner.ok("get_state").has("status", "ready").lists("participants", "newcomer", true, nil, nil).
		lists("participants", "received", false, true, false).lists("participants", "ready", false, true, false)
	tb.owner.ok("get_plan").lists("reviews", "role", "b", "a").lists("reviews", "replaced", nil, true)
}

// joinAsInTheFirstRelease stores a newcomer to a's role, and voids nothing.
func (tb table) joinAsInTheFirstRelease() {
	joined, err := encode(rules.Event{V: rules.Format, Type: rules.RoleJoined, By: "a", Role: "a"})
	tb.a.must(err)
	_, err = tb.a.journal.Append(tb.a.closing, streamOf(uuid.MustParse(tb.a.id)), joined)
	tb.a.must(err)
	tb.a.reopen()
}

func TestAStoredNewcomerGivesItsOwnApproval(t *testing.T) {
	tb := newFixture(t).seated()
	plan := tb.a.ok("submit_plan", "contract", contract("Todos"))
	tb.a.review(plan, "approve")
	tb.joinAsInTheFirstRelease()
	tb.b.review(plan, "approve").has("status", "active")
	tb.a.ok("get_state").has("actions.0.tool", "submit_review")
	tb.a.review(plan, "approve").has("status", "handoff")
	tb.owner.ok("get_state").has("participants.0.newcomer", nil)
}

func TestAStoredRelayKeepsTheStatusThatItHad(t *testing.T) {
	tb := newFixture(t).seated()
	manifest := tb.freeze()
	tb.a.ok("declare_ready", readiness(manifest, tb.a.receive("a"))...)
	tb.joinAsInTheFirstRelease()
	tb.a.ok("get_state").has("status", "handoff", "actions.0.tool", "confirm_receipt")
	tb.b.ok("declare_ready", readiness(manifest, tb.b.receive("b"))...).has("status", "handoff")
	tb.owner.ok("get_artifacts").has("artifacts", manifest.at("artifacts"))
}

func TestTheStateShowsWhichInvitationWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newFixture(t).seated()
		invited := func(until any) { t.Helper(); tb.owner.ok("get_state").has("participants.0.invited_until", until) }
		invited(nil)
		invited(tb.owner.ok("invite", "role", "a").at("expires_at"))
		time.Sleep(time.Minute)
		invited(tb.owner.ok("invite", "role", "a").at("expires_at"))
		time.Sleep(rules.CodeLife)
		invited(nil)
	})
}
