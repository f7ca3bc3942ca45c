package chat

import (
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// turnID is that of the session's nth turn, from 1.
func (r *rig) turnID(nth int) uuid.UUID { return r.events(event.TurnStarted)[nth-1].TurnID }

// rewind puts text in the place of the nth turn, and returns its answer.
func (r *rig) rewind(nth int, text string) string {
	r.Helper()
	_, err := r.registry.Rewind(r.Context(), r.session, registry.Rewind{TurnID: r.turnID(nth), Blocks: []event.Block{event.Text(text)}}, registry.Origin{})
	r.must(err)
	return r.done()
}

// fork turns the rig to a fork at the nth turn.
func (r *rig) fork(nth int) {
	r.Helper()
	receipt, err := r.registry.Fork(r.Context(), r.session, registry.Fork{TurnID: r.turnID(nth)}, registry.Origin{})
	r.must(err)
	r.session = receipt.SessionID
	r.seen = len(r.events(event.TurnDone, event.TurnFailed, event.TurnInterrupted))
}

func TestOmissionsFindTheirTurnsAfterARewindAndInAFork(t *testing.T) {
	r := newRig(t, refusing(fakemodel.Reply{Status: 400}, func(m fakemodel.Message) bool {
		return m.Text == "forbidden" || slices.Contains(m.Images, badImage)
	}), Options{})
	r.say("first", image("good"))
	r.fail("forbidden")
	r.say("third")
	r.say("fourth", image("bad"))
	r.say("fifth")
	r.say("sixth")
	const want = "history: first | third | fourth\n\n" + imageNote + " | /history"

	before := len(r.model.Requests())
	equal(t, "answer", r.rewind(5, "/history"), want)
	equal(t, "requests", len(r.model.Requests())-before, 1)
	equal(t, "images", r.sentImages(), goodImage)

	r.fork(1)
	r.say("second")
	r.say("third", image("good"))
	equal(t, "the fork's answer", r.say("/history"), "history: first | second | third | /history")
	equal(t, "the fork's images", r.sentImages(), goodImage+" "+goodImage)
}

func TestARewindBringsBackWhatNoLongerFitted(t *testing.T) {
	p := newProvider(t, refusingIf(openAIError(400, "context_length_exceeded", ""), over(4000)))
	r := newRig(t, nil, Options{URL: p.url})
	for n := 1; n <= 8; n++ {
		r.say(padded(n))
	}
	omits(t, "request", p.last().body, padded(1))
	r.rewind(2, "again")
	contains(t, "request", p.last().body, padded(1))
	omits(t, "request", p.last().body, padded(2))
}

func TestAForkKeepsSignaturesAndSettings(t *testing.T) {
	for api, signed := range signedCalls {
		t.Run(string(api), func(t *testing.T) {
			p := newProvider(t, inOrder(signed.call, saysOK[api]))
			opts := newTools(t, true).options()
			opts.URL, opts.API = p.url, api
			r := newRig(t, nil, opts)
			r.must(r.set(`{"instructions":"Speak French."}`))
			r.say("the first words")
			r.say("the second words")
			r.fork(1)
			r.say("next")
			for _, want := range []string{signed.word, "the first words", "Speak French."} {
				contains(t, "request", p.last().body, want)
			}
			omits(t, "request", p.last().body, "the second words")
		})
	}
}
