//go:build e2e

package console

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// stagedRelay is a relay that both agents have joined.
type stagedRelay struct {
	owner, first, second *consoleAgent
	page                 string // the end of its address
}

// stageRelay creates one with the roles backend and frontend, unless settings, which are members of a JSON object, say otherwise.
func stageRelay(t *testing.T, s *harness.Server, settings string) stagedRelay {
	var created struct {
		RelayID     string `json:"relay_id"`
		Invitations []struct{ Role, Code string }
	}
	harness.Must(t, s.Call("POST", "/relay/v1/relays", `{"title":"Shop","roles":["backend","frontend"]`+settings+`}`, &created))
	path, agents := "/relay/v1/relays/"+created.RelayID+"/", make([]*consoleAgent, 2)
	for i, invitation := range created.Invitations {
		var joined struct{ Token string }
		harness.Must(t, s.Call("POST", "/relay/v1/redeem", map[string]string{"code": invitation.Code}, &joined))
		agents[i] = &consoleAgent{t, s, invitation.Role, path, joined.Token}
	}
	return stagedRelay{&consoleAgent{t, s, "owner", path, ""}, agents[0], agents[1], "/#/relays/" + created.RelayID}
}

func (r stagedRelay) freeze(contract string) {
	r.first.call("POST", "plan", contract)
	r.first.approve()
	r.second.approve()
}

func (r stagedRelay) patch(steps string) {
	r.first.call("POST", "plan/patch", fmt.Sprintf(`{"expected_parent_id":%q,"patch":[%s]}`, r.first.call("GET", "plan", nil)["revision_id"], steps))
}

func (r stagedRelay) has(field string, want any) {
	r.owner.t.Helper()
	if got := r.owner.call("GET", "state", nil)[field]; fmt.Sprint(got) != fmt.Sprint(want) {
		r.owner.t.Errorf("%s is %v, not %v", field, got, want)
	}
}

// pressTwice presses a control, and the same place again as soon as the page shows what the first press did.
func pressTwice(tab *browser.Tab, name, outcome string) {
	tab.T.Helper()
	x, y := tab.Find(name)
	// The page itself makes the second press, so that no delay of the test's turns it into a deliberate one.
	tab.Until(`(window.pressed = false, new MutationObserver((_, watcher) => {
		if (!(`+outcome+`)) return;
		watcher.disconnect();
		setTimeout(() => (document.elementFromPoint(%s, %s).click(), window.pressed = true), 100);
	}).observe(document.body, {subtree: true, childList: true}), true)`, x, y)
	tab.Click(name)
	tab.Until(`window.pressed && !document.querySelector("[aria-busy]")`)
}

func TestRelayPageTakesADoublePressOnce(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	r := stageRelay(t, s, "")
	for _, body := range []string{"Use server/__init__.py.", "Use Redis."} {
		r.first.call("POST", "decisions", map[string]string{"body": body})
	}
	tab := browser.Open(t, s.URL+r.page)
	tab.Shows(".gate .plain", "Use server/__init__.py.", "Use Redis.")
	pressTwice(tab, "Accept", `$(".gate").length === 1`)
	r.has("open_records", 1)

	pressTwice(tab, "Pass the turn", `text(".people .state") === "Joined|Has the turn"`)
	r.has("turn_holder", "frontend")
	pressTwice(tab, "Pause", `text(".bar .state") === "Paused"`)
	r.has("status", "paused")
	tab.Shows(".summary", "Paused. The turn is with frontend. Resuming adds 40 turns to the 40 left.")

	r.owner.call("POST", "decisions/d2/reject", nil)
	tab.Shows(".fate", "owner rejected decision d2.")
}

