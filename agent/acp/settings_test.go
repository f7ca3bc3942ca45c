package acp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

var _ turns.Configurable = (*acp.Agent)(nil)

func (s *session) trySetting(name string, value any) error {
	changes := registry.Changes{Settings: map[string]json.RawMessage{name: json.RawMessage(encode(value))}}
	return s.registry.Update(s.t.Context(), s.id, changes, registry.Origin{})
}

func (s *session) set(name string, value any) {
	s.t.Helper()
	must(s.t, s.trySetting(name, value))
}

func (s *session) refuses(name string, value any) {
	s.t.Helper()
	if err := s.trySetting(name, value); !errors.As(err, &registry.FieldError{}) {
		s.t.Fatalf("%s = %v gives %v, want a refusal", name, value, err)
	}
}

func (r *rig) sessionOf(owner string) *session {
	receipt, err := r.registry.Start(r.t.Context(), registry.NewSession{Owner: owner}, registry.Origin{})
	must(r.t, err)
	return &session{rig: r, id: receipt.SessionID, next: 1}
}

func TestASessionChoosesItsModel(t *testing.T) {
	for _, way := range []string{"option", "field"} {
		t.Run(way, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.behave(behaviour{Models: way})
			s.set("model", "unheard-of") // Nothing is known before the first start.
			contains(t, s.fails("say-model"), "does not take this session's setting model")
			s.refuses("model", "unheard-of")
			equal(t, s.agent.Offers()[1], turns.Offer{Name: "model", Choices: []string{"small", "large"}})

			s.set("model", "large")
			equal(t, s.run("say-model").text(), "large")
			s.restart()
			equal(t, s.run("say-model").text(), "large")
			s.set("model", nil)
			turn := s.run("say-model")
			equal(t, turn.text(), "small")
			equal(t, turn.count(event.ContextLost), 0)
		})
	}
}

func TestASettingThatCannotBeHonouredIsNotIgnored(t *testing.T) {
	s := newSession(t, acp.Options{Models: []string{"large", "alias", "broken"}, Modes: []string{"plan"}})
	s.refuses("temperature", 1)
	s.refuses("tools", []object{{"name": "t"}})
	s.refuses("model", "small")
	s.behave(behaviour{Models: "option"})
	s.set("model", "alias")
	equal(t, s.run("say-model").text(), "alias")
	s.set("model", "broken")
	contains(t, s.fails("say hi"), "setting model")
	s.set("model", "large")
	for _, b := range []behaviour{{}, {Models: "option", Stuck: true}} {
		s.behave(b)
		contains(t, s.fails("say hi"), "setting model")
	}
	s.set("model", nil)
	contains(t, s.fails("say hi"), "could not go back to the model")
	s.behave(behaviour{Models: "option"})
	s.set("mode", "plan")
	contains(t, s.fails("say hi"), `could not be put into the mode "plan"`)

	s.opts.Modes = nil
	s.restart()
	s.behave(behaviour{Mode: "auto"})
	contains(t, s.fails("say hi"), "no longer one of the agent's modes")
	s.refuses("mode", "plan")
}

func TestASessionChoosesAListedMode(t *testing.T) {
	s := newSession(t, acp.Options{Preset: "claude", Modes: []string{"plan", "auto"}})
	s.behave(behaviour{Name: claude, Mode: "read-only"})
	s.refuses("mode", "read-only")
	for _, c := range []struct {
		setting any
		mode    string
	}{{"plan", "plan"}, {"auto", "auto"}, {nil, "default"}} {
		s.set("mode", c.setting)
		equal(t, s.run("say-mode").text(), c.mode)
		equal(t, strings.Contains(s.run("say-opened-with").text(), `"ask":["Bash"`), c.mode != "auto")
		equal(t, s.newSession().run("say-mode").text(), "default")
		contains(t, s.agent.Warning(), `A session can choose the mode "auto"`)
	}
}

