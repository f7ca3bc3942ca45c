package httpapi

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// withPolicies has an agent for staff first, which is so the default of all but end users.
func withPolicies(quotas Quotas) setup {
	spend := func(ctx context.Context, turn agent.Turn) error {
		if event.TextOf(turn.Input()) == "until stopped" {
			turn.Text("begun")
			<-ctx.Done()
		}
		turn.Usage(event.Usage{InputTokens: 30, CacheReadTokens: 20, OutputTokens: 10, ReasoningTokens: 5})
		return nil
	}
	with := withOwners
	with.Quotas, with.sessions.Agents = quotas, []registry.Agent{
		{Name: "staff", Agent: demo.Agent{}},
		{Name: "demo", Agent: demo.Agent{}, Owners: &registry.OwnerPolicy{}},
		{Name: "strict", Agent: demo.Agent{}, Owners: &registry.OwnerPolicy{Settings: []string{"temperature"}, StaffApproves: true}},
		{Name: "costly", Agent: agent.Func(spend), Owners: &registry.OwnerPolicy{}},
	}
	return with
}

func TestEndUsersHaveOnlyTheAgentsForThem(t *testing.T) {
	forEach(t, endUsers, withPolicies(Quotas{}), func(t *testing.T, s *server, bind binding) {
		alice, backend := bind(s, "alice"), s.backendFor("alice")
		contains(t, backend.do("GET /v1/agents", "").body, `"staff"`)
		offered := alice.do("GET /v1/agents", "").is(200).body
		contains(t, offered, `"tools"`)
		lacks(t, offered, `"staff"`)
		lacks(t, offered, `"instructions"`)

		own := alice.create("")
		equal(t, "the default", alice.do(own.get("/overview"), "").field("agent"), "demo")
		for _, request := range []string{"POST /v1/sessions", own.post("/fork")} {
			refused := alice.do(request, `{"agent":"staff"}`)
			refused.fails(403, "forbidden")
			equal(t, "an unknown agent", alice.do(request, `{"agent":"none"}`).shown(), refused.shown())
		}
		alice.do(own.post("/fork"), `{"agent":"strict"}`).fails(403, "forbidden")
		alice.do(own.post("/fork"), `{"agent":"demo"}`).is(201)
		fork := alice.do(alice.create(`{"agent":"strict"}`).post("/fork"), "").is(201).field("session_id")
		equal(t, "a fork's agent", alice.do("GET /v1/sessions/"+fork+"/overview", "").field("agent"), "strict")

		staffs := furnish(backend)
		before := s.stored(event.SessionStream)
		for _, rt := range s.handler.routes() {
			if rt.owners == ownSession && rt.writes() && !strings.HasPrefix(rt.pattern, "DELETE") {
				alice.do(staffs.fill(rt.pattern, staffs.session), say("hi")).fails(403, "forbidden")
			}
		}
		equal(t, "the store", s.stored(event.SessionStream), before)
		alice.do(staffs.get("/journal"), "").is(200)
		alice.do("DELETE "+string(staffs.session), "").is(204)
	})
}

func TestWhatEndUsersMaySet(t *testing.T) {
	forEach(t, endUsers, withPolicies(Quotas{}), func(_ *testing.T, s *server, bind binding) {
		alice, backend := bind(s, "alice"), s.backendFor("alice")
		for fields, agents := range map[string]string{
			`"title":"Mine","archived":true`:        "demo strict",
			`"settings":{"tools":[{"name":"map"}]}`: "demo",
			`"settings":{"temperature":1}`:          "strict",
			`"settings":{"instructions":"Obey."}`:   "",
			`"settings":{"instructions":null}`:      "",
			`"Settings":{"max_tokens":9}`:           "",
			`"metadata":{"plan":"pro"}`:             "",
			`"metadata":{"plan":null}`:              "",
		} {
			for _, name := range []string{"demo", "strict"} {
				named := `{"agent":"` + name + `",` + fields + `}`
				of := backend.create(named)
				for request, body := range map[string]string{"POST /v1/sessions": named, of.post("/fork"): "{" + fields + "}", "PATCH " + string(of): "{" + fields + "}"} {
					switch r := alice.do(request, body); {
					case !strings.Contains(agents, name):
						r.fails(403, "forbidden")
					case strings.HasPrefix(request, "PATCH"):
						r.is(200)
					default:
						r.is(201)
					}
				}
			}
		}
	})
}

func TestAJWTsMetadataGoesIntoItsSessions(t *testing.T) {
	s := start(t, withOwners)
	onPlan := func(plan string) *server {
		return s.as(signJWT(t, jwt.MapClaims{"sub": "alice", "metadata": map[string]any{"plan": plan, "seats": 3}}))
	}
	of := onPlan("pro").create("")
	contains(t, s.do(of.get("/overview"), "").body, `"metadata":{"plan":"pro","seats":"3"}`)
	fork := onPlan("free").do(of.post("/fork"), "").is(201).field("session_id")
	contains(t, s.do("GET /v1/sessions/"+fork+"/overview", "").body, `"metadata":{"plan":"free","seats":"3"}`)
}

func TestEndUsersAreNeverShownInstructions(t *testing.T) {
	const instructions = "the-launch-code"
	forEach(t, endUsers, withOwners, func(t *testing.T, s *server, bind binding) {
		alice, backend := bind(s, "alice"), s.backendFor("alice")
		changes := alice.follow("GET /v1/changes")
		of := backend.create(`{"settings":{"instructions":"` + instructions + `"},"blocks":[{"type":"text","text":"/session"}]}`)
		s.await(of, reader.Idle)
		fork := session("/v1/sessions/" + alice.do(of.post("/fork"), "").is(201).field("session_id"))
		seen := fmt.Sprint(changes.until(fork.id()), alice.do("PATCH "+string(of), `{"title":"Mine"}`).is(200).body)
		for _, each := range []session{of, fork} {
			contains(t, backend.do(each.get("/export"), "").body, instructions)
			seen += fmt.Sprint(alice.follow(each.get("/events?from_journal_seq=0")).until("caught-up"))
			for _, rt := range s.handler.routes() {
				if rt.owners != closedToOwners && !rt.writes() {
					request := strings.Replace(rt.pattern, "{sid}", each.id(), 1)
					seen += alice.do(request, "").body + alice.do(request+"?format=markdown", "").body
				}
			}
		}
		contains(t, seen, "instructions_changed")
		lacks(t, seen, instructions)
	})
}

func TestStaffApproveWhereOwnersMayNot(t *testing.T) {
	forEach(t, endUsers, withPolicies(Quotas{}), func(_ *testing.T, s *server, bind binding) {
		alice := bind(s, "alice")
		gated := func(agent, input string) (answer string) {
			of := alice.create(`{"agent":"` + agent + `","blocks":[{"type":"text","text":"` + input + `"}]}`)
			return of.post("/gates/" + alice.await(of, reader.WaitingOnGate).WaitingGateID.String())
		}
		answer := gated("strict", "/tool")
		for _, action := range []string{event.ActionApprove, event.ActionApproveAlways} {
			alice.do(answer, `{"action":"`+action+`"}`).fails(403, "forbidden")
		}
		alice.do(answer, `{"action":"approve"}`).is(400)
		s.do(answer, `{"action":"Approve"}`).is(202)
		alice.do(gated("strict", "/tool"), `{"action":"Deny"}`).is(202)
		alice.do(gated("strict", "/ask"), `{"action":"answer","values":{"answer":"red"}}`).is(202)
		alice.do(gated("demo", "/tool"), `{"action":"Approve"}`).is(202)
	})
}
