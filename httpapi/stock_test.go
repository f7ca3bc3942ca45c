package httpapi

import (
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestAMessageIDStartsOneTurn(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	c.want(onlyWatching, "<watching><end>")
	lacks(t, c.do("GET /v1/overview", "").body, "session_id")

	var rivals sync.WaitGroup
	replies := make([]string, 8)
	for i := range replies {
		rivals.Go(func() { replies[i] = c.post(message("m1", "hello")) })
	}
	rivals.Wait()
	equal(t, "replies that began the turn", strings.Count(fmt.Sprint(replies), "<started>"), 1)
	equal(t, "replies with the answer", strings.Count(regexp.MustCompile("<repeated>").ReplaceAllString(fmt.Sprint(replies), ""), "<start m1>hello<end>"), len(replies))

	c.do("PATCH "+string(c.session()), `{"archived":true}`).is(200)
	c = c.crash(setup{})
	c.want(message("m2", "again"), "<started><start m2>again<end>")
	c.want(message("m1", "hello"), "<start m1>hello<repeated><end>")
	c.want(onlyWatching, "<start m2>again<watching><end>")
	equal(t, "inputs", c.inputs(), "hello|again")
	contains(t, c.do(c.session().get("/overview"), "").body, `"archived":false`)
}

func TestEditAndRegenerateAreARewind(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	for i, text := range []string{"one", "two", "three"} {
		c.post(message(fmt.Sprint("m", i+1), text))
	}
	c.want(message("m2", "two")+asEdit, "<start m2>two<repeated><end>")
	c.want(message("m2", "2")+asEdit, "<started><start m2>2<end>")
	c.want(message("m2", "2")+asEdit, "<start m2>2<repeated><end>")
	c.want(message("m3", "three"), "409 chat_changed")
	c.want(message("m2", "not what was stored")+asRegenerate, "<started><start m2>2<end>")
	c.want(message("m9", "unknown")+asRegenerate, "<started><start m9>unknown<end>")
	equal(t, "inputs", c.inputs(), "one|2|unknown")

	c.leaveAt(message("slow", "/slow 100000"), "c1 ")
	c.want(message("m1", "1")+asEdit, "<started><start m1>1<end>")
	equal(t, "the title", c.do(c.session().get("/overview"), "").field("title"), "1")

	c.do(c.session().post("/input"), say("from our own API")).is(200)
	c.await(c.session(), reader.Idle)
	id := regexp.MustCompile(`user-[0-9a-f-]{36}`).FindString(c.post(onlyWatching))
	c.want(message(id, "edited")+asEdit, "<started><start "+id+">edited<end>")

	c.post(message("m4", "four") + `,"after":"m1"`)
	equal(t, "inputs", c.inputs(), "1|edited|four")
	c.query = "?rewind=1"
	c.post(message("m5", "five") + `,"after":"m1"`)
	c.post(message("m6", "six") + `,"after":"unknown"`)
	equal(t, "inputs", c.inputs(), "1|five|six")
	c.post(message("m7", "seven"))
	equal(t, "inputs", c.inputs(), "seven")
}

func TestMessageIDsOutliveAForkAndAnImport(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	c.post(message("m1", "one"))
	c.post(message("m1", "edited") + asEdit)
	c.leaveAt(message("m2", "/slow 5"), "c0 ")
	c.post(message("m3", "queued"))
	of := c.session()
	export := c.do(of.get("/export"), "").is(200).body
	fork := c.do(of.post("/fork"), "{}").is(201).field("session_id")
	c.do("DELETE "+string(of), "").is(204)

	copied := func(c plainChat) {
		c.want(message("m1", "edited"), "<start m1>edited<repeated><end>")
		c.want(message("m3", "queued"), "<start m3>queued<repeated><end>")
	}
	other := startPlain(t, setup{}, "demo")
	other.do("POST /v1/import", export).is(201)
	copied(other)
	c.do("POST /v1/sessions/"+fork+"/fork", `{"name":"a/é"}`).is(201)
	copied(c)
}

func TestAGateEndsTheStreamAndItsAnswerGoesOn(t *testing.T) {
	const approve, asked = `"answers":[{"call":"other","approved":true},{"call":"call_1","approved":true}]`, "<start m1><call call_1><ask call_1>"
	const rest = "<answer call_1 Approve><result call_1 deploy ok>tool said: deploy ok"
	c := startPlain(t, setup{}, "demo")
	c.want(message("m1", "/tool"), "<started>"+asked+"<paused 1>")
	c = c.crash(setup{})
	contains(t, c.do("GET /v1/chat/demo/a%2F%C3%A9", "").body, "approval-requested")
	c.want(onlyWatching, asked+"<watching><paused 1>")
	c.want(`"answers":[{"call":"call_1"}]`, asked+"<stale><paused 1>")
	c.want(approve+`,"after":"an earlier message"`, asked+"<stale><paused 1>")
	c.want(approve+`,"of":"another turn"`, "409 chat_changed")
	c.want(approve+`,"after":"m1"`, asked+"<continued>"+rest+"<end>")
	c.want(approve, asked+rest+"<stale><end>")

	c.post(message("m2", "/ask"))
	c.want(`"answers":[{"call":"call_2","payload":"green"}]`, "400 gate_action_invalid")
	contains(t, c.post(`"answers":[{"call":"call_2","payload":"red"}]`), "tool said: red<end>")

	tools := `,"tools":[{"name":"locate"}]`
	c.post(message("m3", "/call locate") + tools)
	contains(t, c.post(`"answers":[{"call":"call_3","payload":{"z":1,"a":2}}]`+tools), `<answer call_3 result {"z":1,"a":2}><result call_3 {"z":1,"a":2}>`)
	c.post(message("m4", "hi") + tools)
	equal(t, "changes of the tools", strings.Count(c.do(c.session().get("/journal"), "").body, "SessionUpdated"), 1)
}

func TestManyParkedChatsShowTheirGatesStraightAfterAStart(t *testing.T) {
	const chats = 40
	s := start(t, setup{})
	for i := range chats {
		s.whole("POST /v1/chat/demo", strings.NewReplacer("TEXT", "/tool", "shared", fmt.Sprint(i)).Replace(stockBodies["POST /v1/chat/{agent}"])).is(200)
	}
	s = s.restart(setup{})
	for i := range chats {
		contains(t, s.whole(fmt.Sprint("GET /v1/chat/demo/", i), "").body, "approval-requested")
	}
}

func TestANewMessageDeniesTheGatesInItsWay(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	c.post(message("m1", "/ask"))
	c.do(c.session().post("/input"), say("/tool")).is(200) // Its gate opens while the message waits.
	c.want(message("m2", "never mind"), "<started><start m2>never mind<end>")
	equal(t, "denials", strings.Count(c.do(c.session().get("/journal"), "").body, `{"action":"Deny","created_at"`), 2)
	contains(t, c.do(c.session().get("/messages"), "").body, "permission denied: The user sent a new message instead.")
}

func TestOnlyStopStopsAndAnEarlyEndCutsTheConnection(t *testing.T) {
	const path = "/v1/chat/demo/a%2F%C3%A9"
	c := startPlain(t, setup{}, "demo")
	c.do("GET "+path+"/stream", "").is(204)
	equal(t, "an unknown chat", c.do("GET "+path, "").is(200).body, `{"messages":[]}`)
	contains(t, c.do("POST "+path+"/stop", "").is(200).body, "false")
	c.do("GET /v1/chat/nobody/x", "").fails(404, "agent_not_found")

	c.leaveAt(message("m1", "/slow 100000"), "c1 ")
	waiting := c.begin(message("m2", "waits"))
	defer waiting.Body.Close()
	contains(t, c.do("POST "+path+"/stop", "").is(200).body, "true")
	told, err := io.ReadAll(waiting.Body)
	must(t, err)
	equal(t, "the waiting message's reply", string(told), "<started>\n<end stopped>\n")
	contains(t, c.post(onlyWatching), "<end stopped>")
	resumed := c.whole("GET "+path+"/stream", "").is(200)
	contains(t, resumed.body, "c0 c1 ")
	equal(t, "its protocol", resumed.header.Get("X-Vercel-Ai-Ui-Message-Stream"), "v1")
	c.want(message("m2", "waits"), "<started><start m2>waits<end>")

	running := c.begin(message("m3", "/slow 100000"))
	defer running.Body.Close()
	c.handler.opts.Hub.Close()
	if _, err := io.ReadAll(running.Body); err == nil {
		t.Fatal("half an answer ended like a whole one")
	}
}

func TestAMessageThatAStopOfTheServerLeftWaitingIsInTheHistory(t *testing.T) {
	const path = "GET /v1/chat/demo/a%2F%C3%A9"
	c := startPlain(t, setup{}, "demo")
	c.leaveAt(message("m1", "/slow 100000"), "c1 ")
	c.do(c.session().post("/input"), say("from our own API")).is(200)
	must(t, c.begin(message("m2", "等一下")).Body.Close())
	lacks(t, c.do(path, "").is(200).body, "等一下") // The running answer must be last, for a resumed stream to replace it.

	c = c.crash(setup{})
	c.await(c.session(), reader.Interrupted)
	history := c.do(path, "").is(200).body
	contains(t, history, `{"id":"m2","role":"user","parts":[{"type":"text","text":"等一下"}]}]}`)
	lacks(t, history, "from our own API")
	c.do(path+"/stream", "").is(204)

	contains(t, c.post(message("m2", "等一下")), "<start m2>")
	equal(t, "its copies", strings.Count(c.do(path, "").is(200).body, `"id":"m2"`), 1)
}

func TestAChatIsResumedOnlyWhileItsTurnIsOpenOrHasJustEnded(t *testing.T) {
	s := start(t, setup{build: func(b Backend, opts Options) (*Handler, error) {
		h, err := NewHandler(b, opts)
		h.justEnded = 0
		return h, err
	}})
	s.whole("POST /v1/chat/demo", strings.Replace(stockBodies["POST /v1/chat/{agent}"], "TEXT", "/tool", 1)).is(200)
	contains(t, s.whole("GET /v1/chat/demo/shared/stream", "").is(200).body, "tool-approval-request")
	s.do("POST /v1/ag-ui/demo/shared/stop", "").is(200)
	s.await(session("/v1/sessions/"+s.whole("GET /v1/chat/demo/shared", "").field("session_id")), reader.Interrupted)
	s.do("GET /v1/chat/demo/shared/stream", "").is(204)
}

func TestDataURLsBecomeFilesAndComeBackAsLinks(t *testing.T) {
	s := start(t, setup{Options: Options{MaxFileBytes: 2 << 20}})
	picture := "\x89PNG\r\n\x1a\n" + strings.Repeat("p", 1<<20)
	send := func(old, text, url, more string) reply {
		const body = `{"id":"shared","messages":[%s{"id":"m1","role":"user","parts":[{"type":"file","mediaType":"image/png","url":%q},{"type":"text","text":%q}]}]%s}`
		return s.whole("POST /v1/chat/demo", fmt.Sprintf(body, old, url, text, more))
	}
	dataURL := func(content string) string {
		return "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(content))
	}
	old := strings.Repeat(`{"id":"old","role":"assistant","parts":[{"type":"text","text":"old"}]},`, 5000)
	send(old, "look", dataURL(picture), "").is(200)
	send("", "look", dataURL(picture), `,"messageId":"m1"`).is(200)

	history := s.whole("GET /v1/chat/demo/shared", "").is(200)
	link := regexp.MustCompile(s.URL + `(/v1/files/[\w-]+)`).FindStringSubmatch(history.body)
	equal(t, "the file is the picture", s.do("GET "+link[1], "").is(200).body == picture, true)
	send("", "look again", link[0], `,"messageId":"m1"`).is(200)
	events := s.do("GET /v1/sessions/"+history.field("session_id")+"/journal", "").body
	equal(t, "files and turns", fmt.Sprint(strings.Count(events, string(event.FileAdded)), strings.Count(events, string(event.TurnStarted))), "1 2")
	equal(t, "the events are small", len(events) < 20<<10, true)

	for want, r := range map[string]reply{
		"each of up to 2097152 bytes":     send("", "", dataURL(picture+picture), `,"messageId":"m1"`),
		"at most 3145728 bytes":           send("", "", dataURL(picture+picture+picture), ""),
		"at most 1048576 bytes beside":    send("", strings.Repeat("a", 1<<20), link[0], `,"messageId":"m1"`),
		"extra fields must be at most":    send("", "", link[0], `,"more":"`+strings.Repeat("a", 1<<20)+`"`),
		"one JSON object; it goes wrong":  send("", "", link[0], ","),
		"a chat needs an id, and that an": s.whole("POST /v1/ag-ui/demo", strings.Replace(stockBodies["POST /v1/ag-ui/{agent}"], "m1", strings.Repeat("m", 256), 1)),
	} {
		contains(t, r.fails(400, "invalid_body").Message, want)
	}
	eventually(t, "no memory is held", func() bool { return s.handler.memory.left.Load() == maxBytesInFlight })
}

func TestAChatIDNamesOnlyTheCallersOwnSession(t *testing.T) {
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice := bind(s, "alice")
		for _, other := range []*server{alice, s} {
			other.whole("POST /v1/chat/demo", strings.Replace(stockBodies["POST /v1/chat/{agent}"], "TEXT", "/tool", 1)).is(200)
		}
		before := alice.whole("GET /v1/chat/demo/shared", "").is(200)
		contains(t, before.body, "deploy")
		for i, rt := range s.handler.routes() {
			if isStock(rt) {
				got := bind(s, fmt.Sprint("bob ", i)).whole(rt.pattern, stockBodies[rt.pattern])
				equal(t, rt.pattern+" succeeds", got.status/100, 2)
				lacks(t, got.body, "deploy")
				lacks(t, got.body, before.field("session_id"))
			}
		}
		equal(t, "her chat", alice.whole("GET /v1/chat/demo/shared", "").body, before.body)
		equal(t, "open gates", strings.Count(s.do("GET /v1/gates", "").body, "opened_at"), 2)
	})
}

