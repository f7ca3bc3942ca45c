package aichat_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/aisdk"
	"github.com/turnlog/turnlog/internal/turns"
)

const seeds = 20

var words = []string{"one ", "二つ", "🙂", "\"q\"\n", "<b>&", "\\", ""}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomRoute sends whatever the stock client takes, and assembles that as a client with no Turnlog in between would.
type randomRoute struct {
	*rand.Rand
	direct *aisdk.Message
	sent   []string
	open   [][2]string // the kinds and ids of texts
	made   int
}

func (r *randomRoute) send(chunk object) {
	if r.IntN(4) == 0 && chunk["preliminary"] == nil { // The SDK repeats that of a preliminary output in the last.
		chunk["providerMetadata"] = object{"p": object{"n": r.IntN(100)}}
	}
	data := encode(chunk)
	if r.IntN(10) == 0 {
		data = strings.Replace(data, "{", "{\n ", 1)
	}
	r.sent = append(r.sent, data)
	add(r.direct, data)
}

func (r *randomRoute) value() any {
	return pick[any](r.Rand, nil, 1.5, pick(r.Rand, words...), `{"looks":"like JSON"}`, []int{1}, object{pick(r.Rand, "a", "b"): object{pick(r.Rand, "x", "y"): r.IntN(9)}})
}

func (r *randomRoute) answer(_ int, body object) []string {
	r.sent = nil
	r.send(object{"type": "start", "messageId": "the remote's own", "messageMetadata": r.value()})
	messages := decode[[]struct{ Parts []object }](encode(body["messages"]))
	for _, p := range messages[len(messages)-1].Parts {
		if p["state"] == "approval-responded" {
			r.result(p["toolCallId"], p["approval"].(object)["approved"] == true)
		}
	}
	for step := r.IntN(3); step >= 0; step-- {
		r.step(step == 0)
	}
	for len(r.open) > 0 {
		r.endText()
	}
	r.send(object{"type": "finish", "messageMetadata": r.value()})
	return append(r.sent, aisdk.Done)
}

func (r *randomRoute) step(mayWait bool) {
	r.send(object{"type": "start-step"})
	for range r.IntN(12) {
		switch r.IntN(12) {
		case 0, 1:
			if text := [2]string{pick(r.Rand, "text", "reasoning"), pick(r.Rand, "0", "é\"")}; !slices.Contains(r.open, text) {
				r.open = append(r.open, text)
				r.send(object{"type": text[0] + "-start", "id": text[1]})
			}
		case 2, 3, 4, 5:
			if len(r.open) > 0 {
				text := pick(r.Rand, r.open...)
				r.send(object{"type": text[0] + "-delta", "id": text[1], "delta": pick(r.Rand, words...)})
			}
		case 6:
			r.endText()
		case 7:
			r.send(object{"type": "data-" + pick(r.Rand, "a", "b"), "id": pick[any](r.Rand, nil, "1", "2"), "data": r.value(), "transient": r.IntN(4) == 0})
		case 8:
			r.send(pick(r.Rand,
				object{"type": "source-url", "sourceId": "s", "url": "https://example.com"},
				object{"type": "source-document", "sourceId": "s", "mediaType": "text/plain", "title": "t"},
				object{"type": pick(r.Rand, "file", "reasoning-file"), "mediaType": "image/png", "url": "data:,x"},
				object{"type": "custom", "kind": "a.b"},
				object{"type": "message-metadata", "messageMetadata": r.value()},
			))
		case 9, 10:
			r.call(mayWait)
		default:
			if r.IntN(3) == 0 {
				r.open = nil
				r.send(object{"type": "reset-step"})
			}
		}
	}
	r.send(object{"type": "finish-step"})
}

func (r *randomRoute) endText() {
	if len(r.open) > 0 {
		r.send(object{"type": r.open[0][0] + "-end", "id": r.open[0][1]})
		r.open = r.open[1:]
	}
}

func (r *randomRoute) call(mayWait bool) {
	r.made++
	id, dynamic := fmt.Sprint("call", r.made), r.IntN(3) == 0
	named := func(kind string) object {
		return object{"type": kind, "toolCallId": id, "toolName": "tool", "dynamic": dynamic, "title": pick[any](r.Rand, nil, "A tool"), "input": r.value()}
	}
	if r.IntN(2) == 0 {
		r.send(named("tool-input-start"))
		r.send(object{"type": "tool-input-delta", "toolCallId": id, "inputTextDelta": `{"a":`})
	}
	if r.IntN(8) == 0 {
		chunk := named("tool-input-error")
		chunk["errorText"] = "invalid"
		r.send(chunk)
		return
	}
	r.send(named("tool-input-available"))
	request := object{"type": "tool-approval-request", "toolCallId": id, "approvalId": "for " + id, "signature": "signed", "approvalDescriptor": r.value()}
	switch choice := r.IntN(5); {
	case choice == 0:
		approved := r.IntN(2) == 0
		request["isAutomatic"] = true
		r.send(request)
		r.send(object{"type": "tool-approval-response", "approvalId": "for " + id, "approved": approved})
		r.result(id, approved)
	case choice == 1, !mayWait:
		r.result(id, true)
	case choice > 2:
		r.send(request)
	}
}

