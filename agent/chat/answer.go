package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// chunk is one message of a model's stream, in all the spellings that servers use.
type chunk struct {
	Choices []struct {
		Delta struct {
			Content          string
			Refusal          string
			Reasoning        string
			ReasoningContent string     `json:"reasoning_content"`
			ToolCalls        []fragment `json:"tool_calls"`
		}
		FinishReason openai.FinishReason `json:"finish_reason"`
	}
	Usage *openai.Usage
	Error any
}

// fragment is a piece of a tool call.
type fragment struct {
	Index    *int
	ID       string
	Function struct {
		Name      string
		Arguments arguments
	}
}

// arguments are JSON text in a string or, from some servers, the object itself.
type arguments []byte

func (a *arguments) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*a = arguments(text)
	return nil
}

// toolCall is a call as far as its fragments have come.
type toolCall struct {
	index     *int
	id, name  string
	arguments []byte
}

// output takes what can be shown while the model is still answering.
type output interface {
	Text(chunk string)
	Thinking(chunk string)
}

// answer puts a stream's chunks together.
type answer struct {
	chunks  int
	hasText bool
	calls   []*toolCall
	finish  openai.FinishReason
	usage   event.Usage

	reasoningKey string // the server's name for reasoning, if it sent any
}

// add takes one chunk, and reports whether it brought anything new.
func (a *answer) add(data []byte, out output) (progress bool, err error) {
	if len(data) == 0 {
		return false, nil
	}
	var c chunk
	if json.Unmarshal(data, &c) != nil {
		return false, errUnreadable
	}
	if c.Error != nil {
		return false, &refusal{words: string(data)}
	}
	a.chunks++
	if c.Usage != nil {
		a.usage = usageOf(c.Usage) // a running total, where it comes more than once
	}
	if len(c.Choices) == 0 {
		return false, nil
	}

	delta := c.Choices[0].Delta
	if thought := cmp.Or(delta.ReasoningContent, delta.Reasoning); thought != "" {
		a.reasoningKey, progress = usualReasoningKey, true
		if delta.ReasoningContent == "" {
			a.reasoningKey = "reasoning"
		}
		out.Thinking(thought)
	}
	if text := delta.Content + delta.Refusal; text != "" {
		a.hasText, progress = a.hasText || strings.TrimSpace(text) != "", true
		out.Text(text)
	}
	for _, f := range delta.ToolCalls {
		progress = a.addFragment(f) || progress
		if len(a.calls) > agent.MaxOpenCalls {
			return false, errTooManyCalls
		}
	}
	if finish := c.Choices[0].FinishReason; finish != "" && finish != a.finish {
		a.finish, progress = finish, true
	}
	return progress, nil
}

func (a *answer) addFragment(f fragment) (progress bool) {
	name, text := f.Function.Name, f.Function.Arguments
	call := a.latest(f)
	if call == nil && f.ID == "" && name == "" && len(text) == 0 {
		return false
	}
	if call == nil || call.endsBefore(f) {
		call = &toolCall{index: f.Index}
		a.calls = append(a.calls, call)
	}
	progress = len(text) > 0 || call.name == "" && name != ""
	call.id, call.name = cmp.Or(call.id, f.ID), cmp.Or(call.name, name)
	call.arguments = append(call.arguments, text...)
	return progress
}

// latest is the call that f would continue: among those with its index, the one with its id, or else the last.
func (a *answer) latest(f fragment) (last *toolCall) {
	for _, call := range slices.Backward(a.calls) {
		if f.Index != nil && call.index != nil && *f.Index != *call.index {
			continue
		}
		if f.ID == "" || f.ID == call.id {
			return call
		}
		last = cmp.Or(last, call)
	}
	return last
}

// endsBefore reports whether f begins another call, though its index does not say so.
// An id alone proves nothing, as some servers make one up for each fragment; nor does
// a name, as some repeat it.
func (c *toolCall) endsBefore(f fragment) bool {
	name, text := f.Function.Name, bytes.TrimSpace(f.Function.Arguments)
	switch {
	case name == "" || c.name == "":
		return false
	case name != c.name:
		return true
	case len(f.Function.Arguments) > 0 && !bytes.HasPrefix(text, []byte("{")):
		return false
	case f.ID != "" && f.ID != c.id:
		return true
	}
	return (len(text) > 0 || c.id == "") && json.Valid(c.arguments)
}

// usageOf counts cached tokens apart from the rest of the input.
func usageOf(u *openai.Usage) event.Usage {
	usage := event.Usage{InputTokens: max(u.PromptTokens, 0), OutputTokens: max(u.CompletionTokens, 0)}
	if details := u.PromptTokensDetails; details != nil {
		usage.CacheReadTokens = min(max(details.CachedTokens, 0), usage.InputTokens)
		usage.InputTokens -= usage.CacheReadTokens
	}
	if details := u.CompletionTokensDetails; details != nil {
		usage.ReasoningTokens = max(details.ReasoningTokens, 0)
	}
	return usage
}
