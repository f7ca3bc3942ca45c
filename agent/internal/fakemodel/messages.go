package fakemodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// anthropicContent is a list of blocks, which Anthropic's Messages API also takes as one string.
type anthropicContent []anthropicBlock

type anthropicBlock struct {
	Type, Text          string
	Thinking, Signature string
	ID, Name            string
	Input               json.RawMessage
	ToolUseID           string `json:"tool_use_id"`
	Content             anthropicContent
	Source              struct {
		URL, Data string
		MediaType string `json:"media_type"`
	}
}

func (c *anthropicContent) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = anthropicContent{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]anthropicBlock)(c))
}

func (c anthropicContent) text() string {
	var texts []string
	for _, block := range c {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// signature is what must come back with a piece of thinking.
func signature(thinking string) string { return fmt.Sprintf("signed-%d", len(thinking)) }

func parseMessages(body []byte) (Request, error) {
	var wire struct {
		Model    string
		Stream   bool
		System   anthropicContent
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content anthropicContent
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	req := Request{Model: wire.Model}
	for _, tool := range wire.Tools {
		req.Tools = append(req.Tools, tool.Name)
	}
	if len(wire.System) > 0 {
		req.Messages = append(req.Messages, Message{Role: "system", Text: wire.System.text()})
	}
	for i, m := range wire.Messages {
		if err := req.addAnthropicMessage(m.Role, m.Content); err != nil {
			return req, fmt.Errorf("message %d: %w", i, err)
		}
	}
	if !wire.Stream {
		return req, errors.New("this model only streams")
	}
	return req, nil
}

// addAnthropicMessage gives each tool result a message of its own, ahead of the other blocks.
func (r *Request) addAnthropicMessage(role string, content anthropicContent) error {
	rest := Message{Role: role, Text: content.text()}
	for _, block := range content {
		switch block.Type {
		case "tool_result":
			r.Messages = append(r.Messages, Message{Role: "tool", Text: block.Content.text(), CallID: block.ToolUseID})
		case "tool_use":
			rest.Calls = append(rest.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		case "image":
			rest.Images = append(rest.Images, cmp.Or(block.Source.URL, "data:"+block.Source.MediaType+";base64,"+block.Source.Data))
		case "thinking":
			if block.Signature != signature(block.Thinking) {
				return errors.New("invalid signature in thinking block")
			}
			rest.Reasoning += block.Thinking
		}
	}
	if role == "system" { // Claude Code puts these anywhere, and a script goes by the conversation's end.
		r.Messages = slices.Insert(r.Messages, 0, rest)
	} else if role == "assistant" || rest.Text != "" || len(rest.Images) > 0 {
		r.Messages = append(r.Messages, rest)
	}
	return nil
}

func writeMessages(s *stream, reply Reply) {
	send := func(kind string, event object) {
		event["type"] = kind
		s.raw("event: " + kind + "\n")
		s.data(event)
	}
	index := 0
	delta := func(d object) { send("content_block_delta", object{"index": index, "delta": d}) }
	block := func(start object, fill func()) {
		send("content_block_start", object{"index": index, "content_block": start})
		fill()
		send("content_block_stop", object{"index": index})
		index++
	}

	send("message_start", object{"message": object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "fake", "content": []object{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}})
	if reply.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, func() {
			s.words(reply.Reasoning, reply.PauseMS, func(word string) { delta(object{"type": "thinking_delta", "thinking": word}) })
			delta(object{"type": "signature_delta", "signature": signature(reply.Reasoning)})
		})
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, func() {
			s.words(reply.Text, reply.PauseMS, func(word string) { delta(object{"type": "text_delta", "text": word}) })
		})
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, func() {
			delta(object{"type": "input_json_delta", "partial_json": call.Arguments})
		})
	}
	switch {
	case reply.End == Error:
		send("error", object{"error": object{"type": "api_error", "message": "scripted failure"}})
		return
	case s.breaks(reply.End):
		return
	case reply.End == Length:
		stop = "max_tokens"
	}
	send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	send("message_stop", object{})
}
