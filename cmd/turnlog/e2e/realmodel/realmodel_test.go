//go:build e2e

// Package realmodel runs the chat agent against llama.cpp's server and a small real model,
// over each API. It checks what Turnlog does with the answers, never that they are good.
package realmodel

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

const question = "What is the capital of France?"

func isDelta(u client.Update) bool { return u.Ephemeral != nil && u.Ephemeral.Kind == event.TokenDelta }

// streamed returns the text that has come live, and the number of its pieces.
func streamed(chat *chattest.Chat) (text string, pieces int) {
	for _, update := range chat.Seen {
		if isDelta(update) {
			text += event.TextOf(update.Fresh)
			pieces++
		}
	}
	return text, pieces
}

// storedText returns all that the journal has of the model's text.
func storedText(chat *chattest.Chat) (text string) {
	for _, step := range chat.Stored(event.StepDone) {
		text += event.TextOf(step.Messages[0].Blocks)
	}
	return text
}

func TestTextIsStreamedStoredAndSentBack(t *testing.T) {
	server := startLlama(t, 512)
	t.Run("console", func(t *testing.T) { askInConsole(t, server.settings(apis[0])+apis[0].oneClause) })
	server.eachAPI(t, func(t *testing.T, api api, settings string) {
		chat := chattest.Start(t, settings+api.oneClause)
		chat.Say(question)
		first := chat.Await(event.TurnDone)
		if text, pieces := streamed(chat); pieces < 2 || text != storedText(chat) || text != event.TextOf(first.Blocks()) {
			t.Errorf("%q came in %d pieces, and %q is stored", text, pieces, storedText(chat))
		}

		chat.Say(question)
		before, after := first.Usage, chat.Await(event.TurnDone).Usage
		if before.OutputTokens == 0 || prompt(after) <= prompt(before)+before.OutputTokens || after.CacheReadTokens == 0 {
			t.Errorf("the second prompt must hold the first turn, partly from the server's cache: %+v, then %+v", before, after)
		}
	})
}

// askInConsole checks that the page shows the answer as it is stored, also after a reload.
func askInConsole(t *testing.T, settings string) {
	chat := chattest.Start(t, settings)
	tab := browser.Open(t, browser.SessionAddress(chat.Address()))
	tab.Compose(question)
	chat.Await(event.TurnDone)
	answer := strings.TrimSpace(storedText(chat))
	if answer == "" {
		t.Fatal("the model said nothing")
	}
	tab.Shows(browser.Answers, answer)
	tab.Do(chromedp.Reload())
	tab.Shows(browser.Said+", "+browser.Answers, question, answer)
}

func prompt(u event.Usage) int { return u.InputTokens + u.CacheReadTokens }

func TestForcedToolCallWaitsAtItsGateThroughAKill(t *testing.T) {
	startLlama(t, 1024, "--chat-template-file", "tools.jinja").eachAPI(t, func(t *testing.T, api api, settings string) {
		painter := chattest.StartPainter(t)
		settings += "max_tokens = 100" + painter.Settings
		chat := chattest.Start(t, settings+api.forceTool)
		chat.Say("Paint it red.")
		gate := chat.Await(event.GateOpened).Gate
		var asked struct{ Colour string }
		harness.Must(t, json.Unmarshal(chat.Await(event.PermissionRequested).Request.Input, &asked))

		chat.Crash(settings + api.noTool + "\n" + api.oneClause) // Still forced, the model could never answer.
		if painted := painter.Painted(); len(painted) > 0 {
			t.Fatalf("the tool painted %v before it was approved", painted)
		}
		chat.Answer(gate, event.ActionApprove)
		chat.Await(event.TurnDone)

		if painted := painter.Painted(); !slices.Equal(painted, []string{asked.Colour}) {
			t.Errorf("the tool painted %v, want %s once", painted, asked.Colour)
		}
		if steps := chat.Stored(event.StepDone); len(steps) != 2 || event.TextOf(steps[0].Messages[1].Blocks) != "painted" {
			t.Errorf("want a step with the call's result, then an answer; got %+v", steps)
		}
	})
}

func TestInterruptStopsTheModelAndKeepsItsText(t *testing.T) {
	const hungUp = "cancel task" // what the server logs when a client leaves before the end
	server := startLlama(t, 8192, "--ignore-eos")
	server.eachAPI(t, func(t *testing.T, _ api, settings string) {
		chat := chattest.Start(t, settings+"max_tokens = 8000")
		for range 2 { // The second request holds the answer that was cut off.
			chat.Say("Tell me a long story.")
			chat.Until(isDelta)
			before := strings.Count(server.log(t), hungUp)
			chat.Interrupt()
			chat.Await(event.TurnInterrupted)
			harness.Eventually(t, "the model to stop", func() bool { return strings.Count(server.log(t), hungUp) > before && !server.busy(t) })
		}
		if text, _ := streamed(chat); text == "" || text != storedText(chat) {
			t.Errorf("%q was streamed, and %q is stored", text, storedText(chat))
		}
	})
}

func TestOverflowOfARealWindow(t *testing.T) {
	const refusal = "exceeds the available context size"
	long := strings.Repeat("Paris is a city. ", 36) + question // about 200 tokens, so that two turns fit
	server := startLlama(t, 512)
	server.eachAPI(t, func(t *testing.T, api api, settings string) {
		chat := chattest.Start(t, settings+api.oneClause) // Turnlog assumes a far larger window.
		for turn, overflows := range []bool{false, false, true} {
			before := strings.Count(server.log(t), refusal)
			chat.Say(long)
			chat.Await(event.TurnDone)
			refused, trimmed := strings.Count(server.log(t), refusal) > before, len(chat.Stored(event.ContextTrimmed)) > 0
			if refused != overflows || trimmed != overflows {
				t.Fatalf("turn %d: refused %t and trimmed %t, want %t", turn+1, refused, trimmed, overflows)
			}
		}

		chat.Say(strings.Repeat(long, 4))
		if failure := chat.Await(event.TurnFailed).Err; !strings.Contains(failure.Message, "too long") {
			t.Errorf("an input that can never fit fails with %+v", failure)
		}
		chat.Say(question)
		chat.Await(event.TurnDone)
	})
}

func TestOutputLimitFailsTheTurnAndKeepsItsText(t *testing.T) {
	startLlama(t, 512, "--ignore-eos").eachAPI(t, func(t *testing.T, _ api, settings string) {
		chat := chattest.Start(t, settings+"max_tokens = 3")
		chat.Say(question)
		if failure := chat.Await(event.TurnFailed).Err; !strings.Contains(failure.Message, "limit") || storedText(chat) == "" {
			t.Errorf("the turn fails with %+v, and keeps %q", failure, storedText(chat))
		}
	})
}

func TestImageIsLeftOutForAModelThatCannotSee(t *testing.T) {
	startLlama(t, 512).eachAPI(t, func(t *testing.T, api api, settings string) {
		chat := chattest.Start(t, settings+api.oneClause)
		chat.Say(question, chattest.Image(t))
		chat.Await(event.ContextTrimmed)
		chat.Await(event.TurnDone)
	})
}
