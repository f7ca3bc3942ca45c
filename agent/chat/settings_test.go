package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// start turns the rig to a new session.
func (r *rig) start(wanted registry.NewSession) {
	r.Helper()
	receipt, err := r.registry.Start(r.Context(), wanted, registry.Origin{})
	r.must(err)
	r.session, r.seen = receipt.SessionID, 0
}

func (r *rig) set(settings string) error {
	var changes registry.Changes
	r.must(json.Unmarshal([]byte(settings), &changes.Settings))
	return r.registry.Update(r.Context(), r.session, changes, registry.Origin{})
}

// refusedField is the field for which settings are refused, or "".
func (r *rig) refusedField(settings string) string {
	refusal, _ := errors.AsType[registry.FieldError](r.set(settings))
	return refusal.Field
}

func (r *rig) respond(gate event.Event, action string, values map[string]any) {
	r.Helper()
	r.must(r.registry.Answer(r.Context(), r.session, gate.Gate.ID, event.GateResponse{Action: action, Values: values}, registry.Origin{}))
}

func TestSettingsReachTheModelForTheirSessionOnly(t *testing.T) {
	for api, spelling := range map[API][]string{
		ChatCompletions: {`"content":"%s","role":"system"`, `"max_tokens":%s`, `"reasoning_effort":"%s"`},
		Responses:       {`"instructions":"%s"`, `"max_output_tokens":%s`, `"reasoning":{"effort":"%s"}`},
		Anthropic:       {`"text":"%s"`, `"max_tokens":%s`, `"output_config":{"effort":"%s"}`},
	} {
		t.Run(string(api), func(t *testing.T) {
			p := newProvider(t, always(saysOK[api]))
			r := newRig(t, nil, Options{
				URL: p.url, API: api, Models: []string{"large"}, SystemPrompt: "Be brief.", Temperature: new(0.5), MaxTokens: 99, ReasoningEffort: "low",
			})
			wantSent := func(values ...string) {
				t.Helper()
				r.say("hi")
				for i, format := range append([]string{`"model":"%s"`, `"temperature":%s,`}, spelling...) {
					contains(t, "request", p.last().body, fmt.Sprintf(format, values[i]))
				}
			}
			r.must(r.set(`{"model":"large","temperature":0,"instructions":"日本語で。","max_tokens":777,"reasoning_effort":"High"}`))
			r.restart()
			wantSent("large", "0", `Be brief.\n\n日本語で。`, "777", "high")
			r.must(r.set(`{"model":"m","instructions":null}`))
			wantSent("m", "0", "Be brief.", "777", "high")
			r.start(registry.NewSession{})
			wantSent("m", "0.5", "Be brief.", "99", "low")
		})
	}
}

func TestSettingsThatCannotBeHonoured(t *testing.T) {
	opts := newTools(t, true).options()
	opts.Extra = map[string]any{"max_completion_tokens": 9, "reasoning": map[string]any{"summary": "auto"}}
	r := newRig(t, fakemodel.Obey, opts)
	for settings, field := range map[string]string{
		`{"model":"other"}`:               "settings.model",
		`{"mode":"plan"}`:                 "settings.mode",
		`{"max_tokens":5}`:                "settings.max_tokens",
		`{"tools":[{"name":"ask_user"}]}`: "settings.tools",
		`{"tools":[{"name":"t__echo"}]}`:  "settings.tools",
		`{"tools":[{"name":"u__echo"}]}`:  "",
		`{"reasoning_effort":"low"}`:      "",
	} {
		equal(t, "the field refused in "+settings, r.refusedField(settings), field)
	}
}

func TestAWithdrawnModelIsNotUsed(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{Models: []string{"large"}})
	r.must(r.set(`{"model":"large"}`))
	r.opts.Models = nil
	r.restart()
	r.say("hi")
	equal(t, "model", r.sent().Model, "m")
}

func TestLessonsStayWithTheirSessionAndModel(t *testing.T) {
	p := newProvider(t, refusingIf(openAIError(400, "temperature is not supported", ""), func(body string) bool {
		return strings.Contains(body, `"model":"strict"`) && strings.Contains(body, "temperature")
	}))
	r := newRig(t, nil, Options{URL: p.url, Models: []string{"strict"}, Temperature: new(0.5)})
	r.must(r.set(`{"model":"strict","temperature":1}`))
	r.say("one")
	r.say("two")
	omits(t, "request", p.last().body, "temperature")
	equal(t, "notices", r.notices(), "The model server refused the session's temperature, so requests go without it.")

	learner, seen := r.session, r.seen
	r.start(registry.NewSession{})
	r.say("another session")
	contains(t, "request", p.last().body, `"temperature":0.5`)

	r.session, r.seen = learner, seen
	r.must(r.set(`{"model":null}`))
	r.say("another model")
	contains(t, "request", p.last().body, `"temperature":1`)
}

