package llm

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{}

const minThinkingBudget = 1024

// thinkingShares are the percentages of max_tokens that an effort stands for, where a model needs a budget.
var thinkingShares = map[string]int{"minimal": 1, "low": 20, "medium": 50}

// address takes the base with or without /v1, as the maker's SDKs and other APIs differ in that.
func (anthropic) address(base *url.URL, key string, header http.Header) *url.URL {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
	if !strings.HasSuffix(strings.TrimRight(base.Path, "/"), "/messages") {
		base = below(base, "/v1")
	}
	return below(base, "/messages")
}

type anthropicMessage struct {
	Role    string   `json:"role"`
	Content []object `json:"content"`
}

func (a anthropic) request(opts Options, req Request, body *Body) object {
	var messages []anthropicMessage
	for _, m := range req.Messages {
		role, content := event.RoleUser, a.content(m, req.Mends, body)
		if m.Role == event.RoleAssistant {
			role = m.Role
		}
		if last := len(messages) - 1; last >= 0 && messages[last].Role == role {
			messages[last].Content = append(messages[last].Content, content...)
		} else {
			messages = append(messages, anthropicMessage{role, content})
		}
	}
	all := object{"model": opts.Model, "messages": messages, "stream": true, "max_tokens": opts.MaxTokens}
	var tools, system []object
	for _, t := range req.Tools {
		tools = append(tools, t.declare("input_schema"))
		all["tools"] = tools
	}
	if system = textBlock(req.System, nil); system != nil {
		all["system"] = system
	}
	if !req.Mends.Has(NoCaching) {
		markForCache(slices.Concat(tools, system), messages)
	}
	a.setThinking(all, opts, req)
	return all
}

// markForCache asks for three prefixes to be cached: what all sessions share, this request,
// and the one before it, which the server would not find behind a step with many calls.
func markForCache(shared []object, messages []anthropicMessage) {
	ends := [][]object{shared}
	for i := len(messages) - 1; i >= 0 && len(ends) < 3; i-- {
		if messages[i].Role == event.RoleUser {
			ends = append(ends, messages[i].Content)
		}
	}
	for _, blocks := range ends {
		if len(blocks) > 0 {
			blocks[len(blocks)-1]["cache_control"] = object{"type": "ephemeral"}
		}
	}
}

func (anthropic) setThinking(all object, opts Options, req Request) {
	switch {
	case opts.Effort == "":
	case opts.Effort == "none":
		all["thinking"] = object{"type": "disabled"}
	case !req.Mends.Has(ThinkingBudget):
		all["thinking"], all["output_config"] = object{"type": "adaptive"}, object{"effort": opts.Effort}
	case !beganWithoutThinking(req.Messages):
		budget := opts.MaxTokens * cmp.Or(thinkingShares[opts.Effort], 80) / 100
		all["thinking"] = object{"type": "enabled", "budget_tokens": max(budget, minThinkingBudget)}
	}
}

// beganWithoutThinking reports whether the open turn's first answer has no signed thinking. A budget is refused then.
func beganWithoutThinking(messages []Message) (without bool) {
	for _, m := range slices.Backward(messages) {
		if m.Role == event.RoleUser {
			break
		}
		without = m.Kept == nil || !m.Kept.IsOpaque()
	}
	return without
}

func (anthropic) content(m Message, mends Mends, body *Body) (content []object) {
	switch m.Role {
	case event.RoleTool:
		result := object{"type": "tool_result", "tool_use_id": m.CallID, "content": m.Text}
		setIf(result, "is_error", m.IsError)
		return []object{result}
	case event.RoleUser:
		for _, p := range m.Parts {
			switch image := p.Image; {
			case image == nil:
				content = append(content, textBlock(p.Text, nil)...)
			case image.Load == nil:
				content = append(content, object{"type": "image", "source": object{"type": "url", "url": image.URL}})
			default:
				source := object{"type": "base64", "media_type": image.MediaType, "data": body.File(image.Size, image.Load)}
				content = append(content, object{"type": "image", "source": source})
			}
		}
		return content
	}
	for _, b := range m.blocks(mends) {
		switch b.Kind {
		case textPart:
			content = append(content, textBlock(b.text, b.Fields)...)
		case thinkingPart:
			content = append(content, b.Fields.with(object{"thinking": b.text}))
		case callPart:
			content = append(content, b.Fields.with(object{"type": "tool_use", "id": b.call.ID, "name": b.call.Name, "input": b.call.Arguments}))
		default:
			content = append(content, b.Fields.with(nil))
		}
	}
	return content
}

// textBlock is one block, or none for white space, which the API refuses.
func textBlock(text string, more fields) []object {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []object{more.with(object{"type": "text", "text": text})}
}
