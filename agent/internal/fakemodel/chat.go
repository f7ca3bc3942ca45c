package fakemodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Quirks are the ways in which servers bend the Chat Completions stream.
type Quirks struct {
	NoIndex        bool `json:"no_index,omitzero"`        // tool calls have no index
	ZeroIndex      bool `json:"zero_index,omitzero"`      // all have index 0
	NoIDs          bool `json:"no_ids,omitzero"`          // none has an id
	FreshIDs       bool `json:"fresh_ids,omitzero"`       // every fragment has a new id
	WholeArguments bool `json:"whole_arguments,omitzero"` // arguments come with the name
	StopAfterCalls bool `json:"stop_after_calls,omitzero"`
	ReasoningKey   bool `json:"reasoning_key,omitzero"` // "reasoning", not "reasoning_content"
	KeepAlives     int  `json:"keep_alives,omitzero"`   // comments before the first chunk
}

type chatMessage struct {
	Role             string
	Content          json.RawMessage
	Reasoning        string
	ReasoningContent string `json:"reasoning_content"`
	ToolCallID       string `json:"tool_call_id"`
	ToolCalls        []struct {
		ID       string
		Function Call
	} `json:"tool_calls"`
}

func parseChat(body []byte) (Request, error) {
	var wire struct {
		Model    string
		Stream   bool
		Messages []chatMessage
		Tools    []struct{ Function struct{ Name string } }
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	req := Request{Model: wire.Model}
	for _, tool := range wire.Tools {
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for i, m := range wire.Messages {
		message, err := m.parse()
		if err != nil {
			return req, fmt.Errorf("message %d: %w", i, err)
		}
		req.Messages = append(req.Messages, message)
	}
	if !wire.Stream {
		return req, errors.New("this model only streams")
	}
	return req, nil
}

func (m chatMessage) parse() (Message, error) {
	message := Message{Role: m.Role, Reasoning: cmp.Or(m.ReasoningContent, m.Reasoning), CallID: m.ToolCallID}
	for _, call := range m.ToolCalls {
		call.Function.ID = call.ID
		message.Calls = append(message.Calls, call.Function)
	}
	if m.Content == nil && m.Role != "assistant" {
		return message, errors.New("content is missing")
	}
	if m.Content == nil || json.Unmarshal(m.Content, &message.Text) == nil {
		return message, nil
	}
	var parts []struct {
		Type     string
		Text     string
		ImageURL struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(m.Content, &parts); err != nil {
		return message, err
	}
	var texts []string
	for _, part := range parts {
		if part.Type == "image_url" {
			message.Images = append(message.Images, part.ImageURL.URL)
		} else {
			texts = append(texts, part.Text)
		}
	}
	message.Text = strings.Join(texts, "\n")
	return message, nil
}

func writeChat(s *stream, reply Reply) {
	chunk := func(choices []object, usage object) {
		s.data(object{"id": "fake", "object": "chat.completion.chunk", "model": "fake", "choices": choices, "usage": usage})
	}
	delta := func(d object) { chunk([]object{{"index": 0, "delta": d}}, nil) }
	reasoningKey := "reasoning_content"
	if reply.Quirks.ReasoningKey {
		reasoningKey = "reasoning"
	}

	s.raw(strings.Repeat(keepAlive, reply.Quirks.KeepAlives))
	delta(object{"role": "assistant"})
	s.words(reply.Reasoning, reply.PauseMS, func(word string) { delta(object{reasoningKey: word}) })
	s.words(reply.Text, reply.PauseMS, func(word string) { delta(object{"content": word}) })
	for i, call := range reply.Calls {
		for _, fragment := range reply.Quirks.fragments(i, call) {
			delta(object{"tool_calls": []object{fragment}})
		}
	}
	if s.breaks(reply.End) {
		return
	}
	finish := cmp.Or(string(reply.End), "stop")
	if reply.End == "" && len(reply.Calls) > 0 && !reply.Quirks.StopAfterCalls {
		finish = "tool_calls"
	}
	chunk([]object{{"index": 0, "delta": object{}, "finish_reason": finish}}, nil)
	chunk([]object{}, object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens})
	s.raw("data: [DONE]\n\n")
}

// fragments spells the call with the given index as the tool_calls entries of a stream.
func (q Quirks) fragments(index int, call Call) []object {
	functions := []object{{"name": call.Name, "arguments": call.Arguments}}
	if !q.WholeArguments {
		runes := []rune(call.Arguments)
		half := len(runes) / 2
		functions = []object{{"name": call.Name, "arguments": ""}, {"arguments": string(runes[:half])}, {"arguments": string(runes[half:])}}
	}
	if q.ZeroIndex {
		index = 0
	}
	fragments := make([]object, len(functions))
	for i, function := range functions {
		fragments[i] = object{"type": "function", "function": function}
		if !q.NoIndex {
			fragments[i]["index"] = index
		}
		switch {
		case i == 0 && !q.NoIDs:
			fragments[i]["id"] = call.ID
		case q.FreshIDs:
			fragments[i]["id"] = fmt.Sprintf("%s_%d", call.ID, i)
		}
	}
	return fragments
}