func TestRelayPageKeepsWhatTheOwnerWrites(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network, r := startConsoleNetwork(t, s), stageRelay(t, s, "")
	r.first.call("POST", "questions", `{"to":"owner","body":"Which port?"}`)
	tab := browser.Open(t, network.URL+r.page)
	tab.Write(".gate input", "Eighty")
	tab.Write(".composer textarea", "Mind the")
	const kept = `$(".gate input")[0].value === "Eighty" && $(".composer textarea")[0].value === "Mind the"`
	tab.Click("Inbox")
	tab.Shows(".empty h2", "Nothing needs you")
	tab.Until(`(history.back(), true)`)
	tab.Until(kept)
	tab.Do(chromedp.Reload())
	tab.Until(kept)

	arrived, release := make(chan struct{}), make(chan struct{})
	undo := network.intercept("interventions", func(w http.ResponseWriter, req *http.Request) {
		close(arrived)
		<-release
		pass(s, w, req)
	})
	tab.Click("Intervene")
	<-arrived
	tab.Until(`($(".composer textarea")[0].focus(), $(".composer textarea")[0].setSelectionRange(99, 99), true)`)
	tab.Write(".composer textarea", " accents.")
	close(release)
	tab.Until(`$(".composer textarea")[0].value === "accents."`)
	undo()

	tab.Write(".composer textarea", strings.Repeat("long ", 7000))
	tab.Click("Intervene")
	tab.Mentions(".toast", "That text is too long.")
	tab.Until(`$(".composer textarea")[0].value.length > 35000`)
	tab.Until(`($(".composer textarea")[0].select(), true)`)
	tab.Write(".composer textarea", "  ")
	tab.Until(`$(".composer textarea")[0].validationMessage === "Write something other than spaces."`)
}

// pass hands an intercepted request to the server, and its reply to w.
func pass(s *harness.Server, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply, err := s.Do(r.Method, r.URL.RequestURI(), string(body))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body)
}

func TestRelayFormCreatesOneRelayAndSpeaksPlainly(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := browser.Open(t, network.URL+"/#/relays/new")
	retype := func(field, text string) {
		tab.Until(`($(%s)[0].select(), true)`, field)
		tab.Write(field, text)
	}
	tab.Write("[name=title]", "Search")
	retype("[name=turns]", "99999")
	tab.Until(`$("[name=turns]")[0].validity.rangeOverflow`)
	retype("[name=turns]", "7")
	retype("[name=role]", "Frontend")
	tab.Click("Create the relay")
	tab.Shows(".problem", "Give the two roles different names.")
	retype("[name=role]", "backend")

	undo := network.intercept("relays", func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			_, _ = s.Do(r.Method, r.URL.Path, string(body))
		}
		panic(http.ErrAbortHandler)
	})
	tab.Click("Create the relay")
	tab.Shows(".problem", "The server cannot be reached.")
	undo()
	tab.Do(chromedp.Reload())
	tab.Click("Create the relay")
	joinFromConsole(tab, s, "backend")
	joinFromConsole(tab, s, "frontend")
	tab.Shows(".summary", "7 turns left before it pauses.")
	var list struct{ Relays []any }
	if harness.Must(t, s.Call("GET", "/relay/v1/relays", nil, &list)); len(list.Relays) != 1 {
		t.Errorf("there are %d relays", len(list.Relays))
	}
}

func TestRelayPagesOfferAReadTokenNothingToDo(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	r := stageRelay(t, s, "")
	r.first.call("POST", "decisions", `{"body":"Use Redis."}`)
	var reader struct{ Token string }
	harness.Must(t, s.Call("POST", "/v1/tokens", `{"name":"reader","scope":"read"}`, &reader))
	tab := browser.Open(t, s.URL+"/#/relays/new")
	tab.SignIn(reader.Token)
	tab.Shows("main :is(.empty h2, form)", "You can only read here")
	tab.Click("See the relays")
	tab.Click("Shop")
	tab.Mentions(".gate", "Use Redis.")
	tab.Shows(".relay :is(.button, textarea, .gate input)")
}

