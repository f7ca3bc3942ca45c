package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func TestAgentsAndCreate(t *testing.T) {
	s := start(t, setup{})
	equal(t, "agents", s.do("GET /v1/agents", "").is(200).body, `{"agents":[{"name":"demo","kind":"demo","settings":[`+
		`{"name":"instructions"},{"name":"model"},{"name":"temperature"},{"name":"max_tokens"},{"name":"reasoning_effort"},{"name":"tools"}],`+
		`"files":{"kinds":["image","audio","text","binary"],"max_bytes":33554432}},{"name":"patient","kind":"test"}]}`)
	for _, body := range []string{"", " \r\n", "{}", "null", `{"blocks":null}`, `{"blocks":[]}`} {
		equal(t, "command of "+body, s.do("POST /v1/sessions", body).is(201).field("command_id"), "")
		s.do(s.create("").post("/input"), body).fails(400, "invalid_body")
	}
	equal(t, "default", s.do(s.create("").get("/overview"), "").field("agent"), "demo")
	equal(t, "chosen", s.do(s.busy().get("/overview"), "").field("agent"), "patient")
	contains(t, s.do("POST /v1/sessions", `{"agent":"nobody"}`).fails(400, "invalid_body").Message, "agent must")
	contains(t, s.do(s.busy().post("/input"), `{"blocks":[{"type":"image","source":{"data":"aGk="}}]}`).fails(400, "invalid_body").Message, "cannot take")
}

type unaskingAgent struct{ demo.Agent }

func (unaskingAgent) Warning() string { return "It runs tools without asking." }

func TestAgentsShowTheirWarning(t *testing.T) {
	s := start(t, setup{sessions: registry.Options{Agents: []registry.Agent{{Name: "bold", Kind: "test", Agent: unaskingAgent{}}}}})
	contains(t, s.do("GET /v1/agents", "").is(200).body, `{"agents":[{"name":"bold","kind":"test","warning":"It runs tools without asking.",`)
}

func TestATurnParkedByAGoneAgentCanBeClosed(t *testing.T) {
	s := start(t, setup{})
	denied, deny := s.gated("/tool")
	interrupted, approve := s.gated("/tool")
	s = s.restart(setup{sessions: registry.Options{Agents: []registry.Agent{{Name: "other", Agent: demo.Agent{}}}}})
	contains(t, s.do(denied.post("/restore"), "").fails(500, "internal").Message, "no longer configured")

	equal(t, "Approve is refused", s.do(approve, `{"action":"Approve"}`).status >= 400, true)
	s.await(interrupted, reader.WaitingOnGate)
	s.do(deny, `{"action":"Deny"}`).is(202)
	s.await(denied, reader.Failed)
	equal(t, "reply", s.do(interrupted.post("/interrupt"), "").is(200).body, `{"interrupted":true}`)
	s.await(interrupted, reader.Interrupted)
	equal(t, "gates", s.do("GET /v1/gates", "").body, `{"gates":[]}`)
}

func TestAnInterruptStopsOnlyTheTurnThatItNames(t *testing.T) {
	s := start(t, setup{})
	of := s.busy()
	for range 2 {
		s.do(of.post("/input"), `{"blocks":[{"type":"text","text":"next"}]}`).is(200)
	}
	stop := of.post("/interrupt?turn_id=" + s.do(of.get("/status"), "").field("active_turn_id"))
	equal(t, "first", s.do(stop, "").is(200).body, `{"interrupted":true}`)
	equal(t, "repeat", s.do(stop+"&clear_queue=true", "").is(200).body, `{"interrupted":false}`)
	s.await(of, reader.Running)
	contains(t, s.do(of.get("/overview"), "").body, `"waiting_inputs":1`)
	for _, id := range []string{"", "1"} {
		s.do(of.post("/interrupt?turn_id="+id), "").fails(400, "invalid_parameter")
	}
	equal(t, "no turn's id", s.do(of.post("/interrupt?turn_id=00000000-0000-0000-0000-000000000000"), "").is(200).body, `{"interrupted":false}`)
}

func TestIdempotencyKeys(t *testing.T) {
	opts := setup{Options: Options{Token: ownerToken}}
	s := start(t, opts)
	key := []string{"Idempotency-Key", "once"}
	of, answer := s.gated("/tool")
	requests := [][2]string{{"POST /v1/sessions", say("hi")}, {of.post("/input"), say("hi")}, {answer, `{"action":"Deny"}`}}
	var first []reply
	for _, r := range requests {
		first = append(first, s.do(r[0], r[1], key...))
		equal(t, "succeeded", first[len(first)-1].status < 300, true)
	}
	stranger := s.as(s.newToken("stranger", Write, ""))
	equal(t, "shared with another caller", stranger.do(requests[0][0], requests[0][1], key...).is(201).body == first[0].body, false)

	s = s.restart(opts)
	for i, r := range requests {
		equal(t, "repeat", s.do(r[0], r[1], key...).is(first[i].status).body, first[i].body)
		s.do(r[0], r[1]+" ", key...).fails(409, "idempotency_conflict")
	}
}

