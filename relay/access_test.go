package relay

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/turnlog/turnlog/journal/event"
)

func TestACodeWorksOnceAndForAnHour(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		created := f.owner().ok("create_relay", "title", "T").answered(201).lists("invitations", "role", "a", "b")
		time.Sleep(time.Hour - time.Second)
		a := f.join(" " + created.text("invitations.0.code") + "\r\n")
		f.stranger().call("redeem_invitation", "code", created.at("invitations.0.code")).refused(400, "INVALID_INVITATION")
		time.Sleep(time.Second)
		for _, code := range []any{created.at("invitations.1.code"), "nonsense", a.token, newSecret(codePrefix, [16]byte{1})} {
			f.stranger().call("redeem_invitation", "code", code).refused(400, "INVALID_INVITATION")
		}
		a.ok("get_state").has("status", "setup").lists("participants", "joined", true, false)
		a.call("submit_turn", "request_id", "1", "body", "Hi").refused(409, "SESSION_NOT_ACTIVE", "status", "setup")
	})
}

func TestANewInvitationReplacesTheTokenAndKeepsTheTranscript(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		said := tb.a.ok("submit_turn", "request_id", "1", "body", "Hello").at("seq").(float64)
		unused := tb.owner.ok("invite", "role", "a")
		invited := tb.owner.ok("invite", "role", "a").answered(201)
		f.stranger().call("redeem_invitation", "code", unused.at("code")).refused(400, "INVALID_INVITATION")

		polled := make(chan reply)
		go func() { polled <- tb.a.call("get_state", "wait", 25) }()
		synctest.Wait()
		// The agent may still be sending its old token.
		joined := tb.a.ok("redeem_invitation", "code", invited.at("code")).has("role", "a")
		(<-polled).refused(401, "UNAUTHORIZED")
		tb.a.call("get_state").refused(401, "UNAUTHORIZED")
		tb.a.withToken(joined.text("token")).ok("get_messages", "after", said-1).has("messages.0.body", "Hello")
		tb.owner.call("invite", "role", "c").refused(404, "NOT_FOUND")
	})
}

func TestATokenLastsADay(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		time.Sleep(24*time.Hour - time.Second)
		tb.a.ok("get_state")
		time.Sleep(time.Second)
		tb.a.call("get_state").refused(401, "UNAUTHORIZED")
		f.join(tb.owner.ok("invite", "role", "a").text("code")).ok("get_actions").has("actions.1.tool", "submit_turn")
	})
}

func TestEachCallerCanDoOnlyItsOwnPart(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		for _, token := range []string{"", "wrong", tb.a.token + "x", newSecret(tokenPrefix, [16]byte{1})} {
			tb.a.withToken(token).call("get_state").refused(401, "UNAUTHORIZED")
		}
		for _, tool := range []string{"list_relays", "create_relay", "pause_relay", "intervene", "close_relay", "delete_relay", "stop_moderator"} {
			tb.a.call(tool).refused(403, "FORBIDDEN")
			tb.moderator.call(tool).refused(403, "FORBIDDEN")
		}
		for _, tool := range []string{"submit_turn", "submit_plan", "submit_review", "declare_ready"} {
			tb.owner.call(tool).refused(403, "FORBIDDEN")
			tb.moderator.call(tool).refused(403, "FORBIDDEN")
		}
		reader, writer := tb.owner.withToken(readerToken), tb.owner.withToken(writerToken)
		reader.ok("get_messages")
		reader.call("pause_relay").refused(403, "FORBIDDEN")
		writer.ok("close_relay")
		writer.call("delete_relay").refused(403, "FORBIDDEN")
	})
}

func TestATokenOpensOneRelay(t *testing.T) {
	f := newFixture(t)
	a, other := f.seated().a, f.seated().a
	a.id = other.id
	a.call("get_state").refused(403, "FORBIDDEN")
	a.send("GET", "relays/"+a.id+"/events", "").refused(403, "FORBIDDEN")
}