func TestInstructionsAreGivenAndGivenAgain(t *testing.T) {
	t.Run("in a prompt", func(t *testing.T) {
		s := newSession(t, acp.Options{})
		for _, c := range []struct {
			setting any
			want    string
		}{{"Be brief.", "Be brief."}, {"请说中文。", "请说中文。"}, {nil, "no longer hold"}} {
			s.set("instructions", c.setting)
			s.fails("fail -32603") // It may not have heard.
			contains(t, s.run("say-prompt").text(), c.want)
			s.restart()
			equal(t, strings.Contains(s.run("say-prompt").text(), "instructions"), false)
		}
	})
	t.Run("as a system prompt", func(t *testing.T) {
		s := newSession(t, acp.Options{})
		s.behave(behaviour{Capabilities: object{"sessionCapabilities": object{"resume": object{}, "systemPrompt": object{}}}})
		for i, text := range []string{"Be brief.", "Be kind."} {
			s.set("instructions", text)
			said := s.run("say-opened-with", "say-prompt").text()
			contains(t, said, `"systemPrompt":{"content":[{"text":"`+text)
			equal(t, strings.Count(said, text), 1+i) // A change goes into the prompt too.
		}
	})
}

func TestTheProcessKnowsWhomItWorksFor(t *testing.T) {
	t.Setenv("TURNLOG_OWNER", "inherited")
	r := newRig(t, acp.Options{ToolServers: []agent.ToolServer{{Name: "files", Command: []string{"sh"}}}})
	for _, owner := range []string{"李 = $(x)", ""} {
		s := r.sessionOf(owner)
		env := s.run("say-env").text() + "\n"
		contains(t, env, "TURNLOG_SESSION_ID="+s.id.String()+"\n")
		contains(t, env, "TURNLOG_OWNER="+owner+"\n")
		contains(t, s.run("say-opened-with").text(), `{"name":"TURNLOG_OWNER","value":"`+owner+`"}`)
	}
}

func TestOneOwnerLeavesPlacesForOthers(t *testing.T) {
	t.Parallel()
	pool := acp.NewPool(2)
	r := newRig(t, acp.Options{Pool: pool})
	first, second, third := r.sessionOf("alice"), r.sessionOf("alice"), r.sessionOf("alice")
	first.send("mark pid", "await go")
	r.marked("pid")
	second.send("await go", "say at last")
	third.send("say never")
	equal(t, r.sessionOf("bob").run("say hi").text(), "hi")
	third.interrupt()
	equal(t, third.end(event.TurnInterrupted).text(), "")
	r.write("go", "")
	equal(t, second.end(event.TurnDone).text(), "at last")
}

func TestADenialsReasonReachesTheModel(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.send(callMake, askMake, "say-answers", "stop-reason cancelled")
	gate, _ := s.gate()
	var denial event.GateResponse
	must(t, json.Unmarshal([]byte(`{"action":"Deny","values":{"reason":"not on Friday"}}`), &denial))
	must(t, s.registry.Answer(t.Context(), s.id, gate, denial, registry.Origin{}))
	steps := s.end(event.TurnDone).steps()
	equal(t, steps[:2], []string{`execute{"command":"make"} | error: permission denied: not on Friday`, "no"})
	contains(t, steps[2], `{\"call\":\"execute: make\",\"reason\":\"not on Friday\"}`)
	equal(t, strings.Contains(s.run("say-prompt").text(), "Friday"), false)
}

func TestALargeFileReachesAProgramThatEchoesIt(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.wrap = func(turn agent.Turn) agent.Turn { return withPhoto{turn} }
	s.restart()
	equal(t, s.run("echo-prompt").text(), fmt.Sprint(photoBytes>>20*4/3))
}

const photoBytes = 12 << 20

type withPhoto struct{ agent.Turn }

func (w withPhoto) Input() []event.Block {
	return append(w.Turn.Input(), event.Block{Type: event.ImageBlock, MediaType: "image/jpeg", Source: event.ImageSource{Data: make([]byte, photoBytes)}})
}
