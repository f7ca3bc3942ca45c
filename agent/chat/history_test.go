package chat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
)

func image(data string) event.Block {
	return event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: []byte(data)}}
}

const goodImage, badImage = "data:image/png;base64,Z29vZA==", "data:image/png;base64,YmFk"

func (r *rig) sentImages() string {
	var images []string
	for _, m := range r.sent().Messages {
		images = append(images, m.Images...)
	}
	return strings.Join(images, " ")
}

// refusing is Obey, except that it sends refusal if any message is bad.
func refusing(refusal fakemodel.Reply, bad func(fakemodel.Message) bool) fakemodel.Script {
	return func(ctx context.Context, req fakemodel.Request) fakemodel.Reply {
		if slices.ContainsFunc(req.Messages, bad) {
			return refusal
		}
		return fakemodel.Obey(ctx, req)
	}
}

func TestBlocks(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{})
	linked := event.Block{Type: event.ImageBlock, Source: event.ImageSource{URL: "https://example.com/a.png"}}
	notes := event.Block{Type: event.DocumentBlock, Name: "notes", MediaType: "text/plain", Data: []byte("milk")}
	equal(t, "answer", r.say("look", image("good"), linked, notes), "echo: look\n[Document \"notes\"]\nmilk")
	equal(t, "images", r.sentImages(), goodImage+" https://example.com/a.png")
	equal(t, "takes a PDF", r.agent.Accepts(event.Block{Type: event.DocumentBlock, Data: []byte("%PDF-1.7")}), false)
	equal(t, "takes audio", r.agent.Accepts(event.Block{Type: event.AudioBlock, Data: []byte("x")}), false)
}

func TestRefusedImageBecomesANote(t *testing.T) {
	for _, refusal := range []fakemodel.Reply{{Status: 400, Text: "no"}, {Status: 413, Text: "big"}, {Status: 500, Text: "image input is not supported"}} {
		t.Run(refusal.Text, func(t *testing.T) {
			r := newRig(t, refusing(refusal, func(m fakemodel.Message) bool { return slices.Contains(m.Images, badImage) }), Options{})
			r.say("first", image("good"))
			equal(t, "answer", r.say("second", image("bad")), "echo: second\n\n"+imageNote)
			contains(t, "notice", r.events(event.ContextTrimmed)[0].Detail, "refused an image")

			r.restart()
			before := len(r.model.Requests())
			r.say("third")
			equal(t, "images", r.sentImages(), goodImage)
			equal(t, "requests of a later turn", len(r.model.Requests())-before, 1)
		})
	}
}

func TestImagesAreNotBlamedForAnotherFault(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{})
	r.say("first", image("good"))
	r.fail("/status 400")
	r.say("third")
	equal(t, "images", r.sentImages(), goodImage)
}

func TestModelThatNoLongerTakesImages(t *testing.T) {
	r := newRig(t, func(ctx context.Context, req fakemodel.Request) fakemodel.Reply {
		blind := req.Prompt().Text == "third"
		return refusing(fakemodel.Reply{Status: 400}, func(m fakemodel.Message) bool { return blind && m.Images != nil })(ctx, req)
	}, Options{})
	r.say("first", image("good"))
	r.say("second", image("good"))
	equal(t, "answer", r.say("third"), "echo: third")
}

func TestRefusedInputFailsOneTurn(t *testing.T) {
	r := newRig(t, refusing(fakemodel.Reply{Status: 400}, func(m fakemodel.Message) bool { return m.Text == "forbidden" }), Options{})
	r.say("first")
	r.fail("forbidden")
	equal(t, "answer", r.say("/history"), "history: first | /history")
	before := len(r.model.Requests())
	r.say("later")
	equal(t, "requests for a later turn", len(r.model.Requests())-before, 1)
}

func TestOnlyTheRefusedTurnIsLeftOut(t *testing.T) {
	r := newRig(t, refusing(fakemodel.Reply{Status: 400}, func(m fakemodel.Message) bool { return m.Text == "forbidden" }), Options{})
	r.fail("/status 401")
	r.fail("forbidden")
	equal(t, "answer", r.say("/history"), "history: /status 401 | /history")
}

func TestAnErrorPageCostsNoImage(t *testing.T) {
	r := newRig(t, nil, rawModel(t, func(n int32, w http.ResponseWriter) {
		if n > 1 {
			_, _ = io.WriteString(w, wholeAnswer)
			return
		}
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, `<html><body style="background-image: none">Try again.`)
	}))
	r.say("look", image("good"))
	equal(t, "notices", len(r.events(event.ContextTrimmed)), 0)
}