func (r *randomRoute) result(id any, ran bool) {
	switch {
	case !ran:
		r.send(object{"type": "tool-output-denied", "toolCallId": id})
	case r.IntN(4) == 0:
		r.send(object{"type": "tool-output-error", "toolCallId": id, "errorText": "broke"})
	default:
		r.send(object{"type": "tool-output-available", "toolCallId": id, "output": "so far", "preliminary": true})
		r.send(object{"type": "tool-output-available", "toolCallId": id, "output": r.value()})
	}
}

// converse plays a turn as a client that is dropped now and then, and tells answered what it answers.
func converse(c *chat, random *rand.Rand, answered func(chunk string)) {
	c.Helper()
	for post := func() { c.send("go") }; ; post = func() { c.post(nil) } {
		if random.IntN(3) == 0 {
			c.leaveAt = 1 + random.IntN(20)
		}
		if post(); c.ending == "" {
			c.resume()
		}
		calls := append(c.waiting("approval-requested"), c.waiting("input-available")...)
		if len(calls) == 0 {
			c.agrees()
			return
		}
		for _, call := range calls[:1+random.IntN(len(calls))] {
			if call["state"] == "input-available" {
				answered(c.output(call, pick[any](random, "text", object{"n": 1}, nil)))
			} else {
				answered(c.approve(call, random.IntN(2) == 0, pick(random, "", "why")))
			}
		}
	}
}

func TestRandomStreamsPassThroughUnchanged(t *testing.T) {
	t.Parallel()
	var current randomRoute
	s, app := serveRemote(t, current.answer)
	locked := func(do func()) {
		app.mu.Lock()
		defer app.mu.Unlock()
		do()
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, random := s.chat(t, fmt.Sprint(seed)), rand.New(rand.NewPCG(seed, 1))
			locked(func() { current = randomRoute{Rand: rand.New(rand.NewPCG(seed, 2))} })
			for range 2 {
				locked(func() { current.direct = &aisdk.Message{} })
				converse(c, random, func(chunk string) { locked(func() { add(current.direct, chunk) }) })
				locked(func() {
					current.direct.ID = c.answer.ID
					c.equal("the message, beside that of a client without Turnlog", c.answer.Object(), current.direct.Object())
					c.equal("what the remote was told", app.bodies[len(app.bodies)-1]["messages"].([]any)[:len(c.earlier)], c.earlier)
				})
			}
		})
	}
}

// randomAgent writes as a built-in agent may: its calls run side by side, in the midst of its text.
func randomAgent(ctx context.Context, turn agent.Turn) error {
	session := must(turns.Of(turn).Session())
	random := rand.New(rand.NewPCG(decode[uint64](session.Name), uint64(turn.Index())))
	for range 1 + random.IntN(3) {
		var calls sync.WaitGroup
		var runs []func()
		for n := range random.IntN(8) {
			id, gated, failed := fmt.Sprint("call", n), random.IntN(2) == 0, random.IntN(4) == 0
			switch random.IntN(4) {
			case 0:
				turn.Thinking(pick(random, words...))
			case 1:
				must(0, turn.Call(agent.ToolCall{ID: id, Name: "tool", Input: fmt.Appendf(nil, `{"n":%d}`, n)}))
				runs = append(runs, func() {
					result := agent.Result{Text: `{"gave":"` + id + `"}`, IsError: failed}
					if gated {
						if allowed, _ := turn.Permit(ctx, id); !allowed {
							result = turns.Denied("")
						}
					}
					turn.Finish(id, result)
				})
			default:
				turn.Text(pick(random, words...))
			}
		}
		for _, run := range runs {
			calls.Go(run)
		}
		calls.Wait()
		if err := turn.EndStep(); err != nil {
			return err
		}
	}
	return nil
}

func TestRandomTurnsAreTheSameLiveAndInTheHistory(t *testing.T) {
	t.Parallel()
	s := serve(t, agent.Func(randomAgent))
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, random := s.chat(t, fmt.Sprint(seed)), rand.New(rand.NewPCG(seed, 1))
			for range 2 {
				converse(c, random, func(string) {})
			}
		})
	}
}
