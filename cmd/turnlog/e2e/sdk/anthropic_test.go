//go:build e2e

package sdk

import (
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
	"github.com/turnlog/turnlog/journal/event"
)

var anthropicJudge = judge{
	api:     "anthropic",
	history: "messages",
	reencode: func(t *testing.T, request []byte) []byte {
		return streamed(t, decodeAs[anthropic.MessageNewParams](t, request))
	},
	ask: func(t *testing.T, url string) (answer, []any) {
		// A whole client would also look for the user's own credentials.
		service := anthropic.NewMessageService(option.WithBaseURL(url), option.WithAPIKey(chattest.Key))
		stream := service.NewStreaming(t.Context(), anthropic.MessageNewParams{})
		defer stream.Close()
		var whole anthropic.Message
		for stream.Next() {
			harness.Must(t, whole.Accumulate(stream.Current()))
		}
		harness.Must(t, stream.Err())

		u := whole.Usage
		a := answer{Usage: event.Usage{
			InputTokens: int(u.InputTokens), OutputTokens: int(u.OutputTokens),
			CacheReadTokens: int(u.CacheReadInputTokens), CacheCreationTokens: int(u.CacheCreationInputTokens),
		}}
		for _, block := range whole.Content {
			a.Text += block.Text
			a.Thinking += block.Thinking
			if block.Type == "tool_use" {
				a.Calls = append(a.Calls, call{block.ID, block.Name, decode(t, block.Input)})
			}
		}
		return a, []any{whole.ToParam()}
	},
}
