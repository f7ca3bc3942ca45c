//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	hookSecret = "whsec_dHVybmxvZy10ZXN0LXNlY3JldC0wMTIzNDU2Nzg5"
	hookPath   = "/services/T0/B0/hidden-path"
)

// hookMessage is what a receiver was sent.
type hookMessage struct {
	ID   string `json:"-"`
	Type string
	Data struct {
		SessionID  string `json:"session_id"`
		RelayID    string `json:"relay_id"`
		JournalSeq uint64 `json:"journal_seq"`
		Gate       struct{ ID string }
		Error      struct{ Message string }

		Title, Owner, URL, Action, Reason, Need, Question string
	}
}

// hookReceiver checks each request with the Standard Webhooks library.
type hookReceiver struct {
	t    *testing.T
	url  string
	down atomic.Bool

	mu       sync.Mutex
	accepted []hookMessage
}

func newHookReceiver(t *testing.T) *hookReceiver {
	verifier, err := standardwebhooks.NewWebhook(hookSecret)
	harness.Must(t, err)
	r := &hookReceiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || r.down.Load() { // A kill can cut a request off.
			http.Error(w, "cannot POST "+request.URL.Path, http.StatusBadGateway)
			return
		}
		m := hookMessage{ID: request.Header.Get("webhook-id")}
		if err := verifier.Verify(body, request.Header); err != nil || json.Unmarshal(body, &m) != nil {
			t.Errorf("got %s: %v", body, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.accepted = append(r.accepted, m)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + hookPath
	return r
}

// options give a server the hook "ci", and more lines of the config file.
func (r *hookReceiver) options(more string) harness.Options {
	config := filepath.Join(r.t.TempDir(), "turnlog.toml")
	harness.Must(r.t, os.WriteFile(config, []byte("[webhooks.ci]\nurl = \"${HOOK_URL}\"\nsecret_env = \"HOOK_SECRET\"\n"+more), 0o600))
	return harness.Options{Args: []string{"--config", config}, Env: []string{"HOOK_URL=" + r.url, "HOOK_SECRET=" + hookSecret}}
}

// about returns the messages about a session or a relay without their repeats, which must be the same event.
func (r *hookReceiver) about(id string) (firsts []hookMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.accepted {
		if m.Data.SessionID+m.Data.RelayID != id {
			continue
		}
		i := slices.IndexFunc(firsts, func(first hookMessage) bool { return first.ID == m.ID || first.Data.JournalSeq == m.Data.JournalSeq })
		if i < 0 {
			firsts = append(firsts, m)
		} else if firsts[i].ID != m.ID || firsts[i].Data.JournalSeq != m.Data.JournalSeq {
			r.t.Errorf("%+v is half a repeat of %+v", m, firsts[i])
		}
	}
	return firsts
}

// awaits wants just these types of message about a session or a relay, in this order.
func (r *hookReceiver) awaits(id string, types ...string) (got []hookMessage) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint("the messages ", types), func() bool { got = r.about(id); return len(got) >= len(types) })
	if !slices.EqualFunc(got, types, func(m hookMessage, want string) bool { return m.Type == want }) {
		r.t.Fatalf("got %+v, want %v", got, types)
	}
	return got
}

func TestAWebhookTellsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	r := newHookReceiver(t)
	u := newCLIUser(t, harness.Options{})
	old := u.start("before the hook", "idle")
	hooked := r.options("[serve]\npublic_url = \"https://turnlog.example/\"\n")
	harness.Must(t, u.Stop())
	u.Args, u.Env = hooked.Args, hooked.Env
	harness.Must(t, u.Restart())

	id := u.start("/tool", "waiting_on_gate")
	u.ok("update", id, "--title", "配置を直す")
	u.ok("answer", id, "always")
	u.await(id, "idle")
	u.ok("send", id, "/tool", "--wait") // whose gate waits for nobody
	u.exits(3, "", "send", id, "/fail", "--wait")
	got := r.awaits(id, "gate.opened", "gate.resolved", "turn.done", "turn.done", "turn.failed")
	if last := got[4].Data; got[0].Data.Gate.ID == "" || got[1].Data.Gate != got[0].Data.Gate || last.Title != "配置を直す" || last.URL != "https://turnlog.example/#/sessions/"+id {
		t.Errorf("got %+v", got)
	}
	if got[1].Data.Action != "Approve always for this workspace" || got[4].Data.Error.Message == "" {
		t.Errorf("got %+v", got)
	}

	fork, export := strings.TrimSpace(u.ok("fork", id)), u.ok("export", old)
	u.ok("rm", old)
	cliExits(t, u.pipe(export, "import", "-"), 0, "")
	for _, session := range []string{fork, old} {
		u.ok("send", session, "/slow 100000")
		u.await(session, "running")
	}
	harness.Must(t, u.Stop())
	for _, session := range []string{fork, old} { // The shutdown itself has told of them.
		if got := r.awaits(session, "turn.interrupted"); got[0].Data.Reason != "shutdown" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAWebhookLosesNothingInKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	r := newHookReceiver(t)
	u := newCLIUser(t, r.options(""))
	ids := []string{u.start("a", "idle"), u.start("b", "idle"), u.start("c", "idle")}
	want := []string{"turn.done"}
	for round := range 4 {
		r.down.Store(round%2 == 1)
		for _, id := range ids {
			u.ok("send", id, "more", "--wait")
			u.exits(3, "", "send", id, "/fail", "--wait")
		}
		want = append(want, "turn.done", "turn.failed")
		harness.Must(t, u.Restart())
	}
	u.ok("send", ids[0], "/slow 100000")
	u.await(ids[0], "running")
	harness.Must(t, u.Restart())

	harness.Eventually(t, "the last error", func() bool { return strings.Contains(u.ok("webhook", "list"), "502 Bad Gateway") })
	u.exits(1, "the receiver answered 502", "webhook", "test", "ci")
	u.exits(1, "no webhook has this name", "webhook", "test", "other")
	metrics, err := u.Metrics()
	harness.Must(t, err)
	if shown := u.ok("webhook", "list", "--json") + u.Log() + fmt.Sprint(metrics); metrics[`turnlog_webhook_backlog{webhook="ci"}`] < 6 ||
		strings.Contains(shown, "hidden-path") || strings.Contains(shown, hookSecret) {
		t.Errorf("got %s", shown)
	}

	r.down.Store(false)
	r.awaits(ids[0], append(slices.Clone(want), "turn.interrupted")...)
	if got := r.awaits(ids[1], want...)[0].Data.URL; got != u.URL+"/#/sessions/"+ids[1] {
		t.Errorf("the link is %s", got)
	}
	r.awaits(ids[2], want...)
	u.ok("webhook", "test", "ci")
	r.awaits("", "webhook.test")
}

func TestAWebhookInACopyOfTheStore(t *testing.T) {
	t.Parallel()
	r, folder := newHookReceiver(t), t.TempDir()
	replica, backup, restored := filepath.Join(folder, "replica"), filepath.Join(folder, "backup"), filepath.Join(folder, "restored")
	opts := r.options("")
	opts.Args = append(opts.Args, "--replica", replica)
	u := newCLIUser(t, opts)
	u.Args = u.Args[:2]
	id := u.start("delivered", "idle")
	r.awaits(id, "turn.done")
	r.down.Store(true)
	u.exits(3, "", "send", id, "/fail", "--wait")
	harness.Must(t, os.Mkdir(backup, 0o700))
	u.ok("backup", filepath.Join(backup, "journal.db"))
	harness.Must(t, u.Stop())
	r.down.Store(false)
	cliExits(t, harness.Run(t, "restore", "--from", replica, "--data", restored), 0, "")
	cliExits(t, harness.Run(t, "compact", "--data", u.Data), 0, "")

	for data, owed := range map[string]bool{u.Data: true, backup: true, restored: false} {
		r.mu.Lock()
		r.accepted = r.accepted[:1] // A copy may repeat the first.
		r.mu.Unlock()
		u.Data = data
		harness.Must(t, u.Restart())
		if u.ok("send", id, "new", "--wait"); owed {
			r.awaits(id, "turn.done", "turn.failed", "turn.done")
		} else {
			r.awaits(id, "turn.done", "turn.done")
		}
		harness.Must(t, u.Stop())
	}
}

func TestNoChildInheritsAWebhooksSecrets(t *testing.T) {
	t.Parallel()
	r, seen := newHookReceiver(t), filepath.Join(t.TempDir(), "environment")
	opts := r.options(fmt.Sprintf("headers = { X-Key = \"${HOOK_KEY}\" }\n[agents.a]\nkind = \"acp\"\ncommand = [\"sh\", \"-c\", \"env > %s\"]\n", seen))
	opts.Env = append(opts.Env, "HOOK_KEY=k3y", "HOOK_COPY="+hookSecret, "HARMLESS=kept")
	u := newCLIUser(t, opts)
	u.exits(3, "", "send", "new", "hello", "--wait")
	environment, err := os.ReadFile(seen)
	harness.Must(t, err)
	if lines := "\n" + string(environment); strings.Contains(lines, "\nHOOK_") || !strings.Contains(lines, "\nHARMLESS=kept") {
		t.Error("the agent has a HOOK_ variable, or lacks HARMLESS")
	}
}

