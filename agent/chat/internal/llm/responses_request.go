package llm

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/turnlog/turnlog/journal/event"
)

// responses is OpenAI's Responses API. Nothing is stored at the provider: each request is whole.
type responses struct{}

func (responses) address(base *url.URL, key string, header http.Header) *url.URL {
	setBearer(header, key)
	return below(base, "/responses")
}

func (r responses) request(opts Options, req Request, body *Body) object {
	var input, tools []object
	for _, m := range req.Messages {
		switch m.Role {
		case event.RoleUser:
			input = append(input, object{"type": "message", "role": m.Role, "content": r.userContent(m.Parts, body)})
		case event.RoleTool:
			input = append(input, object{"type": "function_call_output", "call_id": m.CallID, "output": m.result()})
		default:
			input = append(input, r.items(m.blocks(req.Mends))...)
		}
	}
	all := object{"model": opts.Model, "input": input, "stream": true, "store": false}
	for _, t := range req.Tools {
		tool := t.declare("parameters")
		tool["type"], tool["strict"] = "function", false // Strict mode would make every parameter required.
		tools = append(tools, tool)
		all["tools"] = tools
	}
	if !req.Mends.Has(NoInclude) {
		all["include"] = []string{"reasoning.encrypted_content"}
	}
	if opts.Effort != "" {
		all["reasoning"] = object{"effort": opts.Effort}
	}
	setIf(all, "instructions", req.System)
	setIf(all, "max_output_tokens", opts.MaxTokens)
	return all
}

func (responses) userContent(parts []Part, body *Body) (content []object) {
	for _, p := range parts {
		if p.Image != nil {
			content = append(content, object{"type": "input_image", "image_url": p.Image.url(body), "detail": "auto"})
		} else {
			content = append(content, object{"type": "input_text", "text": p.Text})
		}
	}
	return content
}

// items spells an answer. An item's id ties it to the reasoning before it, so the ids go only if that can.
func (responses) items(blocks []block) (items []object) {
	hasLost := slices.ContainsFunc(blocks, isLostReasoning)
	for _, b := range blocks {
		var own object
		switch {
		case isLostReasoning(b), b.Kind == textPart && b.text == "" && b.Fields["id"] == nil:
			continue
		case b.Kind == textPart:
			content := []object{{"type": "output_text", "text": b.text, "annotations": []object{}}}
			own = object{"type": "message", "role": event.RoleAssistant, "status": "completed", "content": content}
		case b.Kind == callPart:
			own = object{"type": "function_call", "call_id": b.call.ID, "name": b.call.Name, "arguments": string(b.call.Arguments)}
		}
		item := b.Fields.with(own)
		if hasLost && own != nil {
			delete(item, "id")
		}
		items = append(items, item)
	}
	return items
}

// isLostReasoning reports whether b only points at reasoning, which the provider was told not to store.
func isLostReasoning(b block) bool {
	return b.Fields.text("type") == "reasoning" && b.Fields.text("encrypted_content") == "" && len(b.Fields["content"]) <= len("[]")
}