func TestRelayPageOutlastsAFailedPoll(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network, r := startConsoleNetwork(t, s), stageRelay(t, s, "")
	tab := browser.Open(t, network.URL+r.page)
	tab.Shows(".bar .state", "Active")
	for _, status := range []int{http.StatusInternalServerError, http.StatusTooManyRequests} {
		undo := network.intercept("state", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		tab.Mentions(".stale", "may be out of date")
		tab.Mentions(".transcript", "opened the relay")
		undo()
		tab.Shows(".stale")
	}
	r.owner.call("POST", "close", nil)
	tab.Shows(".bar .state", "Closed")
	harness.Must(t, s.Call("DELETE", strings.TrimSuffix(r.owner.path, "/"), nil, nil))
	tab.Shows(".empty h2", "This relay can no longer be read")
}

func TestARelayThatNeedsItsOwnerIsInTheInbox(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--relay-token-rate", "100000"}})
	asking, resting := stageRelay(t, s, `,"title":"Asking"`), stageRelay(t, s, `,"title":"Resting","max_turns":1`)
	full := stageRelay(t, s, `,"title":"Full"`)
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Shows(".empty h2", "Nothing needs you")
	tab.Until(`(window.told = {}, document.hasFocus = () => false, window.Notification = class {
		static permission = "granted";
		static requestPermission = async () => "granted";
		constructor(title) { told[title] = this; }
		close() { this.closed = true; }
	})`)
	tab.Click("Notify me")
	harness.Eventually(t, "the second poll", func() bool { return len(tab.Asked("needs_owner")) > 1 })

	asking.first.call("POST", "questions", `{"to":"owner","body":"Which port?","blocking":true}`)
	resting.first.call("POST", "turns", `{"request_id":"1","body":"The only turn."}`)
	// A control character takes six bytes in the store, so a few revisions and turns fill it.
	for filler := strings.Repeat(`\u0001`, 32<<10); full.owner.call("GET", "state", nil)["full"] != true; {
		id := full.first.call("POST", "questions", `{"body":"`+filler+`"}`)["question_id"]
		_, _ = s.Do("POST", fmt.Sprintf("%squestions/%s/answer", full.owner.path, id), `{"body":"`+filler+`"}`) // The last may be refused.
	}
	tab.Shows(".inbox header a, .empty h2", "Full", "Resting", "Asking")
	tab.Until(`document.title.startsWith("(3)") && text(".places .count") === "3"`)
	tab.Click("Relays")
	tab.Shows(".relay-list .state", "Full · Needs you", "Paused · Needs you", "Active · Needs you")
	tab.Click("Full")
	tab.Mentions(".summary", "The relay is full")
	tab.Shows(".relay-facts .button", "Close the relay")

	tab.Click("Inbox")
	tab.Click("Asking")
	tab.Write(".gate input", "8080")
	tab.Enter()
	tab.Shows(".bar .state, .places .count", "2", "Active")
	tab.Until(`told["Asking needs you"].closed && !told["Resting needs you"].closed`)
}

func TestRelayPageNamesAStalledSeat(t *testing.T) {
	model := scripted.Start(t, func(scripted.Request) *scripted.Reply { return &scripted.Reply{Text: "Later."} })
	s := harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}})
	var offered struct{ Agents []struct{ Name string } }
	harness.Must(t, s.Call("GET", "/v1/agents", nil, &offered))
	tab := browser.Open(t, s.URL+stageRelay(t, s, fmt.Sprintf(`,"seats":{"backend":%q}`, offered.Agents[0].Name)).page)
	tab.Mentions(".summary", "Paused: the hosted agent for backend made no progress. The turn is with backend.")
	tab.Shows(".people .state", "Stalled", "Joined")
}