func TestWaitingInput(t *testing.T) {
	s := start(t, setup{})
	of := s.busy()
	queue := func() []reader.WaitingInput {
		return bodyOf[struct{ Inputs []reader.WaitingInput }](s.do(of.get("/queue"), "").is(200)).Inputs
	}
	for i := range 64 {
		s.do(of.post("/input"), say(fmt.Sprint(i))).is(200)
	}
	full := s.do(of.post("/input"), say("one more"))
	equal(t, "retryable", full.fails(429, "queue_full").Retryable, true)
	equal(t, "Retry-After", full.header.Get("Retry-After"), "1")

	withdraw := "DELETE " + string(of) + "/queue/" + queue()[0].CommandID.String()
	s.do(withdraw, "").is(204)
	s.do(withdraw, "").fails(404, "input_not_found")
	equal(t, "next", queue()[0].Blocks[0].Text, "1")

	equal(t, "reply", s.do(of.post("/interrupt?clear_queue=true"), "").is(200).body, `{"interrupted":true}`)
	equal(t, "left", len(queue()), 0)
	s.await(of, reader.Interrupted)
	equal(t, "reply", s.do(of.post("/interrupt"), "").is(200).body, `{"interrupted":false}`)
}

type listPage struct {
	Sessions []reader.Row
	NextSkip int `json:"next_skip"`
	Done     bool
}

func TestListPages(t *testing.T) {
	s := start(t, setup{})
	var newestFirst []string
	for range 4 {
		newestFirst = slices.Insert(newestFirst, 0, s.create("").id())
	}
	for _, route := range []string{"GET /v1/sessions", "GET /v1/overview"} {
		var seen []string
		for page := (listPage{}); !page.Done; {
			page = bodyOf[listPage](s.do(fmt.Sprint(route, "?limit=2&skip=", page.NextSkip), "").is(200))
			equal(t, "rows", len(page.Sessions), 2)
			seen = append(seen, page.Sessions[0].SessionID.String(), page.Sessions[1].SessionID.String())
		}
		equal(t, "order", fmt.Sprint(seen), fmt.Sprint(newestFirst))
		equal(t, "far page", s.do(route+"?skip=9223372036854775807", "").is(200).body,
			`{"sessions":[],"skip":9223372036854775807,"limit":100,"next_skip":0,"done":true}`)
	}
}

