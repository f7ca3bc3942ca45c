package transcripttest

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Case is a stream that a random session seldom or never has, and its [Outline].
type Case struct {
	Name   string
	Stream []Item
	Want   []string
}

// Events returns the case's stored events.
func (c Case) Events() (events []event.Event) {
	for _, item := range c.Stream {
		if item.Event != nil {
			events = append(events, *item.Event)
		}
	}
	return events
}

// Named returns one of the [Cases].
func Named(name string) Case {
	cases := Cases()
	return cases[slices.IndexFunc(cases, func(c Case) bool { return c.Name == name })]
}

// Cases returns the written cases.
func Cases() []Case {
	const approve, deny = event.ActionApprove, event.ActionDeny
	done := stored(event.Event{Type: event.TurnDone})
	cases := []Case{{
		"an id is used twice in a step",
		[]Item{user("go"), step(use("a", 1), event.Text("then"), use("a", 2)).with(result("a", 1), result("a", 2)), done},
		[]string{"user go", "step", `call tool1{"n":1} result gave 1`, "text then", `call tool2{"n":2} result gave 2`, "done()"},
	}, {
		"two gates are answered out of order",
		[]Item{
			user("go"), opened(1, 1), opened(2, 2), closed(2, deny, event.Source{Kind: "policy", Reason: "timeout"}), closed(1, approve, event.Source{Name: "ann"}),
			step(event.Text("I will"), use("a", 1), use("b", 2)).with(result("b", 2), result("a", 1)), done,
		},
		[]string{"user go", "step", "text I will", `call tool1{"n":1} given(Approve,ann) result gave 1`, `call tool2{"n":2} timed_out(Deny,) result gave 2`, "done()"},
	}, {
		"a call has two gates, and the last closes after its step",
		[]Item{
			user("go"), opened(1, 1), closed(1, approve, event.Source{}), opened(2, 1),
			step(use("a", 1)).with(result("a", 1)), closed(2, "", event.Source{}), done,
		},
		[]string{"user go", "step", `call tool1{"n":1} unanswered(,) result gave 1`, "done()"},
	}, {
		"a gate's call is never stored",
		[]Item{
			user("go"), opened(1, 1), closed(1, "", event.Source{}), stored(event.Event{Type: event.TurnInterrupted, Reason: event.ReasonShutdown}),
			user("again"), opened(2, 2),
		},
		[]string{"user go", "interrupted(shutdown)", "user again"},
	}, {
		"a follow-up comes after an answer",
		[]Item{
			user("go"), step(event.Text("started")), done,
			stored(event.Event{Type: event.TurnStarted, Message: &event.Message{Role: event.RoleUser, Blocks: []event.Block{}}}), step(event.Text("finished")), done,
		},
		[]string{"user go", "step", "text started", "done()", "follow-up", "step", "text finished", "done()"},
	}, {
		"events have no words",
		[]Item{user("go"), stored(event.Event{Type: event.ContextLost}), stored(event.Event{Type: event.ContextTrimmed}), stored(event.Event{Type: event.TurnFailed})},
		[]string{
			"user go", "notice The agent no longer remembers the earlier turns.", "notice The agent was not shown the oldest turns.",
			"failed(The agent failed, and gave no reason.)",
		},
	}, {
		"a call and a result lack each other",
		[]Item{user("go"), step(use("a", 1)).with(result("b", 2)), done},
		[]string{"user go", "step", `call tool1{"n":1}`, "call {} result gave 2", "done()"},
	}, {
		"a crash loses text, and the agent writes on",
		[]Item{user("go"), wrote("早上"), wrote("好"), {}, wrote("早上"), wrote("奶茶"), step(event.Text("早上奶茶。")), done},
		[]string{"user go", "step", "text 早上奶茶。", "done()"},
	}, {
		"a rewind is itself set aside",
		[]Item{
			user("one"), step(event.Text("1")), done, user("two"), step(event.Text("2")), done, user("three"), step(event.Text("3")), done,
			rewound(7), user("three again"), step(event.Text("3b")), done,
			rewound(4), user("two again"), step(event.Text("2b")), done, user("four"), done,
			rewound(18), user("four again"),
		},
		[]string{"user one", "step", "text 1", "done()", "user two again", "step", "text 2b", "done()", "user four again"},
	}, {
		"a denial has a reason, and a client runs a tool",
		[]Item{
			user("go"), opened(1, 1), closed(1, deny, event.Source{Name: "ann"}).saying("not today", ""),
			opened(2, 2), closed(2, event.ActionResult, event.Source{}).saying("", "gave 2"),
			step(use("a", 1), use("b", 2)).with(result("a", 1), result("b", 2)), done,
		},
		[]string{"user go", "step", `call tool1{"n":1} given(Deny,ann)not today result gave 1`, `call tool2{"n":2} given(result,) result gave 2`, "done()"},
	}}
	for _, c := range cases {
		for i, item := range c.Stream {
			if item.Event != nil {
				c.Stream[i].Seq = uint64(i + 1)
			}
			if item.Event != nil && item.Event.Type == event.TurnStarted {
				item.Event.TurnID = id('t', i+1)
			}
		}
	}
	return cases
}

func id(kind byte, n int) uuid.UUID { return uuid.UUID{kind, byte(n)} }

func stored(e event.Event) Item { return Item{Event: &e} }

func user(text string) Item {
	message := &event.Message{Role: event.RoleUser, Blocks: []event.Block{event.Text(text)}}
	return stored(event.Event{Type: event.TurnStarted, Cause: event.Cause{CommandID: uuid.New()}, Message: message})
}

// rewound goes back to the turn that starts with the case's item of that number, counting from 1.
func rewound(item int) Item {
	return stored(event.Event{Type: event.Rewound, TurnID: id('t', item), FromJournalSeq: uint64(item)})
}

func (i Item) saying(detail, answer string) Item {
	i.Event.Detail, i.Event.Answer = detail, answer
	return i
}

func wrote(text string) Item {
	return Item{Frame: &event.Ephemeral{Kind: event.TokenDelta, Delta: event.Delta{ChunkType: event.TextBlock, Text: text}}}
}

func step(blocks ...event.Block) Item {
	return stored(event.Event{Type: event.StepDone, Messages: []event.Message{{Role: event.RoleAssistant, Blocks: blocks}}})
}

func (i Item) with(results ...event.Message) Item {
	i.Event.Messages = append(i.Event.Messages, results...)
	return i
}

func use(callID string, call int) event.Block {
	return event.Block{Type: event.ToolUseBlock, ID: callID, Name: fmt.Sprint("tool", call), Input: fmt.Appendf(nil, `{"n":%d}`, call)}
}

func result(callID string, call int) event.Message {
	return event.Message{Role: event.RoleTool, ToolUseID: callID, ToolExecutionID: id('x', call), Blocks: []event.Block{event.Text(fmt.Sprint("gave ", call))}}
}

func opened(gate, call int) Item {
	return stored(event.Event{Type: event.GateOpened, Gate: &event.Gate{
		ID: id('g', gate), Kind: event.PermissionGate, Subject: event.GateSubject{ToolExecutionID: id('x', call)},
		Prompt: event.GatePrompt{Title: fmt.Sprint("Gate ", gate), Body: fmt.Sprint("run tool", call)},
	}})
}

func closed(gate int, action string, source event.Source) Item {
	if action == "" {
		return stored(event.Event{Type: event.GateResolved, GateID: id('g', gate), Reason: event.ReasonAbandoned})
	}
	return stored(event.Event{Type: event.GateResolved, GateID: id('g', gate), Reason: event.ReasonAnswered, Action: action, Source: &source})
}
