package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// chunk is one message of a Chat Completions stream, or a whole answer that was not streamed.
type chunk struct {
	Choices []struct {
		Delta, Message fields
		FinishReason   string `json:"finish_reason"`
		Error          json.RawMessage
	}
	Usage       *completionUsage
	Groq        struct{ Usage *completionUsage } `json:"x_groq"`
	Fingerprint any                              `json:"system_fingerprint"`
	Object      any
	Error       json.RawMessage
}

type completionUsage struct {
	Prompt            int          `json:"prompt_tokens"`
	Completion        int          `json:"completion_tokens"`
	Total             int          `json:"total_tokens"`
	CacheHit          int          `json:"prompt_cache_hit_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`
	Cost              any          `json:"cost"` // a number from OpenRouter, and an object from some others
}

// counts takes what only the total holds as reasoning: Gemini and xAI leave that out of the completion.
func (u *completionUsage) counts() tokenCounts {
	output := max(u.Completion, u.Total-u.Prompt)
	return tokenCounts{
		input: u.Prompt, cacheRead: cmp.Or(u.PromptDetails.Cached, u.CacheHit), cacheWrite: u.PromptDetails.CacheWrite,
		output: output, reasoning: cmp.Or(u.CompletionDetails.Reasoning, output-u.Completion),
	}
}

// deltaKeys are the fields of a delta that are read here, or that only describe the stream. Any other goes back.
var deltaKeys = []string{
	"role", "content", "refusal", "reasoning", UsualReasoningKey, "tool_calls", "function_call",
	"index", "channel", "token_id", "annotations", "audio", "images",
}

func (completions) reader(a *Answer) func([]byte) error {
	return func(data []byte) error {
		if a.addCompletionToken(data) {
			return nil
		}
		var c chunk
		err := json.Unmarshal(data, &c)
		switch {
		case !isNull(c.Error) || c.Object == "error":
			return streamRefusal(data)
		case err != nil:
			return err
		}
		a.isOllama = a.isOllama || c.Fingerprint == "fp_ollama"
		if u := cmp.Or(c.Usage, c.Groq.Usage); u != nil {
			a.Usage = u.counts().usage() // a running total, where it comes more than once
			a.Cost, _ = u.Cost.(float64)
		}
		if len(c.Choices) == 0 {
			return nil
		}
		choice := c.Choices[0]
		if !isNull(choice.Error) {
			return streamRefusal(choice.Error)
		}
		if choice.Delta == nil && !a.Shown && len(a.parts) == 0 {
			choice.Delta = choice.Message
		}
		if err := a.addDelta(choice.Delta); err != nil {
			return err
		}
		if choice.FinishReason != "" {
			a.end(choice.FinishReason)
		}
		return nil
	}
}

// addThought takes reasoning under either of its names. Some servers send both.
func (a *Answer) addThought(usual, other string) {
	if usual != "" {
		a.reasoningKey = UsualReasoningKey
	} else if other != "" {
		a.reasoningKey = "reasoning"
	}
	a.thinking(cmp.Or(usual, other))
}

func (a *Answer) addDelta(delta fields) error {
	a.addThought(delta.text(UsualReasoningKey), delta.text("reasoning"))
	if err := a.addContent(delta); err != nil {
		return err
	}
	var fragments []fields
	if calls := delta["tool_calls"]; calls != nil {
		if err := json.Unmarshal(calls, &fragments); err != nil {
			return err
		}
	}
	for _, raw := range fragments {
		f, err := readFragment(raw)
		if err != nil {
			return err
		}
		if a.addFragment(f); len(a.parts) > maxParts {
			break
		}
	}
	size := a.fields.add(delta.others(deltaKeys...))
	a.held, a.progress = a.held+size, a.progress || size > 0
	return nil
}

// addContent takes a string or, as from Mistral, a list of text and thinking.
func (a *Answer) addContent(delta fields) error {
	if !bytes.HasPrefix(delta["content"], []byte("[")) {
		a.text(delta.text("content") + delta.text("refusal"))
		return nil
	}
	var items []struct {
		Text     string
		Thinking []struct{ Text string }
	}
	err := json.Unmarshal(delta["content"], &items)
	for _, item := range items {
		for _, thought := range item.Thinking {
			a.reasoningKey = inContent
			a.thinking(thought.Text)
		}
		a.text(item.Text)
	}
	return err
}

// fragment is a piece of a tool call.
type fragment struct {
	index     *int
	id, name  string
	arguments []byte
	others    fields
}

func readFragment(raw fields) (f fragment, err error) {
	var function fields
	if raw["function"] != nil {
		err = json.Unmarshal(raw["function"], &function)
	}
	f = fragment{
		id: raw.text("id"), name: function.text("name"), arguments: textOrJSON(function["arguments"]),
		others: raw.others("index", "id", "type", "function"),
	}
	if err == nil && raw["index"] != nil {
		err = json.Unmarshal(raw["index"], &f.index)
	}
	return f, err
}

func (a *Answer) addFragment(f fragment) {
	call := a.continuedBy(f)
	if call == nil && f.id == "" && f.name == "" && len(f.arguments) == 0 {
		return
	}
	if call == nil || call.endsBefore(f) {
		call = a.newPart(callPart, f.index)
	}
	a.identify(call, f.id, f.name)
	a.addArguments(call, f.arguments)
	a.keep(call, f.others)
}

// continuedBy is the call that f would continue: among those with its index, the one with its id, or else the last.
func (a *Answer) continuedBy(f fragment) (last *part) {
	for _, call := range slices.Backward(a.parts) {
		if f.index != nil && call.index != nil && *f.index != *call.index {
			continue
		}
		if f.id == "" || f.id == call.id {
			return call
		}
		last = cmp.Or(last, call)
	}
	return last
}

// endsBefore reports whether f begins another call, though its index does not say so.
// An id alone proves nothing, as some servers make one up for each fragment; nor does
// a name, as some repeat it.
func (call *part) endsBefore(f fragment) bool {
	switch sameID := f.id == call.id || f.id == ""; {
	case f.name == "" || call.name == "":
		return false
	case f.name != call.name:
		return true
	case len(f.arguments) > 0 && !opensObject(f.arguments):
		return false
	case !sameID:
		return true
	case call.id != "" && f.index != nil && call.index != nil:
		return false // One id under one index is one call, however often it is told.
	case call.id != "" && (len(f.arguments) == 0 || call.arguments.isRetoldBy(f.arguments)):
		return false
	}
	return isObject(call.arguments.latest)
}