func TestTitlesStayText(t *testing.T) {
	s := start(t, setup{})
	for _, title := range []string{`<b>&"quoted"\`, "tab\tand \x1b[2J", "žluťoučký 🐎 \u2028."} {
		s.await(s.create(say(title)), reader.Idle)
		list := s.do("GET /v1/sessions?limit=1", "").is(200)
		equal(t, "title", bodyOf[listPage](list).Sessions[0].Title, title)
		lacks(t, list.body, `\u003c`)
	}
}

func TestJournalAndHistoryPages(t *testing.T) {
	s := start(t, setup{})
	of := s.create(say("a <b> & c"))
	tip := s.await(of, reader.Idle).LastJournalSeq
	walk := func(route, param string, cursor uint64) (seqs []uint64, next uint64) {
		for {
			r := s.do(of.get(fmt.Sprintf("/%s?limit=3&%s=%d", route, param, cursor)), "").is(200)
			page := bodyOf[map[string]json.RawMessage](r)
			must(t, json.Unmarshal(page["next_"+strings.TrimPrefix(param, "from_")], &cursor))
			for _, e := range bodyOf[struct{ Events []reader.Entry }](r).Events {
				seqs = append(seqs, e.JournalSeq)
			}
			if string(page["done"]) == "true" {
				return seqs, cursor
			}
		}
	}
	forwards, next := walk("journal", "from_journal_seq", 0)
	equal(t, "the cursor when done", next, tip+1)
	backwards, _ := walk("history", "before_journal_seq", tip+1)
	slices.Reverse(backwards)
	equal(t, "history", fmt.Sprint(backwards), fmt.Sprint(forwards))

	contains(t, s.do(of.get("/history?limit=1"), "").body, "SessionIdle")
	contains(t, s.do("GET /v1/sessions/"+strings.ToUpper(of.id())+"/journal", "").is(200).body, "a <b> & c")
	equal(t, "past the tip", s.do(of.get("/journal?from_journal_seq=18446744073709551615"), "").is(200).body,
		`{"events":[],"next_journal_seq":18446744073709551615,"done":true}`)
}

func TestExportDeleteImport(t *testing.T) {
	s := start(t, setup{Options: Options{MaxBodyBytes: 200}})
	of := s.create(say("keep this"))
	s.await(of, reader.Idle)
	events, export := s.do(of.get("/journal"), "").body, s.do(of.get("/export"), "").is(200).body
	contains(t, s.do(of.get("/export?format=markdown"), "").is(200).body, "keep this")
	s.do(of.get("/export?format=pdf"), "").fails(400, "invalid_parameter")
	s.do("POST /v1/import", export).fails(409, "session_exists")

	stream := s.follow(of.get("/events"))
	s.do("DELETE "+string(of), "").is(204)
	stream.ends()
	s.do("DELETE "+string(of), "").fails(404, "session_not_found")
	gone := s.do(of.get("/export"), "")
	gone.fails(404, "session_not_found")
	equal(t, "disposition", gone.header.Get("Content-Disposition"), "")

	other := start(t, setup{Options: Options{MaxBodyBytes: 200}})
	contains(t, other.do("POST /v1/import", export[:len(export)/2]).fails(400, "invalid_body").Message, "line ")
	equal(t, "id", other.do("POST /v1/import", export).is(201).field("session_id"), of.id())
	equal(t, "journal", other.do(of.get("/journal"), "").body, events)
}

func TestBackupCanBeServed(t *testing.T) {
	s := start(t, setup{})
	of := s.create(say("keep this"))
	backup := s.do("GET /v1/backup", "").is(200)
	equal(t, "length", backup.header.Get("Content-Length"), fmt.Sprint(len(backup.body)))

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, journal.FileName), []byte(backup.body), 0o600))
	contains(t, start(t, setup{dir: dir}).do(of.get("/journal"), "").is(200).body, "keep this")
}

func TestFullStoreRefusesOnlyNewWork(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	s = s.restart(setup{store: journal.Options{MaxBytes: 1}})
	s.do("POST /v1/sessions", "").fails(507, "store_full")
	s.do(of.get("/status"), "").is(200)
	s.do("DELETE "+string(of), "").is(204)
}

func TestReadinessFollowsTheJournal(t *testing.T) {
	var sync fault
	s := start(t, setup{store: journal.Options{AfterSync: func(journal.Commit) error { return sync.get() }}})
	s.do("GET /readyz", "").is(200)
	sync.set(io.ErrShortWrite)
	s.do("POST /v1/sessions", "").fails(500, "internal")
	s.do("GET /readyz", "").fails(503, "not_ready")
	s.do("GET /healthz", "").is(200)
}

func TestReadOnly(t *testing.T) {
	s := start(t, setup{})
	of, answer := s.gated("/tool")
	s = s.restart(setup{readOnly: true})
	for _, request := range []string{"POST /v1/sessions", of.post("/restore"), of.post("/input"), of.post("/interrupt"), answer, "DELETE " + string(of), "POST /v1/import"} {
		s.do(request, say("hi")).fails(403, "read_only")
	}
	for _, request := range []string{"GET /v1/sessions", "GET /v1/agents", "GET /readyz", "GET /v1/backup", "GET /v1/changes", of.get("/status"), of.get("/export")} {
		s.do(request, "").is(200)
	}
	contains(t, s.do("GET /v1/capabilities", "").body, `"features":["journal"]`)
	contains(t, s.do("GET /v1/gates", "").body, of.id())
	s.do(of.get("/events"), "").fails(404, "session_not_found")
	s.do(unknownSession().get("/events?from_journal_seq=0"), "").fails(404, "session_not_found")
	s.follow(of.get("/events?from_journal_seq=0")).until("GateOpened")
}

func TestRenderDiff(t *testing.T) {
	s := start(t, setup{})
	contains(t, s.do("POST /v1/diff", `{"path":"a","old_text":"a\n","new_text":"b\n"}`).is(200).body, `{"new":1,"spans":[{"text":"b"}]}`)
	contains(t, s.do("POST /v1/diff", `{"patch":"--- a\n+++ a\n@@ -4 +4 @@\n-a\n+b\n"}`).is(200).body, `{"old":4,"spans":[{"text":"a"}]}`)
	s.do("POST /v1/diff", `{"patch":"hello"}`).fails(400, "invalid_body")
	s.do("POST /v1/diff", `{"patch":"--- a\n+++ a\n@@ -4 +4 @@\n-a\n+b\n","new_text":"a"}`).fails(400, "invalid_body")
}

func TestMarkdown(t *testing.T) {
	s := start(t, setup{})
	contains(t, s.do("POST /v1/markdown", `{"texts":["**a**"]}`).is(200).body, "<strong>a</strong>")
	s.do("POST /v1/markdown", `{}`).is(200)
	s.do("POST /v1/markdown", `{"texts":[`+strings.Repeat(`"",`, 256)+`""]}`).fails(400, "invalid_body")
}
