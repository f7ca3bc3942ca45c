package cli

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
	"github.com/turnlog/turnlog/journal/event"
)

func updatesOf(name string) (updates []client.Update) {
	for _, e := range transcripttest.Named(name).Events() {
		data, _ := event.Marshal(&e)
		updates = append(updates, client.Update{Frame: client.Frame{Data: data}, Event: &e})
	}
	return updates
}

func printerTo(out *strings.Builder) printer {
	p := &pen{w: out}
	return printer{answer: p, notes: p}
}

func TestPrinter(t *testing.T) {
	const call1, call2 = "[tool tool1: {\"n\":1}]\n[result: gave 1]\n", "[tool tool2: {\"n\":2}]\n[result: gave 2]\n"
	for name, want := range map[string]string{
		"an id is used twice in a step": "> go\n" + call1 + "then\n" + call2 + "\n",
		"two gates are answered out of order": "> go\nGate 1\n  | run tool1\nGate 2\n  | run tool2\n" +
			"[gate: Deny, by timeout]\n[gate: Approve, by ann]\nI will\n" + call1 + call2 + "\n",
		"a denial has a reason, and a client runs a tool": "> go\nGate 1\n  | run tool1\n[gate: Deny, by ann: not today]\n" +
			"Gate 2\n  | run tool2\n[gate: result]\n" + call1 + call2 + "\n",
		"a rewind is itself set aside": "> one\n1\n\n> two\n2\n\n> three\n3\n\n[rewound: 1 turn above set aside]\n\n> three again\n3b\n\n" +
			"[rewound: 2 turns above set aside]\n\n> two again\n2b\n\n> four\n\n[rewound: 1 turn above set aside]\n\n> four again\n",
		"a follow-up comes after an answer": "> go\nstarted\n\n[the agent went on by itself]\nfinished\n\n",
	} {
		var out strings.Builder
		p := printerTo(&out)
		for _, u := range updatesOf(name) {
			for _, change := range p.changes(u) {
				p.show(change)
			}
		}
		if out.String() != want {
			t.Errorf("%s:\n got %q\nwant %q", name, out.String(), want)
		}
	}
}

// followUpFirst is a follow-up that runs while an input waits, and then that input's turn.
func followUpFirst() (followUp, ours []client.Update) {
	updates := updatesOf("a follow-up comes after an answer")
	return updates[3:], updates[:3]
}

func TestWaitTakesNoFollowUpForItsAnswer(t *testing.T) {
	var out strings.Builder
	followUp, ours := followUpFirst()
	w := waiter{printer: printerTo(&out), input: client.Receipt{CommandID: ours[0].Event.Cause.CommandID}}
	for _, u := range followUp {
		w.update(u)
	}
	if w.settledBy != nil {
		t.Fatalf("the input was settled by %s", w.settledBy)
	}
	for _, u := range ours {
		w.update(u)
	}
	if w.settledBy == nil || w.failure != nil || out.String() != "started\n" || w.text.String() != "started\n" {
		t.Errorf("printed %q and kept %q; settled by %s with %v", out.String(), w.text.String(), w.settledBy, w.failure)
	}
}

func TestChatTakesNoFollowUpForItsAnswer(t *testing.T) {
	var out strings.Builder
	followUp, ours := followUpFirst()
	c := chat{printer: printerTo(&out), caughtUp: true, sent: map[uuid.UUID]bool{ours[0].Event.Cause.CommandID: true}}
	for i, u := range append(followUp, ours...) {
		if c.awaitsUser() {
			t.Fatalf("it prompts before update %d", i)
		}
		if err := c.update(t.Context(), u); err != nil {
			t.Fatal(err)
		}
	}
	if want := "[the agent went on by itself]\nfinished\n\n> go\nstarted\n\n"; !c.awaitsUser() || out.String() != want {
		t.Errorf("printed %q, want %q and a prompt", out.String(), want)
	}
}