func TestRelayPageShowsWhichInvitationWorks(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network, r := startConsoleNetwork(t, s), stageRelay(t, s, "")
	tab := browser.Open(t, network.URL+r.page)
	tab.Shows(".bar .state", "Active")

	// A poll that began before the invitation ends after it.
	var polls atomic.Int64
	held, release := make(chan struct{}), make(chan struct{})
	network.intercept("open-records", func(w http.ResponseWriter, req *http.Request) {
		if polls.Add(1) == 1 {
			close(held)
			<-release
		}
		pass(s, w, req)
	})
	r.first.call("POST", "turns", `{"request_id":"1","body":"Slow news."}`)
	<-held
	tab.Click("Replace")
	tab.Mentions("dialog", "The old agent can write until then")
	tab.Click("Invite")
	tab.Mentions(".invitation pre", "tl_invite_")
	close(release)
	tab.Mentions(".transcript", "Slow news.")
	tab.Until(`text(".transcript").split("invited backend").length === 3`)
	tab.Mentions(".invitation pre", "tl_invite_")

	r.owner.call("POST", "invitations/backend", nil)
	tab.Shows(".invitation :is(small, pre)", "This code no longer works: a newer invitation has replaced it.")
	tab.Click("Replace")
	tab.Mentions("dialog", "The last invitation has not been used, and will stop working.")
	tab.Click("Invite")
	tab.Until(`text(".transcript").split("invited backend").length === 5`)
	tab.Mentions(".invitation pre", "tl_invite_")

	network.intercept("state", func(w http.ResponseWriter, req *http.Request) { // Expiry takes an hour, and then the state lacks the field.
		reply, _ := s.Do("GET", req.URL.Path, nil)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body, []byte("invited_until"), []byte("gone")))
	})
	tab.Shows(".invitation :is(small, pre)", "This code no longer works: its hour is over.")
}

func TestRelayPageTellsWhatAnInterventionCostsAndWhatIsLeftOpen(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	r := stageRelay(t, s, "")
	r.second.call("POST", "findings", `{"severity":"major","body":"No paging."}`)
	r.first.call("POST", "questions", `{"body":"Tabs or spaces?"}`)
	r.freeze(consoleContract)
	r.first.declareReady()
	tab := browser.Open(t, s.URL+r.page)
	tab.Write(".composer textarea", "Nice work!")
	tab.Enter()
	tab.Mentions("dialog", "voids both approvals, the handoffs and the readiness")
	tab.Click("Cancel")
	r.second.declareReady()

	tab.Shows(".summary", "Ready: both agents are ready to code. 2 points are still open.")
	tab.Until(`$(".composer textarea")[0].value === "Nice work!"`)
	tab.Shows(".gate h3", "major finding f1 from frontend", "question q1 from backend")
	tab.Click("Resolve")
	tab.Shows(".gate h3", "question q1 from backend")
	tab.Write(".gate input", "Tabs.")
	tab.Click("Answer")
	tab.Shows(".records, .summary", "Ready: both agents are ready to code.")

	harness.Must(t, s.Call("POST", "/relay/v1/redeem", map[string]any{"code": r.owner.call("POST", "invitations/backend", nil)["code"]}, nil))
	tab.Shows(".people .state", "New, has not approved", "Ready")
	tab.Shows(".summary", "Ready, but an agent that agreed has been replaced.")
}

func TestRelayPageShowsAndSavesAHandoffExactly(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	r := stageRelay(t, s, "")
	r.freeze(strings.NewReplacer("server/", "server/__init__.py", "Finds by name", `Matches ^\\d+\\.\\d+$ and 2*3*4`, "GET /search?q=", `GET /search\n  q: text\n# errors`).Replace(consoleContract))
	tab := browser.Open(t, s.URL+r.page)
	tab.Click("handoff-backend.md")
	for _, value := range []string{"server/__init__.py", `Matches ^\d+\.\d+$ and 2*3*4`, "GET /search\n  q: text\n# errors"} {
		tab.Mentions(".handoffs .prose", value)
	}
	handoff := r.owner.call("GET", "artifacts/handoff-backend.md", nil)
	tab.Click("Source")
	tab.Until(`$(".handoffs .prose").length === 0 && $(".handoffs pre")[0].textContent === %s`, handoff["content"])

	folder := t.TempDir()
	_, err := chromedp.Call(tab.Ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: folder, BrowserContextID: chromedp.FromContext(tab.Ctx).BrowserContextID,
	})
	harness.Must(t, err)
	tab.Click("Download handoff-backend.md")
	harness.Eventually(t, "the download", func() bool {
		saved, _ := os.ReadFile(filepath.Join(folder, "handoff-backend.md"))
		return fmt.Sprintf("%x", sha256.Sum256(saved)) == handoff["sha256"]
	})
}