func TestLengthIsKnownByItsCode(t *testing.T) {
	r := newRig(t, nil, rawModel(t, func(n int32, w http.ResponseWriter) {
		if n != 2 {
			_, _ = io.WriteString(w, wholeAnswer)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":{"message":"Please shorten the messages.","code":"context_length_exceeded"}}`)
	}))
	r.say(padded(1))
	equal(t, "answer", r.say("next"), "ok")
}

func TestModelWithoutTools(t *testing.T) {
	script := func(ctx context.Context, req fakemodel.Request) fakemodel.Reply {
		if len(req.Tools) > 0 {
			return fakemodel.Reply{Status: 400, Text: "m does not support tools"}
		}
		return fakemodel.Obey(ctx, req)
	}
	t.Run("does without ask_user", func(t *testing.T) {
		equal(t, "answer", newRig(t, script, Options{}).say("hi"), "echo: hi")
	})
	t.Run("but not without configured ones", func(t *testing.T) {
		contains(t, "failure", newRig(t, script, newTools(t, true).options()).fail("hi").Message, "does not take tools")
	})
}

func padded(n int) string { return fmt.Sprintf("turn %d %s", n, strings.Repeat("x", 600)) }

func TestOldestWholeTurnsAreLeftOut(t *testing.T) {
	opts := newTools(t, true).options()
	opts.ContextTokens, opts.SystemPrompt = 2000, "Be brief."
	r := newRig(t, fakemodel.Obey, opts)
	r.say(padded(1) + "\n" + echo("a"))
	equal(t, "notices while all fits", len(r.events(event.ContextTrimmed)), 0)
	for n := 2; n <= 8; n++ {
		r.say(padded(n) + "\n" + echo("a"))
	}
	before := len(r.events(event.ContextTrimmed))
	r.say(padded(9) + "\n" + echo("a"))
	equal(t, "notices of a turn with two steps", len(r.events(event.ContextTrimmed))-before, 1)

	sent := r.sent().Messages
	equal(t, "first message", sent[0].Text, "Be brief.")
	contains(t, "second message", sent[1].Text, "turn 6 ")
	equal(t, "messages", len(sent), 1+3*4+3)
	contains(t, "the journal's first input", event.TextOf(r.events(event.TurnStarted)[0].Message.Blocks), "turn 1 ")
}

func TestServerWithASmallerContext(t *testing.T) {
	r := newRig(t, func(_ context.Context, req fakemodel.Request) fakemodel.Reply {
		if len(req.Body) > 3000 {
			return fakemodel.Reply{Status: 400, Text: "This model's maximum context length is 1000 tokens."}
		}
		return fakemodel.Reply{Text: "ok"}
	}, Options{})
	for n := range 8 {
		r.say(padded(n))
	}
	contains(t, "notice", r.events(event.ContextTrimmed)[0].Detail, "oldest turns")
	contains(t, "failure", r.fail(strings.Repeat("x", 5000)).Message, "too long for the model's context")
	equal(t, "answer", r.say("next"), "ok")
}

func TestLongTurnLosesItsOldestResults(t *testing.T) {
	opts := newTools(t, true).options()
	opts.ContextTokens = 4000
	r := newRig(t, func(_ context.Context, req fakemodel.Request) fakemodel.Reply {
		if len(req.Messages) > 8 {
			return fakemodel.Reply{Text: "enough"}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "t__repeat", Arguments: `{"text":"x","n":3000}`}}}
	}, opts)
	r.say("go")
	equal(t, "results left out", strings.Count(r.transcript(), lostResultNote), 2)
	equal(t, "last result", len(r.sent().Results()[0]), 3000)
	contains(t, "notice", r.events(event.ContextTrimmed)[0].Detail, "oldest tool results")

	r.say("and then?")
	equal(t, "first message of the next turn", r.sent().Messages[0].Text, "go")
	contains(t, "history of the next turn", r.transcript(), "assistant: enough\nuser: and then?")
}

func TestSplitStepGoesBackAsOneMessage(t *testing.T) {
	for name, c := range map[string]struct{ reasoning, resultBytes int }{
		"between results": {10, agent.MaxResultBytes},
		"in reasoning":    {1 << 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			opts := newTools(t, true).options()
			opts.ContextTokens, opts.MaxResultBytes = 10_000_000, agent.MaxResultBytes
			call := fakemodel.Call{Name: "t__repeat", Arguments: fmt.Sprintf(`{"text":"x","n":%d}`, c.resultBytes)}
			r := newRig(t, func(_ context.Context, req fakemodel.Request) fakemodel.Reply {
				if len(req.Messages) > 1 {
					return fakemodel.Reply{Text: "done"}
				}
				return fakemodel.Reply{Reasoning: strings.Repeat("r", c.reasoning), Calls: slices.Repeat([]fakemodel.Call{call}, 8)}
			}, opts)
			r.say("go")
			equal(t, "stored steps", len(r.events(event.StepDone)), 3)
			equal(t, "messages", len(r.sent().Messages), 1+1+8)
			equal(t, "reasoning", len(r.sent().Messages[1].Reasoning), c.reasoning)
		})
	}
}
