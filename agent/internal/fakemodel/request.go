package fakemodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Request is what the model was asked.
type Request struct {
	Model    string          `json:"model"`
	Key      string          `json:"key"` // the bearer token or X-Api-Key
	Messages []Message       `json:"messages"`
	Tools    []string        `json:"tools"`
	Body     json.RawMessage `json:"body"`             // as it came
	Refused  string          `json:"refused,omitzero"` // why it got a 400 and never reached the script
}

// Message is one message of a conversation.
type Message struct {
	Role      string   `json:"role"` // system, user, assistant or tool
	Text      string   `json:"text"` // text parts are joined by newlines
	Reasoning string   `json:"reasoning,omitzero"`
	Images    []string `json:"images,omitzero"` // URLs
	Calls     []Call   `json:"calls,omitzero"`
	CallID    string   `json:"call_id,omitzero"` // the call that a tool message answers
}

// Call is a tool call. In a reply its ID may be left out, and its Arguments need not be JSON.
type Call struct {
	ID        string `json:"id,omitzero"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Prompt returns the last user message.
func (r Request) Prompt() Message {
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == "user" {
			return m
		}
	}
	return Message{}
}

// Results returns the texts of the tool messages that end the conversation.
func (r Request) Results() []string {
	var results []string
	for _, m := range slices.Backward(r.Messages) {
		if m.Role != "tool" {
			break
		}
		results = append(results, m.Text)
	}
	slices.Reverse(results)
	return results
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// Check returns the first thing in r that strict servers refuse. Each call needs
// an id of its own, a plain name, a JSON object for arguments and, straight after
// its message, exactly one result.
func (r Request) Check() error {
	for i, name := range r.Tools {
		if !toolName.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("the tool name %q is malformed or repeated", name)
		}
	}
	seen, open := map[string]bool{}, map[string]bool{}
	for i, m := range r.Messages {
		if err := m.check(seen, open); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	if len(open) > 0 {
		return errors.New("the last tool calls have no result")
	}
	return nil
}

func (m Message) check(seen, open map[string]bool) error {
	switch {
	case m.Role == "tool" && !open[m.CallID]:
		return fmt.Errorf("no call %q waits for a result", m.CallID)
	case m.Role != "tool" && len(open) > 0:
		return errors.New("an earlier tool call has no result")
	case m.Role == "assistant" && m.Text == "" && len(m.Calls) == 0:
		return errors.New("an assistant message needs content or tool calls")
	}
	delete(open, m.CallID)
	for _, call := range m.Calls {
		var arguments object
		switch {
		case call.ID == "" || seen[call.ID]:
			return fmt.Errorf("the call id %q is empty or repeated", call.ID)
		case !toolName.MatchString(call.Name):
			return fmt.Errorf("the tool name %q is malformed", call.Name)
		case json.Unmarshal([]byte(call.Arguments), &arguments) != nil || arguments == nil:
			return fmt.Errorf("the arguments of %s are not a JSON object", call.ID)
		}
		seen[call.ID], open[call.ID] = true, true
	}
	return nil
}

// checkReasoning demands that reasoning comes back with its tool call, and that
// where one tool-calling message of a turn has reasoning, the later ones have too.
func (r Request) checkReasoning(sent map[string]string) error {
	reasoned := false
	for i, m := range r.Messages {
		if m.Role == "user" {
			reasoned = false
		}
		if len(m.Calls) == 0 {
			continue
		}
		want, known := sent[m.Calls[0].ID]
		if want != "" && m.Reasoning != want || reasoned && !known && m.Reasoning == "" {
			return fmt.Errorf("message %d: the reasoning of a tool call must be sent back", i)
		}
		reasoned = m.Reasoning != ""
	}
	return nil
}