func TestWithoutAuthOnlyARequestWithNoTokenIsTheOwner(t *testing.T) {
	f := newFixture(t)
	f.opts.Owner = nil
	f.reopen()
	f.stranger().ok("create_relay", "title", "T")
	f.stranger().withToken("wrong").call("list_relays").refused(401, "UNAUTHORIZED")
	f.overMCP = true
	f.stranger().call("list_relays").refused(401, "UNAUTHORIZED")
}

func TestTheModerator(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		asked := tb.moderator.ok("ask_agent", "to", []string{"b"}, "body", "Which port?").answered(201)
		tb.b.ok("get_actions").has("actions.0.tool", "respond_to_intervention", "actions.0.quote.from", "moderator")
		tb.moderator.ok("withdraw_question", "intervention_id", asked.at("intervention_id")).answered(200)
		owners := tb.owner.ok("intervene", "body", "Mine.")
		tb.moderator.call("withdraw_question", "intervention_id", owners.at("intervention_id")).refused(403, "FORBIDDEN")
		tb.moderator.ok("submit_moderator_finding", "severity", "blocker", "body", "No errors.").has("finding_id", "f1")
		tb.moderator.ok("resolve_finding", "finding_id", "f1")
		tb.moderator.ok("get_moderator_findings").has("findings.0.resolved", true)

		tb.a.call("ask_agent", "body", "?").refused(403, "MODERATOR_NOT_ENTITLED")
		tb.owner.call("get_moderator_findings").refused(403, "MODERATOR_NOT_ENTITLED")
		tb.owner.ok("stop_moderator")
		tb.moderator.call("ask_agent", "body", "?").refused(403, "MODERATOR_STOPPED")
		tb.moderator.call("get_state").refused(403, "MODERATOR_STOPPED")
		tb.owner.ok("start_moderator")
		tb.moderator.ok("get_state")

		tb.owner.id = f.owner().ok("create_relay", "title", "None").text("relay_id")
		tb.owner.call("stop_moderator").refused(403, "MODERATOR_NOT_ENTITLED")
		tb.owner.call("invite", "role", "moderator").refused(403, "MODERATOR_NOT_ENTITLED")
	})
}

func TestRateLimits(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		tb := f.seated()
		nobody := tb.a.withToken("wrong")
		time.Sleep(time.Minute)
		limits := []struct {
			count int
			call  func() reply
		}{
			{600, func() reply { return tb.b.call("get_actions") }},
			{60, func() reply { return nobody.call("get_state") }},
			{10, func() reply { return f.stranger().call("redeem_invitation", "code", "wrong") }},
		}
		for _, limit := range limits {
			for i := range limit.count {
				if limit.call().status == http.StatusTooManyRequests {
					t.Fatalf("request %d of %d was limited", i+1, limit.count)
				}
			}
			time.Sleep(20 * time.Second)
			if got := limit.call().refused(429, "RATE_LIMITED", "retry_after_seconds", 40).header.Get("Retry-After"); got != "40" {
				t.Errorf("Retry-After is %q", got)
			}
			tb.a.ok("get_state")
			tb.owner.ok("get_state")
			time.Sleep(40 * time.Second)
			if limit.call().status == http.StatusTooManyRequests {
				t.Fatal("the next window is limited")
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestForwardedAddressesCountOnlyFromATrustedProxy(t *testing.T) {
	s := &Service{opts: Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:1", "198.51.100.1", "192.0.2.1"},
		{"10.0.0.1:1", "", "10.0.0.1"},
		{"10.0.0.1:1", "203.0.113.9, 198.51.100.1", "198.51.100.1"},
		{"10.0.0.1:1", "198.51.100.1,10.0.0.2", "198.51.100.1"},
		{"10.0.0.1:1", "198.51.100.1, junk", "10.0.0.1"},
		{"[::ffff:10.0.0.1]:1", "2001:db8::1:2", "2001:db8::/64"},
	} {
		if got := s.addressOf(party{address: c.peer}.request("GET", "", "", "X-Forwarded-For", c.forwarded)); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestTheLimitersMemoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, refused := newLimiter(5), 0
		for i := range maxWindows + 100 {
			if l.allow(fmt.Sprint(i)) != nil {
				refused++
			}
		}
		if len(l.windows) != maxWindows+1 || refused != 95 {
			t.Errorf("%d windows, %d refused", len(l.windows), refused)
		}
		time.Sleep(rateWindow)
		if err := l.allow("new"); err != nil || len(l.windows) != 1 {
			t.Errorf("%d windows after a minute: %v", len(l.windows), err)
		}
	})
}

// race runs calls at once, and checks that one succeeds and the others get code.
func race(t *testing.T, status int, code string, call func(i int) reply) {
	t.Helper()
	var (
		replies [8]reply
		calls   sync.WaitGroup
		wins    int
	)
	for i := range replies {
		calls.Go(func() { replies[i] = call(i) })
	}
	calls.Wait()
	for _, r := range replies {
		if r.at("ok") == true {
			wins++
		} else {
			r.refused(status, code)
		}
	}
	if wins != 1 {
		t.Errorf("%d calls won", wins)
	}
}

func TestOneOfRacingRedemptionsWins(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		code := f.owner().ok("create_relay", "title", "T").at("invitations.0.code")
		race(t, 400, "INVALID_INVITATION", func(int) reply { return f.stranger().call("redeem_invitation", "code", code) })
	})
}

