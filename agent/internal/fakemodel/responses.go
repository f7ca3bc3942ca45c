package fakemodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
)

// namespaceMark joins a namespace and one of its tools, which the Responses API
// keeps apart, into the one name that a [Script] sees.
const namespaceMark = "--"

type responsesItem struct {
	Type, Role                 string
	Content, Output            json.RawMessage
	CallID                     string `json:"call_id"`
	Namespace, Name, Arguments string
}

type responsesTool struct {
	Type, Name string
	Tools      []responsesTool
}

func parseResponses(body []byte) (Request, error) {
	var wire struct {
		Model string
		Input []responsesItem
		Tools []responsesTool
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	req := Request{Model: wire.Model}
	for _, tool := range wire.Tools {
		if tool.Type == "function" {
			req.Tools = append(req.Tools, tool.Name)
		}
		for _, inner := range tool.Tools {
			req.Tools = append(req.Tools, tool.Name+namespaceMark+inner.Name)
		}
	}
	for i, item := range wire.Input {
		if err := req.addResponsesItem(item); err != nil {
			return req, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return req, nil
}

func (r *Request) addResponsesItem(item responsesItem) error {
	switch item.Type {
	case "message":
		text, err := responsesText(item.Content)
		r.Messages = append(r.Messages, Message{Role: item.Role, Text: text})
		return err
	case "function_call_output":
		text, err := responsesText(item.Output)
		r.Messages = append(r.Messages, Message{Role: "tool", Text: text, CallID: item.CallID})
		return err
	case "function_call":
		if item.Namespace != "" {
			item.Name = item.Namespace + namespaceMark + item.Name
		}
		if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != "assistant" {
			r.Messages = append(r.Messages, Message{Role: "assistant"})
		}
		last := &r.Messages[len(r.Messages)-1]
		last.Calls = append(last.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	}
	return nil
}

// responsesText reads content that is a string or a list of parts.
func responsesText(content json.RawMessage) (text string, err error) {
	if json.Unmarshal(content, &text) == nil {
		return text, nil
	}
	var parts []struct{ Text string }
	err = json.Unmarshal(content, &parts)
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n"), err
}

func writeResponses(s *stream, reply Reply) {
	id := rand.Text()
	s.data(object{"type": "response.created", "response": object{"id": id}})
	if reply.Text != "" {
		message := func(content ...object) object {
			return object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": append([]object{}, content...)}
		}
		s.data(object{"type": "response.output_item.added", "item": message()})
		s.words(reply.Text, reply.PauseMS, func(word string) { s.data(object{"type": "response.output_text.delta", "delta": word}) })
		if reply.End == "" {
			s.data(object{"type": "response.output_item.done", "item": message(object{"type": "output_text", "text": reply.Text})})
		}
	}
	for _, call := range reply.Calls {
		item := object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": cmp.Or(call.Arguments, "{}")}
		if namespace, name, ok := strings.Cut(call.Name, namespaceMark); ok {
			item["namespace"], item["name"] = namespace, name
		}
		s.data(object{"type": "response.output_item.done", "item": item})
	}
	if s.breaks(reply.End) {
		return
	}
	usage := object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	s.data(object{"type": "response.completed", "response": object{"id": id, "usage": usage}})
}
