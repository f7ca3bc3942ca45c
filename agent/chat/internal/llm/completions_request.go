package llm

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// completions is OpenAI's Chat Completions API, which most servers imitate.
type completions struct{}

// UsualReasoningKey is the name of reasoning at most servers.
const UsualReasoningKey = "reasoning_content"

// inContent is the [Kept.ReasoningKey] of a server that puts reasoning among the content, as Mistral does.
const inContent = "content"

// standInSignature is what Google documents for a call that Gemini did not make.
var standInSignature = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}

func (completions) address(base *url.URL, key string, header http.Header) *url.URL {
	setBearer(header, key)
	return below(base, "/chat/completions")
}

func (c completions) request(opts Options, req Request, body *Body) object {
	var messages, tools []object
	if req.System != "" {
		messages = append(messages, object{"role": "system", "content": req.System})
	}
	for _, m := range req.Messages {
		switch m.Role {
		case event.RoleUser:
			messages = append(messages, object{"role": m.Role, "content": c.userContent(m.Parts, body)})
		case event.RoleTool:
			messages = append(messages, object{"role": m.Role, "tool_call_id": m.CallID, "content": m.result()})
		default:
			messages = append(messages, c.assistant(m, req.Mends))
		}
	}
	all := object{"model": opts.Model, "messages": messages, "stream": !req.Mends.Has(NoStream)}
	for _, t := range req.Tools {
		tools = append(tools, object{"type": "function", "function": t.declare("parameters")})
		all["tools"] = tools
	}
	if !req.Mends.Has(NoUsage) && !req.Mends.Has(NoStream) {
		all["stream_options"] = object{"include_usage": true}
	}
	limitKey := "max_tokens"
	if req.Mends.Has(CompletionTokens) {
		limitKey = "max_completion_tokens"
	}
	setIf(all, limitKey, opts.MaxTokens)
	setIf(all, "reasoning_effort", opts.Effort)
	return all
}

// userContent is a plain string unless there are images, as not every server takes parts.
func (completions) userContent(parts []Part, body *Body) any {
	var texts []string
	var content []object
	for _, p := range parts {
		if p.Image != nil {
			content = append(content, object{"type": "image_url", "image_url": object{"url": p.Image.url(body)}})
		} else {
			texts, content = append(texts, p.Text), append(content, object{"type": "text", "text": p.Text})
		}
	}
	if len(texts) == len(parts) {
		return strings.Join(texts, "\n\n")
	}
	return content
}

func (completions) assistant(m Message, mends Mends) object {
	kept := cmp.Or(m.Kept, &Kept{})
	message := kept.Fields.without(mends).with(object{"role": m.Role})
	setIf(message, "content", m.Text)

	switch key := cmp.Or(kept.ReasoningKey, UsualReasoningKey); {
	case mends.Has(NoReasoning), m.Reasoning == "" && !mends.Has(AllReasoning):
	case key == inContent:
		content := []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": m.Reasoning}}}}
		if m.Text != "" {
			content = append(content, object{"type": "text", "text": m.Text})
		}
		message[key] = content
	default:
		message[key] = m.Reasoning
	}

	var calls []object
	m.Text = "" // Only the calls are parts here.
	for _, b := range slices.DeleteFunc(m.blocks(mends), func(b block) bool { return b.Kind != callPart }) {
		function := object{"name": b.call.Name, "arguments": string(b.call.Arguments)}
		calls = append(calls, b.Fields.with(object{"id": b.call.ID, "type": "function", "function": function}))
		message["tool_calls"] = calls
	}
	if mends.Has(StandInSignature) && len(calls) > 0 && calls[0]["extra_content"] == nil {
		calls[0]["extra_content"] = standInSignature
	}
	return message
}

// result is a tool's result for an API that has no mark for errors.
func (m Message) result() string {
	if m.IsError {
		return "Error: " + m.Text
	}
	return m.Text
}

func (t Tool) declare(schemaKey string) object {
	declared := object{"name": t.Name, schemaKey: t.Schema}
	setIf(declared, "description", t.Description)
	return declared
}