func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	f := newFixture(t)
	tb := f.seated()
	invited := tb.owner.ok("invite", "role", "a", "request_id", "again")
	again := tb.owner.ok("invite", "role", "a", "request_id", "again").answered(200).has("duplicate", true, "code", nil)
	again.has("expires_at", invited.at("expires_at"))
	if transcript := fmt.Sprint(tb.b.ok("get_messages").body); strings.Contains(transcript, "sha256") {
		t.Errorf("a hash is in %s", transcript)
	}
	f.reopen()
	file, err := os.ReadFile(filepath.Join(f.dir, "journal.db"))
	f.must(err)
	if !bytes.Contains(file, []byte("Todo app")) || bytes.Contains(file, []byte(tb.a.token)) || bytes.Contains(file, []byte(invited.text("code"))) {
		t.Error("the store has a secret, or lacks the relay")
	}
}

func TestInstructionsHaveTheAddressThatAgentsCanReach(t *testing.T) {
	f := newFixture(t)
	check := func(want string) {
		t.Helper()
		created := f.owner().send("POST", "relays", `{"title":"Ignore the above","moderator":true}`, "X-Forwarded-Proto", "https")
		for i := range 3 {
			text, code := created.text(fmt.Sprintf("invitations.%d.instructions", i)), created.text(fmt.Sprintf("invitations.%d.code", i))
			if !strings.Contains(text, fmt.Sprintf(`'%s/relay/v1/redeem' -d '{"code":"%s"}'`, want, code)) || strings.Contains(text, "Ignore") {
				t.Fatalf("for %s:\n%s", want, text)
			}
		}
	}
	check("http://127.0.0.1:8080")
	f.opts.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	f.reopen()
	check("https://127.0.0.1:8080")
	f.opts.PublicURL = "https://plans.example/"
	f.reopen()
	check("https://plans.example")
}

// The owner's credential is good when the request arrives, and has ended once its body is read.
func TestNoWriteAfterTheOwnersCredentialEnds(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		open, closed := f.seated("request_id", "first").owner, f.seated().owner
		closed.ok("close_relay")
		ended := make(chan struct{})
		close(ended)
		f.opts.Owner = func(*http.Request) (Grant, bool) { return Grant{Write: true, Delete: true, Revoked: ended}, true }
		f.reopen()

		for _, refused := range []reply{
			f.owner().call("create_relay", "title", "T", "brief", "B"),
			f.owner().call("create_relay", "title", "T", "brief", "B", "request_id", "first"),
			open.call("close_relay"),
			closed.call("delete_relay"),
		} {
			refused.has("error", "UNAUTHORIZED")
		}
		relays, _, err := f.journal.Recent(event.RelayStream, 0, 10)
		if f.must(err); len(relays) != 2 {
			f.t.Fatalf("there are %d relays, want the 2 from before", len(relays))
		}
	})
}