func TestEndUsersKeepTheirLimitsOnTheStockRoutes(t *testing.T) {
	with := withOwners
	with.Quotas, with.AllowedOrigins = Quotas{TurnsPerMinute: 2}, []string{"https://app.example"}
	c := startPlain(t, with, "demo")
	c.server = c.browserOf("alice")
	c.post(message("m1", "one"))
	c.post(message("m1", "one") + asRegenerate)
	c.want(message("m2", "two"), "429 rate_limited")
	c.want(message("m1", "one"), "<start m1>one<repeated><end>")
	for _, rt := range c.handler.routes() {
		if isStock(rt) {
			r := c.do(strings.Replace(stockPaths.Replace(rt.pattern), "demo", "patient", 1), "{}", "Origin", "https://app.example")
			r.fails(403, "forbidden")
			equal(t, "the origin that may read it", r.header.Get("Access-Control-Allow-Origin"), "https://app.example")
		}
	}
}

func TestOfRivalEditsNoneIsToldAnothersAnswer(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	c.post(message("m1", "one"))
	for round := range 5 {
		var rivals sync.WaitGroup
		for i := range 8 {
			rivals.Go(func() {
				text := fmt.Sprint(round, i)
				got := strings.NewReplacer("<started>", "", "<repeated>", "").Replace(c.post(message("m1", text) + asEdit))
				if !slices.Contains([]string{"<start m1>" + text + "<end>", "409 chat_changed"}, got) && !strings.HasSuffix(got, "<end stopped>") {
					t.Errorf("the edit %q got %s", text, got)
				}
			})
		}
		rivals.Wait()
	}
}

