package aguiapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/journal/event"
)

const seeds = 12

// randomRun returns a run's events, in which messages and calls interleave and results come in any order.
func randomRun(rnd *rand.Rand, prefix string) (events []string) {
	add := func(format string, args ...any) { events = append(events, fmt.Sprintf(format, args...)) }
	pick := func(from []string) string { return from[rnd.IntN(len(from))] }
	var texts, thoughts, calls []string
	for i := range rnd.IntN(40) {
		id, delta := prefix+strconv.Itoa(i), agui.Quote(pick([]string{"a", " ", "\n", "\"", "é", "😀", "<b>"})+strconv.Itoa(i))
		switch n := rnd.IntN(14); {
		case n == 0 || texts == nil:
			add(`{"type":"TEXT_MESSAGE_START","messageId":%q,"metadata":{"i":%d}}`, id, i)
			texts = append(texts, id)
		case n == 1 || thoughts == nil:
			add(`{"type":"REASONING_MESSAGE_START","messageId":%q,"role":"reasoning"}`, id)
			thoughts = append(thoughts, id)
		case n == 2:
			add(`{"type":"REASONING_MESSAGE_CONTENT","messageId":%q,"delta":%s}`, pick(thoughts), delta)
		case n == 3:
			add(`{"type":"REASONING_ENCRYPTED_VALUE","subtype":"message","entityId":%q,"encryptedValue":%q}`, pick(thoughts), id)
		case n == 4, n == 5:
			add(`{"type":"TOOL_CALL_START","toolCallId":%q,"toolCallName":"look","parentMessageId":%q}`, id, pick([]string{pick(texts), id + "p"}))
			add(`{"type":"TOOL_CALL_ARGS","toolCallId":%q,"delta":%q}`, id, pick([]string{`{"a":1}`, `{ "a": 1 }`, `{"a`}))
			add(`{"type":"TOOL_CALL_END","toolCallId":%q}`, id)
			calls = append(calls, id)
		case n == 6 && len(calls) > 0:
			at := rnd.IntN(len(calls))
			events, calls = append(events, result(calls[at], id)), slices.Delete(calls, at, at+1)
		case n == 7:
			add(`{"type":"STATE_SNAPSHOT","snapshot":{"at":%q,"list":[]}}`, id)
		case n == 8:
			add(`{"type":"STATE_DELTA","delta":[{"op":"add","path":%q,"value":%d}]}`, pick([]string{"/list/-", "/n"}), i)
		case n == 9:
			add(`{"type":"ACTIVITY_SNAPSHOT","messageId":"plan%d","activityType":"plan","content":{"at":%q}}`, rnd.IntN(2), id)
		case n == 10:
			add(`{"type":"%s","stepName":"s%d"}`, pick([]string{"STEP_STARTED", "STEP_FINISHED"}), rnd.IntN(2))
		default:
			add(`{"type":"TEXT_MESSAGE_CONTENT","messageId":%q,"delta":%s}`, pick(texts), delta)
		}
	}
	for _, id := range calls {
		events = append(events, result(id, "late"))
	}
	return events
}

// leaving drops a connection after a random event, but for the first.
func leaving(rnd *rand.Rand) func(*agui.Event) bool {
	return func(e *agui.Event) bool { return e.Type != agui.RunStarted && rnd.IntN(8) == 0 }
}

func TestRandomRunsOfARemoteComeOutAsIfItWereCalledDirectly(t *testing.T) {
	r := newRig(t)
	for seed := range uint64(seeds) {
		rnd, c := rand.New(rand.NewPCG(seed, 0)), r.tab("ag-ui", fmt.Sprint(seed))
		direct := agui.Thread{}
		direct.SetState(json.RawMessage("{}"))
		c.SetState(json.RawMessage("{}"))
		for turn := range 2 {
			direct.Add(new(*c.add("go").Messages[len(c.Messages)-1]))
			sent := show(slices.DeleteFunc(slices.Clone(direct.Messages), func(m *agui.Message) bool { return m.Role == agui.RoleActivity }))
			events := randomRun(rnd, fmt.Sprintf("%d.%d.", seed, turn))
			decoder := agui.Decoder{Emit: func(e *agui.Event) error { direct.Apply(e); return nil }}
			for _, e := range events {
				if err := decoder.Add([]byte(e)); err != nil {
					t.Fatal(err)
				}
			}
			// The client may leave, and is back while the remote is half way.
			half := rnd.IntN(len(events) + 1)
			r.say(events[:half]...)
			if rnd.IntN(2) == 0 {
				c.runUntil(func(e *agui.Event) bool { return half == 0 || e.Type != agui.RunStarted })
			}
			c.runUntil(func(e *agui.Event) bool {
				if e.Type == agui.RunStarted {
					r.say(append(events[half:], finished, "")...)
				}
				return false
			})
			r.wantJSON(fmt.Sprint("seed ", seed, ": the request"), r.posted().Messages, sent)
			r.wantJSON(fmt.Sprint("seed ", seed, ": the thread"), []any{c.Messages, c.State()}, show([]any{direct.Messages, direct.State()}))
			c.wantHistory()
		}
	}
}

// scramble writes steps of text, thinking and calls by the seed in its input. It uses its calls' ids again, and finishes them in any order.
func scramble(ctx context.Context, turn agent.Turn) error {
	rnd := rand.New(rand.NewPCG(must(strconv.ParseUint(event.TextOf(turn.Input()), 10, 64)), 1))
	for step := range 1 + rnd.IntN(3) {
		for i := range rnd.IntN(6) {
			[]func(string){turn.Text, turn.Thinking}[rnd.IntN(2)](fmt.Sprintf("<%d.%d>", step, i))
		}
		calls := rnd.IntN(4)
		for i := range calls {
			id := fmt.Sprint("call_", i)
			if err := turn.Call(agent.ToolCall{ID: id, Name: "look"}); err != nil {
				return err
			}
			if err := turn.Start(id); err != nil {
				return err
			}
		}
		for _, i := range rnd.Perm(calls) {
			id := fmt.Sprint("call_", i)
			if rnd.IntN(3) == 0 {
				if _, err := turn.Permit(ctx, id); err != nil {
					return err
				}
			}
			turn.Finish(id, agent.Result{Text: id + strings.Repeat(".", 5000)})
		}
		if err := turn.EndStep(); err != nil {
			return err
		}
	}
	return nil
}

func TestRandomTurnsOfAnyAgentEqualTheirHistory(t *testing.T) {
	r := newRig(t, turnlog.Agent{Name: "scramble", Agent: agent.Func(scramble)})
	for seed := range uint64(seeds) {
		rnd, c := rand.New(rand.NewPCG(seed, 2)), r.tab("scramble", fmt.Sprint(seed))
		for turn := range uint64(2) {
			leave := leaving(rnd)
			if turn == 0 {
				leave = nil
			}
			end := c.add(fmt.Sprint(2*seed + turn)).runUntil(leave)
			for end.Outcome == nil || end.Outcome.Type == agui.Interrupted {
				if end.Type == agui.RunError {
					t.Fatal(end.Message)
				} else if end.Outcome == nil {
					end = c.run()
					continue
				}
				c.wantHistory()
				end = c.runUntil(leave, resolve(end.Outcome.Interrupts[0], `true`))
			}
			c.wantHistory()
		}
	}
}