func TestRelayPageMarksWordsAndMovesBetweenAnyVersions(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	r := stageRelay(t, s, "")
	r.first.call("POST", "plan", consoleContract)
	long := strings.Repeat("Every request is checked before it is served. ", 8)
	for _, status := range []string{"422", "400"} {
		r.patch(fmt.Sprintf(`{"op":"replace","path":"/interfaces/0/spec","value":"%sA bad one gets %s. %s错误返回%[2]s状态"}`, long, status, long))
	}
	tab := browser.Open(t, s.URL+r.page)
	tab.Shows(".contract :is(del, ins)", "422", "400", "422", "400")
	r.patch(`{"op":"move","from":"/tasks/0","path":"/tasks/1"}`)
	tab.Shows(".contract :is(del, ins, .tag)", "moved")
	tab.Until(`(Object.assign($("[aria-label='Version to compare with']")[0], {selectedIndex: 2}).dispatchEvent(new Event("change")), true)`)
	tab.Shows(".contract :is(del, ins, .tag)", "moved", "422", "400", "422", "400")
}

func TestALongRelayOpensOnItsLastPage(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	r := stageRelay(t, s, `,"max_turns":1000`)
	for i := range 250 {
		[]*consoleAgent{r.first, r.second}[i%2].call("POST", "turns", map[string]string{"request_id": fmt.Sprint(i), "body": fmt.Sprint("Turn ", i+1)})
	}
	tab := browser.Open(t, s.URL+r.page)
	tab.Until(`$(".entry").length === 100 && text(".entry:last-child .prose") === "Turn 250" && $(".entry").at(-1).getBoundingClientRect().top < innerHeight`)
	if asked := tab.Asked("/messages"); len(asked) != 1 {
		t.Errorf("it asked for %v", asked)
	}
	tab.Until(`($(".relay-talk .scroll")[0].scrollTop = 0, text(".entry:first-child").includes("opened the relay"))`)
	tab.Until(`$(".entry .prose").every((e, i) => e.textContent.trim() === "Turn " + (i + 1)) && $(".entry .prose").length === 250`)
	tab.Shows(".earlier")
}

func TestRelayPagesFitLongRoleNamesOnAPhone(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	first, second := strings.Repeat("W", 32), strings.Repeat("M", 32)
	r := stageRelay(t, s, fmt.Sprintf(`,"roles":[%q,%q]`, first, second))
	r.first.call("POST", "questions", `{"body":"Tabs or spaces?"}`)
	r.freeze(strings.NewReplacer("backend", first, "frontend", second).Replace(consoleContract))
	tab := browser.Open(t, s.URL+r.page)
	tab.Do(chromedp.EmulateViewport(320, 640))
	const fits = `$("main *:not(option, summary *, h1 *)").every((e) => e.getBoundingClientRect().right <= innerWidth)`
	tab.Mentions(".transcript", "approved")
	tab.Until(fits + ` && $(".entry header span").every((e) => e.offsetHeight < 70)`)
	tab.Click("Details")
	tab.Mentions(".contract", "Serve results")
	tab.Mentions(".handoffs", "handoff-")
	tab.Until(fits)
	tab.Until(`(location.hash = "#/relays", true)`)
	tab.Mentions(".relay-list", first)
	tab.Until(fits)
}
