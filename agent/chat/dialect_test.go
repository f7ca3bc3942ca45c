package chat

import (
	"cmp"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

// dialect is how one server behaves. To cover another, add a row to [dialects].
type dialect struct {
	opts   Options // its URL is only a path and a query
	uri    string  // where requests must go
	header string  // "Name: value", which they must have
	rules  []rule

	call     response // calls t__echo with the text "ann"
	thinking string   // that comes with the call
	usage    event.Usage
	cost     float64
	back     []string // what the request with the call's result must hold; keys are in alphabetical order

	passing  []response          // failures that a retry overcomes
	tooLong  []response          // ways to say that a request is too long
	failures map[string]response // by a part of the sentence that the turn fails with
}

// rule is a kind of request that the server refuses.
type rule struct {
	breaks  func(body string) bool
	refusal response
}

// serve answers by the rules, and then with next.
func (d dialect) serve(next func(string) response) func(string) response {
	return func(body string) response {
		for _, rule := range d.rules {
			if rule.breaks(body) {
				return rule.refusal
			}
		}
		return next(body)
	}
}

func (d dialect) start(t *testing.T) (*rig, *provider, *httpTools) {
	p, tools := newProvider(t, nil), newTools(t, false)
	opts := d.opts
	opts.URL, opts.ToolServers, opts.SystemPrompt = p.url+opts.URL, tools.options().ToolServers, "Be brief."
	return newRig(t, nil, opts), p, tools
}

func TestDialects(t *testing.T) {
	for name, d := range dialects {
		ok := saysOK[cmp.Or(d.opts.API, ChatCompletions)]

		t.Run(name+"/a call waits at its gate through a restart", func(t *testing.T) {
			r, p, tools := d.start(t)
			p.become(d.serve(inOrder(d.call, ok)))
			r.submit("go")
			gate := r.await(event.GateOpened)
			r.restart()
			r.answer(gate, event.ActionApprove)
			equal(t, "answer", r.done(), "ok")
			equal(t, "runs", tools.ran(), "echo(ann)")

			step := r.events(event.StepDone)[0].Messages[0]
			equal(t, "thinking", step.Blocks[0].Thinking, d.thinking)
			equal(t, "usage", step.Usage, d.usage)
			equal(t, "cost", *cmp.Or(r.events(event.TurnDone)[0].Cost, new(0.0)), d.cost)
			sent := p.last()
			equal(t, "address", sent.uri, cmp.Or(d.uri, "/chat/completions"))
			name, value, _ := strings.Cut(cmp.Or(d.header, "Authorization: Bearer "+testKey), ": ")
			equal(t, name, sent.header.Get(name), value)
			for _, want := range d.back {
				if !strings.Contains(sent.body, want) {
					t.Errorf("the request lacks %s:\n%s", want, sent.body)
				}
			}

			equal(t, "the next answer", r.say("next"), "ok")
			before := p.count()
			r.say("later")
			equal(t, "requests of a later turn", p.count()-before, 1)
			contains(t, "the last request", p.last().body, "ann")
			equal(t, "notices", len(r.events(event.ContextTrimmed)), 0)
		})

		t.Run(name+"/no failure spoils the session", func(t *testing.T) {
			r, p, _ := d.start(t)
			p.become(d.serve(always(ok)))
			r.say("the first words")
			for _, failure := range d.passing {
				p.become(d.serve(inOrder(failure, failure, ok)))
				equal(t, "the answer after "+failure.body, r.say("again"), "ok")
			}
			for want, failure := range d.failures {
				p.become(d.serve(always(failure)))
				contains(t, "failure", r.fail("hi").Message, want)
			}
			p.become(d.serve(always(ok)))
			r.say("well?")
			contains(t, "the request after them", p.last().body, "the first words")

			for _, refusal := range d.tooLong {
				p.become(d.serve(always(ok)))
				r.say(strings.Repeat("long ", 2000))
				p.become(d.serve(func(body string) response {
					if len(body) > 5000 {
						return refusal
					}
					return ok
				}))
				equal(t, "the answer after "+refusal.body, r.say("short"), "ok")
			}
		})
	}
}
