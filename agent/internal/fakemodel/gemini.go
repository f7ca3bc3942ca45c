package fakemodel

import (
	"cmp"
	"encoding/json"
	"strings"
)

type geminiContent struct {
	Role  string
	Parts []struct {
		Text         string
		FunctionCall *struct {
			ID, Name string
			Args     json.RawMessage
		}
		FunctionResponse *struct {
			ID       string
			Response json.RawMessage
		}
	}
}

func parseGemini(body []byte) (Request, error) {
	var wire struct {
		Contents []geminiContent
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	var req Request
	for _, tool := range wire.Tools {
		for _, function := range tool.FunctionDeclarations {
			req.Tools = append(req.Tools, function.Name)
		}
	}
	for _, content := range wire.Contents {
		req.Messages = append(req.Messages, content.messages()...)
	}
	return req, nil
}

// messages gives each function response a message of its own, ahead of the other parts.
func (c geminiContent) messages() (messages []Message) {
	rest := Message{Role: "user"}
	if c.Role == "model" {
		rest.Role = "assistant"
	}
	var texts []string
	for _, part := range c.Parts {
		if result := part.FunctionResponse; result != nil {
			messages = append(messages, Message{Role: "tool", Text: string(result.Response), CallID: result.ID})
		} else if call := part.FunctionCall; call != nil {
			rest.Calls = append(rest.Calls, Call{ID: call.ID, Name: call.Name, Arguments: string(call.Args)})
		} else {
			texts = append(texts, part.Text)
		}
	}
	if rest.Text = strings.Join(texts, "\n"); rest.Text != "" || len(rest.Calls) > 0 {
		messages = append(messages, rest)
	}
	return messages
}

func writeGemini(s *stream, reply Reply) {
	candidate := func(part object) object {
		return object{"content": object{"role": "model", "parts": []object{part}}}
	}
	send := func(part object) { s.data(object{"candidates": []object{candidate(part)}}) }

	s.words(reply.Reasoning, reply.PauseMS, func(word string) { send(object{"text": word, "thought": true}) })
	s.words(reply.Text, reply.PauseMS, func(word string) { send(object{"text": word}) })
	for _, call := range reply.Calls {
		send(object{"functionCall": object{"id": call.ID, "name": call.Name, "args": json.RawMessage(cmp.Or(call.Arguments, "{}"))}})
	}
	if s.breaks(reply.End) {
		return
	}
	last := candidate(object{"text": ""})
	last["finishReason"] = "STOP"
	s.data(object{"candidates": []object{last}, "usageMetadata": object{
		"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
	}})
}