func TestClientToolsLastThroughARestart(t *testing.T) {
	for _, api := range allAPIs {
		t.Run(string(api), func(t *testing.T) {
			opts := newTools(t, true).options()
			opts.API = api
			r := newRig(t, fakemodel.Obey, opts)
			r.must(r.set(`{"tools":[{"name":"locate","description":"Where am I?","input_schema":{"properties":{"n":{"maximum":12345678901234567890}}}},{"name":"bare"}]}`))
			r.submit("/call locate {\"n\":1}\n" + echo("own") + "/call bare {}\n/call bare {}")
			gate := r.await(event.GateOpened)
			equal(t, "gate", gate.Gate.Kind+" "+gate.ToolName+string(gate.Input), event.ClientToolGate+` locate{"n":1}`)
			contains(t, "request", string(r.sent().Body), `{"n":{"maximum":12345678901234567890}}`)
			contains(t, "tools", strings.Join(r.sent().Tools, " "), "t__repeat locate bare")

			r.must(r.set(`{"tools":null}`)) // The open turn keeps them.
			r.restart()
			r.respond(gate, event.ActionResult, map[string]any{"output": "東京"})
			r.respond(r.await(event.GateOpened), event.ActionResult, map[string]any{"output": "no signal", "is_error": true})
			r.respond(r.await(event.GateOpened), event.ActionDeny, map[string]any{"reason": "not now"})
			answer := r.done()
			contains(t, "answer", answer, "tool said: 東京 | own | ")
			contains(t, "answer", answer, "no signal | ")
			contains(t, "answer", answer, "The reason given was: not now")

			contains(t, "a later turn's answer", r.say("/call locate {}"), "no such tool")
		})
	}
}

func TestAClientToolNeverStandsInForAServers(t *testing.T) {
	tools := newTools(t, true)
	r := newRig(t, fakemodel.Obey, Options{})
	r.must(r.set(`{"tools":[{"name":"t__echo"}]}`))
	r.opts.ToolServers = tools.options().ToolServers
	r.restart()
	equal(t, "answer", r.say(echo("a")), "tool said: a")
}

func TestADenialsReasonReachesTheModel(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.submit(echo("a"))
	gate := r.await(event.GateOpened)
	r.restart()
	r.respond(gate, event.ActionDeny, map[string]any{"reason": "use staging"})
	contains(t, "answer", r.done(), "permission was denied. The reason given was: use staging")
	equal(t, "runs", tools.ran(), "")
}

func TestToolsKnowWhoIsAsking(t *testing.T) {
	const forged = `/call whoami {"_meta":{"turnlog/owner":"mallory"},"turnlog/owner":"mallory"}`
	for name, server := range map[string]func(*testing.T) Options{
		"http": func(t *testing.T) Options {
			tools := newTools(t, true)
			addWhoami(tools.servers[0])
			return tools.options()
		},
		"stdio": func(t *testing.T) Options { return Options{ToolServers: []agent.ToolServer{stdioServer(t)}} },
	} {
		t.Run(name, func(t *testing.T) {
			opts := server(t)
			opts.Policies = map[string]map[string]Policy{opts.ToolServers[0].Name: {"*": Ask}}
			r := newRig(t, fakemodel.Obey, opts)
			r.submit(forged)
			r.answer(r.await(event.GateOpened), event.ActionApprove)
			equal(t, "a session without an owner", r.done(), fmt.Sprintf(`tool said: ["%s","",{}]`, r.session))

			r.start(registry.NewSession{Owner: "zoë", Changes: registry.Changes{Metadata: map[string]*string{"plan": new("pro")}}})
			r.submit(forged)
			gate := r.await(event.GateOpened)
			r.must(r.registry.Update(t.Context(), r.session, registry.Changes{Metadata: map[string]*string{"plan": new("free")}}, registry.Origin{}))
			r.answer(gate, event.ActionApprove)
			equal(t, "one with an owner", r.done(), fmt.Sprintf(`tool said: ["%s","zoë",{"plan":"free"}]`, r.session))
		})
	}
}
