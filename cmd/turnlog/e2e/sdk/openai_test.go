//go:build e2e

package sdk

import (
	"encoding/json"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
	"github.com/turnlog/turnlog/journal/event"
)

// openaiOptions go to a service directly, as a whole client would also read OPENAI_* variables.
func openaiOptions(url string) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(url + "/v1"), option.WithAPIKey(chattest.Key)}
}

// openaiUsage counts as Turnlog does, where the input is only what was not cached.
func openaiUsage(input, cached, output, reasoning int64) event.Usage {
	return event.Usage{InputTokens: int(input - cached), CacheReadTokens: int(cached), OutputTokens: int(output), ReasoningTokens: int(reasoning)}
}

var completionsJudge = judge{
	api:     "chat",
	history: "messages",
	reencode: func(t *testing.T, request []byte) []byte {
		return streamed(t, decodeAs[openai.ChatCompletionNewParams](t, request))
	},
	ask: func(t *testing.T, url string) (answer, []any) {
		service := openai.NewChatCompletionService(openaiOptions(url)...)
		stream := service.NewStreaming(t.Context(), openai.ChatCompletionNewParams{})
		defer stream.Close()
		var whole openai.ChatCompletionAccumulator
		for stream.Next() {
			if !whole.AddChunk(stream.Current()) {
				t.Fatalf("the SDK refuses %s", stream.Current().RawJSON())
			}
		}
		harness.Must(t, stream.Err())

		message, u := whole.Choices[0].Message, whole.Usage
		a := answer{Text: message.Content}
		a.Usage = openaiUsage(u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.CompletionTokens, u.CompletionTokensDetails.ReasoningTokens)
		for _, c := range message.ToolCalls {
			a.Calls = append(a.Calls, call{c.ID, c.Function.Name, decode(t, []byte(c.Function.Arguments))})
		}
		return a, []any{message.ToParam()}
	},
}

var responsesJudge = judge{
	api:     "responses",
	history: "input",
	reencode: func(t *testing.T, request []byte) []byte {
		params := decodeAs[responses.ResponseNewParams](t, request)
		// Three of the SDK's items have the type "message", and it decodes each as a user's.
		for i, item := range decodeAs[struct{ Input []json.RawMessage }](t, request).Input {
			if decodeAs[struct{ Role string }](t, item).Role == "assistant" {
				message := decodeAs[responses.ResponseOutputMessageParam](t, item)
				params.Input.OfInputItemList[i] = responses.ResponseInputItemUnionParam{OfOutputMessage: &message}
			}
		}
		return streamed(t, params)
	},
	ask: func(t *testing.T, url string) (answer, []any) {
		service := responses.NewResponseService(openaiOptions(url)...)
		stream := service.NewStreaming(t.Context(), responses.ResponseNewParams{})
		defer stream.Close()
		var whole responses.ResponseAccumulator
		for stream.Next() {
			harness.Must(t, whole.AddEvent(decodeAs[responses.ResponsesServerEventUnion](t, []byte(stream.Current().RawJSON()))))
		}
		harness.Must(t, stream.Err())
		response, err := whole.ReconstructedResponse()
		harness.Must(t, err)

		u := response.Usage
		a := answer{Text: whole.Snapshot().OutputText()}
		a.Usage = openaiUsage(u.InputTokens, u.InputTokensDetails.CachedTokens, u.OutputTokens, u.OutputTokensDetails.ReasoningTokens)
		var entries []any
		for _, item := range response.Output {
			switch item := item.AsAny().(type) {
			case responses.ResponseReasoningItem:
				for _, summary := range item.Summary {
					a.Thinking += summary.Text
				}
				entries = append(entries, item.ToParam())
			case responses.ResponseOutputMessage:
				entries = append(entries, item.ToParam())
			case responses.ResponseFunctionToolCall:
				a.Calls = append(a.Calls, call{item.CallID, item.Name, decode(t, []byte(item.Arguments))})
				entries = append(entries, item.ToParam())
			default:
				t.Fatalf("the stream has a %T", item)
			}
		}
		return a, entries
	},
}