func TestDoctorTriesWebhooksAndNotifiesNobody(t *testing.T) {
	t.Parallel()
	r := newHookReceiver(t)
	nobody, err := harness.FreeAddr()
	harness.Must(t, err)
	opts := r.options(fmt.Sprintf("[webhooks.unsigned]\nurl = %q\n[webhooks.gone]\nurl = \"http://%s%s\"\n[webhooks.wrong]\nurl = \"x\"\n", r.url, nobody, hookPath))
	binary, err := harness.Binary()
	harness.Must(t, err)
	cmd := harness.Command(binary, append([]string{"doctor"}, opts.Args...)...)
	cmd.Env = append(cmd.Env, opts.Env...)
	report := cliExits(t, harness.Finish(t, cmd), 1, "")
	cliHas(t, report, "webhooks.wrong.url", "Webhook ci", "It answers", "Webhook unsigned", "not signed", "Webhook gone", "connection refused")
	if strings.Contains(report, "hidden-path") || len(r.about("")) > 0 {
		t.Errorf("the receiver got %v, and the report is %s", r.about(""), report)
	}
}

func TestAWebhookTellsOfARelay(t *testing.T) {
	t.Parallel()
	r := newHookReceiver(t)
	u := newCLIUser(t, r.options("events = ['relay.needs_owner', 'relay.ready']\n[serve]\npublic_url = 'https://turnlog.example'"))
	printed := u.ok("relay", "create", "Todo app", "--roles", "a,b", "--brief", "Plan it.")
	cliHas(t, printed, "https://turnlog.example/relay/")
	codes := regexp.MustCompile(`tl_invite_\w+`).FindAllString(printed, -1)
	owner := relayParty{t: t, server: u.Server, id: regexp.MustCompile(`Created relay (\S+)\.`).FindStringSubmatch(printed)[1]}
	a, b := owner.join(codes[0]), owner.join(codes[1])
	unwanted := u.start("a turn", "idle")

	a.call("POST", "questions", `{"to":"owner","body":"Which port?","blocking":true}`)
	u.ok("relay", "settle", owner.id, "q1", "8080")
	a.do("submit_plan")
	for _, tool := range []string{"submit_review", "confirm_receipt", "declare_ready"} {
		a.do(tool)
		b.do(tool)
	}
	got := r.awaits(owner.id, "relay.needs_owner", "relay.ready")[0].Data
	if got.Title != "Todo app" || got.Need != "question" || got.Question != "Which port?" || got.URL != "https://turnlog.example/#/relays/"+owner.id || r.about(unwanted) != nil {
		t.Errorf("got %+v, and %+v", got, r.about(unwanted))
	}
}

func TestAWebhookTellsOfARelayThatIsPausedOrFull(t *testing.T) {
	t.Parallel()
	r := newHookReceiver(t)
	u := newCLIUser(t, r.options(""))
	owner, created := createRelay(t, u.Server, `{"title":"Long talk","roles":["a","b"],"max_turns":200}`)
	parties := []relayParty{owner.join(created.Invitations[0].Code), owner.join(created.Invitations[1].Code)}
	u.ok("relay", "pause", owner.id) // Its owner knows of this. Each resume adds 200 turns, and about 512 fill it.
	u.ok("relay", "resume", owner.id)

	turn := 0
	talkUntilRefused := func() {
		for ; ; turn++ {
			p, body := parties[turn%2], map[string]string{"request_id": fmt.Sprint(turn), "body": strings.Repeat(`"`, 32<<10)}
			if u.Call("POST", p.path("turns"), body, nil, "Authorization", "Bearer "+p.token) != nil {
				return
			}
		}
	}
	talkUntilRefused()
	if got := r.awaits(owner.id, "relay.needs_owner")[0].Data; got.Need != "paused" || got.Reason != "max_turns" {
		t.Errorf("got %+v", got)
	}
	u.ok("relay", "resume", owner.id)
	talkUntilRefused()
	if got := r.awaits(owner.id, "relay.needs_owner", "relay.needs_owner")[1].Data; got.Need != "full" || got.Title != "Long talk" {
		t.Errorf("got %+v", got)
	}
}
