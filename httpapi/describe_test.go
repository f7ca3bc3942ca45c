package httpapi

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func (s session) patch() string { return "PATCH " + string(s) }

func TestADescriptionReachesTheAgentAndOutlastsARestart(t *testing.T) {
	s := start(t, setup{})
	of := s.create("\ufeff" + `{"owner":"愛","Name":"chat-1","title":"Trip","metadata":{"plan":"pro","team":"a"},"settings":{"model":"big","temperature":0}}`)

	s = s.restart(setup{})
	row := s.do(of.patch(), `{"title":"京都","metadata":{"team":null,"seat":"1"},"settings":{"model":null,"instructions":"Be brief."}}`).is(200)
	equal(t, "the reply", row.body, s.do(of.get("/overview"), "").body)
	contains(t, row.body, `"title":"京都"`)
	contains(t, row.body, `"live":false`)
	lacks(t, s.do(of.get("/journal"), "").body, "Be brief.")

	s.do(of.post("/restore"), "").is(200)
	told := s.answerTo(of, "/session")
	for _, part := range []string{`"愛"`, `{"plan":"pro","seat":"1"}`, `"instructions_bytes":9`, `{"temperature":0}`} {
		contains(t, told, part)
	}
}

func TestANameIsTakenOncePerOwnerAndAgent(t *testing.T) {
	s := start(t, setup{})
	const first = `{"owner":"alice","name":"a"}`
	id := s.do("POST /v1/sessions", first, "Idempotency-Key", "k").is(201).field("session_id")
	equal(t, "a repeat", s.do("POST /v1/sessions", first, "Idempotency-Key", "k").is(201).field("session_id"), id)
	contains(t, s.do("POST /v1/sessions", first).fails(409, "session_exists").Message, "name")
	s.create(`{"owner":"bob","name":"a"}`)
	s.create(`{"owner":"alice","name":"a","agent":"patient"}`)
}

func TestABadDescriptionIsNamedAndStoresNothing(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	before := s.do("GET /v1/overview", "").body
	for body, want := range map[string]string{
		`{"title":5}`:                                 "title must be a string",
		`{"archived":"yes"}`:                          "archived must be true or false",
		`{"metadata":{"secret":1}}`:                   "metadata must be an object of strings",
		`{"settings":[]}`:                             "settings must be an object",
		`["secret"]`:                                  "must be a JSON object",
		`{"settings":{"secret":1}}`:                   "settings: the keys are",
		`{"settings":{"mode":"x"}}`:                   "settings.mode",
		`{"settings":{"model":true}}`:                 "settings.model",
		`{"title":"ok","settings":{"temperature":3}}`: "settings.temperature",
		`{"settings":{"tools":[{"name":"deploy"}]}}`:  "settings.tools",
		`{"metadata":{"k":"` + strings.Repeat("secret", 100) + `"}}`: "metadata",
	} {
		for _, request := range []string{"POST /v1/sessions", of.patch(), of.post("/fork")} {
			message := s.do(request, body).fails(400, "invalid_body").Message
			contains(t, message, want)
			lacks(t, message, "secret")
		}
	}
	contains(t, s.do("POST /v1/sessions", `{"owner":"`+strings.Repeat("x", 256)+`"}`).fails(400, "invalid_body").Message, "owner")
	equal(t, "the overview", s.do("GET /v1/overview", "").body, before)
}

func TestCreateNamesTheKeysThatItDrops(t *testing.T) {
	s := start(t, setup{Options: Options{AllowedOrigins: []string{"https://app.example"}}})
	equal(t, "with none", len(s.do("POST /v1/sessions", `{"TITLE":"t","Blocks":[]}`).is(201).header[ignoredHeader]), 0)

	r := s.do("POST /v1/sessions", `{"titel":"t","a,\r\nSet-Cookie: 愛":1,"`+strings.Repeat("x", 9000)+`":1}`, "Origin", "https://app.example").is(201)
	equal(t, "the header", r.header.Get(ignoredHeader), "titel, a%2C%0D%0ASet-Cookie:%20%E6%84%9B, "+strings.Repeat("x", maxIgnoredRunes))
	contains(t, r.header.Get("Access-Control-Expose-Headers"), ignoredHeader)

	many := s.do("POST /v1/sessions", "{"+strings.Repeat(`"k":1,`, 999)+`"k":1}`).is(201)
	equal(t, "names", strings.Count(many.header.Get(ignoredHeader), "k"), maxIgnored)

	preflight := s.do("OPTIONS "+string(unknownSession()), "", "Origin", "https://app.example", "Access-Control-Request-Method", "PATCH").is(204)
	contains(t, preflight.header.Get("Access-Control-Allow-Methods"), "PATCH")
}

