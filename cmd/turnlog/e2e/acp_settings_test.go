//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/journal/event"
)

func TestACPSettingsReasonsAndRewinds(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		var latest atomic.Pointer[scripted.Request]
		var asked sync.Map // models, by name
		model := scripted.Start(t, func(req scripted.Request) *scripted.Reply {
			asked.Store(req.Model, true)
			if len(req.Tools) > 0 { // not a request for a title
				latest.Store(&req)
			}
			return nil
		})
		heard := func(text string) bool { return strings.Contains(fmt.Sprint(latest.Load().Messages), text) }
		r := serveACP(t, program, model, program.flags()...)
		receipt, err := r.client.Create(t.Context(), "", nil)
		harness.Must(t, err)
		r.follow(receipt.SessionID)
		call := func(method, path string, body map[string]any) {
			t.Helper()
			harness.Must(t, r.Call(method, "/v1/sessions/"+r.session.String()+path, body, new(any)))
		}
		set := func(name string, value any) {
			t.Helper()
			call("PATCH", "", map[string]any{"settings": map[string]any{name: value}})
		}

		t.Log("instructions are given, and given again")
		for _, instructions := range []string{"Answer in Welsh.", "Answer in Basque."} {
			set("instructions", instructions)
			r.send("The password is swordfish.")
			if r.done(); !heard(instructions) {
				t.Errorf("the model was not told %q", instructions)
			}
		}

		t.Log("a model is chosen, and given up")
		var list struct {
			Agents []struct{ Settings []struct{ Choices []string } }
		}
		harness.Must(t, r.Call("GET", "/v1/agents", nil, &list))
		if own, offers := latest.Load().Model, list.Agents[0].Settings; len(offers) > 1 && len(offers[1].Choices) > 2 {
			for _, chosen := range []any{offers[1].Choices[2], nil} {
				set("model", chosen)
				asked.Clear()
				r.send("hello")
				r.done("hello")
				if _, askedOwn := asked.Load(own); askedOwn != (chosen == nil) {
					t.Errorf("with the setting %v, its own model %s was asked: %v", chosen, own, askedOwn)
				}
			}
		}

		t.Log("a denial's reason")
		gate := r.propose("touch regretted")
		call("POST", "/gates/"+gate.String(), map[string]any{"action": "Deny", "values": map[string]any{"reason": "not on Friday"}})
		regretted := r.done()
		if !heard("not on Friday") {
			t.Error("the model was not told the reason")
		}

		t.Log("a rewind")
		r.await(event.SessionIdle)
		call("POST", "/rewind", map[string]any{"turn_id": regretted.TurnID, "blocks": []any{map[string]any{"type": "text", "text": "Once more."}}})
		if r.done(); !heard("swordfish") || !heard("Basque") || heard("regretted") || heard("Friday") {
			t.Errorf("after a rewind the model is told %v", latest.Load().Messages)
		}
	})
}