func TestAFirstMessageWhoseToolsAreRefusedMakesNoSession(t *testing.T) {
	c := startPlain(t, setup{}, "demo")
	c.want(message("m1", "hi")+`,"tools":[{"name":"not a name"}]`, "400 invalid_body")
	lacks(t, c.do("GET /v1/overview", "").body, "session_id")
	contains(t, c.post(message("m1", "/call locate")+`,"tools":[{"name":"locate"}]`), "<paused 1>")
}

func TestAReadOnlyServerGivesAChatsHistory(t *testing.T) {
	s := start(t, withOwners)
	s.browserOf("alice").whole("POST /v1/chat/demo", stockBodies["POST /v1/chat/{agent}"]).is(200)
	want := s.browserOf("alice").whole("GET /v1/chat/demo/shared", "").is(200).body
	with := withOwners
	with.readOnly = true
	s = s.restart(with)
	equal(t, "her history", s.browserOf("alice").whole("GET /v1/chat/demo/shared", "").is(200).body, want)
	equal(t, "another's", s.browserOf("bob").whole("GET /v1/chat/demo/shared", "").is(200).body, `{"messages":[]}`)
	s.browserOf("alice").whole("GET /v1/chat/demo/shared/stream", "").is(204)
}

func TestAChatAtAGateKeepsItsCallWhenReadOnlyAndInAnImport(t *testing.T) {
	const history, waits = "GET /v1/chat/demo/shared", "approval-requested"
	for _, text := range []string{"/tool", "/ask"} {
		s := start(t, setup{})
		s.whole("POST /v1/chat/demo", strings.Replace(stockBodies["POST /v1/chat/{agent}"], "TEXT", text, 1)).is(200)
		live := s.do(history, "").is(200)
		contains(t, live.body, waits)
		export := s.do("GET /v1/sessions/"+live.field("session_id")+"/export", "").is(200).body
		equal(t, "read-only", s.restart(setup{readOnly: true}).do(history, "").is(200).body, live.body)

		other := start(t, setup{})
		other.do("POST /v1/import", export).is(201)
		imported := other.do(history, "").is(200).body
		contains(t, imported, `"toolCallId":"call_1"`)
		lacks(t, imported, waits)
	}
}

func TestASnapshotInADrainEndsWithTheMessageThatWaits(t *testing.T) {
	const watch, waiting = `{"threadId":"a/é","runId":"r","messages":[]}`, `{"id":"m2","role":"user","content":"等一下"}]`
	c := startPlain(t, setup{}, "demo")
	c.post(message("m1", "one"))
	must(t, c.registry.Drain(t.Context()))
	must(t, c.begin(message("m2", "等一下")).Body.Close())
	contains(t, c.whole("POST /v1/ag-ui/demo", watch).is(200).body, `"content":"one"},`+waiting)
}

func TestAChatMayBeCalledSlash(t *testing.T) {
	s := start(t, setup{})
	s.whole("POST /v1/chat/demo", strings.Replace(stockBodies["POST /v1/chat/{agent}"], "shared", "/", 1)).is(200)
	contains(t, s.do("GET /v1/chat/demo/%2f", "").is(200).body, "TEXT")
	s.do("POST /v1/chat/demo/%2F/stop", "").is(200)
}