func TestTheNewRoutesRefuseUnknownKeys(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	for _, request := range []string{of.patch(), of.post("/rewind"), of.post("/fork")} {
		contains(t, s.do(request, `{"titel":"t"}`).fails(400, "invalid_body").Message, `"titel" is not a field`)
		lacks(t, s.do(request, `{"<b>":1}`).fails(400, "invalid_body").Message, "<b>")
	}
	for _, key := range []string{"owner", "name", "agent", "blocks"} {
		contains(t, s.do(of.patch(), `{"`+key+`":null}`).fails(400, "invalid_body").Message, "takes title, archived, metadata, settings")
	}
}

func TestARepeatedUpdateChangesNothing(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	s.do(of.patch(), `{"title":"one"}`, "Idempotency-Key", "k").is(200)
	s.do(of.patch(), `{"title":"two"}`).is(200)
	equal(t, "the title", s.do(of.patch(), `{"title":"one"}`, "Idempotency-Key", "k").is(200).field("title"), "two")
	s.do(of.patch(), `{"title":"three"}`, "Idempotency-Key", "k").fails(409, "idempotency_conflict")
	s.do(unknownSession().patch(), `{"title":"t"}`).fails(404, "session_not_found")
}

type creatingRig struct {
	Rig
	calls *atomic.Int64
}

func (r creatingRig) Create(ctx context.Context, agent string, blocks []event.Block, origin registry.Origin) (registry.Receipt, error) {
	r.calls.Add(1)
	return r.Rig.Create(ctx, agent, blocks, origin)
}

func TestAWrappedRigSeesPlainCreates(t *testing.T) {
	var calls atomic.Int64
	s := start(t, setup{build: func(b Backend, opts Options) (*Handler, error) {
		b.Rig = creatingRig{b.Registry, &calls}
		return NewHandler(b, opts)
	}})
	for _, plain := range []string{"", say("hi"), `{"agent":"patient","other":1,"metadata":{},"title":null}`} {
		s.create(plain)
	}
	equal(t, "the title", s.do(s.create(`{"title":"t"}`).get("/overview"), "").field("title"), "t")
	equal(t, "calls", calls.Load(), 3)
}

func TestABareRigDropsADescriptionAndSaysSo(t *testing.T) {
	s := start(t, setup{build: func(b Backend, opts Options) (*Handler, error) {
		return New(struct{ Rig }{b.Registry}, struct{ Reader }{b.Reader}, opts)
	}})
	r := s.do("POST /v1/sessions", `{"title":5,"agent":"patient"}`).is(201)
	equal(t, "the header", r.header.Get(ignoredHeader), "title")
	of := session("/v1/sessions/" + r.field("session_id"))
	for _, request := range []string{of.patch(), of.post("/rewind"), of.post("/fork"), of.get("/messages")} {
		s.do(request, "").fails(501, "not_implemented")
	}
}

func TestADenialTellsItsReason(t *testing.T) {
	s := start(t, setup{})
	of, answer := s.gated("/tool")
	s.do(answer, `{"action":"Deny","values":{"reason":"金曜日だから"}}`).is(202)
	s.await(of, reader.Idle)
	contains(t, event.TextOf(s.turns(of, "").Turns[0].Messages[2].Blocks), "金曜日だから")
}

func TestAClientAnswersItsToolAfterARestart(t *testing.T) {
	s := start(t, setup{})
	of := s.create(`{"settings":{"tools":[{"name":"locate","input_schema":{"type":"object"}}]},"blocks":[{"type":"text","text":"/call locate"}]}`)
	answer := of.post("/gates/" + s.await(of, reader.WaitingOnGate).WaitingGateID.String())
	contains(t, s.do("GET /v1/gates", "").is(200).body, event.ClientToolGate)

	s = s.restart(setup{})
	s.do(of.post("/restore"), "").is(200)
	s.do(answer, `{"action":"Approve"}`).fails(400, "gate_kind_mismatch")
	s.do(answer, `{"action":"result","values":{}}`).fails(400, "gate_action_invalid")
	s.do(answer, `{"action":"result","values":{"output":"no signal","is_error":true}}`).is(202)
	s.await(of, reader.Idle)
	result := s.turns(of, "").Turns[0].Messages[2]
	equal(t, "the result", fmt.Sprint(event.TextOf(result.Blocks), result.IsError), "no signaltrue")
}
