package chat

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/journal/event"
)

// There is no tokenizer for an unknown model, so sizes are estimates, on the high side.
const (
	bytesPerToken   = 3
	messageTokens   = 8
	toolFrameTokens = 24 // the JSON around a tool's name, description and schema
	imageTokens     = 1000
)

const (
	lostResultNote = "[This result no longer fits the context.]"
	cutResultNote  = "\n[cut: the rest does not fit the context]"

	minResultBytes        = 100  // that a result keeps, however little room there is
	plainDescriptionBytes = 1024 // the most that every server takes
	shortDescriptionBytes = 200
)

// budget is the tokens that a request may take. Its text may have half of the request's bytes.
func (a *Agent) budget() int {
	window := a.opts.ContextTokens
	if told := int(a.serverWindow().Load()); told > 0 {
		window = min(window, told)
	}
	forAnswer := max(window/4, min(a.opts.MaxTokens, window/2))
	return min(window-forAnswer, a.opts.MaxRequestBytes/2/bytesPerToken)
}

// lastResults returns the tool results that end messages, which the model has not seen.
func lastResults(messages []llm.Message) []llm.Message {
	first := len(messages)
	for first > 0 && messages[first-1].Role == event.RoleTool {
		first--
	}
	return messages[first:]
}

// dropResults replaces a turn's oldest tool results with a note until it fits, and
// reports whether it had to. The last step's results stay.
func dropResults(messages []llm.Message, budget int) (dropped bool) {
	excess := tokensOf(messages) - budget
	seen := len(messages) - len(lastResults(messages))
	for i := 0; i < seen && excess > 0; i++ {
		if m := &messages[i]; m.Role == event.RoleTool && len(m.Text) > len(lostResultNote) {
			excess -= len(m.Text)/bytesPerToken - len(lostResultNote)/bytesPerToken
			m.Text, dropped = lostResultNote, true
		}
	}
	return dropped
}

// cutResults cuts the last step's results until the turn fits, and reports whether it had to.
// Each gets an equal share of the room, and what a short one does not need goes to the others.
func cutResults(messages []llm.Message, budget int) (cut bool) {
	room := (budget - tokensOf(messages)) * bytesPerToken
	if room >= 0 {
		return false
	}
	var results []*llm.Message
	for i, last := 0, lastResults(messages); i < len(last); i++ {
		results, room = append(results, &last[i]), room+len(last[i].Text)/bytesPerToken*bytesPerToken
	}
	slices.SortStableFunc(results, func(a, b *llm.Message) int { return len(a.Text) - len(b.Text) })
	for i, m := range results {
		if share := max(room/(len(results)-i), minResultBytes+len(cutResultNote)); len(m.Text) > share {
			m.Text, cut = strings.ToValidUTF8(m.Text[:share-len(cutResultNote)], "")+cutResultNote, true
		}
		room -= len(m.Text)
	}
	return cut
}

// chooseTools returns the tools that a request offers, and whether room or their number kept any out.
// Definitions that take more than budget are first made short, and then the last are left out.
func chooseTools(offered []llm.Tool, learnt lessons, budget int) (tools []llm.Tool, lacks bool) {
	tools = slices.DeleteFunc(slices.Clone(offered), func(t llm.Tool) bool { return slices.Contains(learnt.BadTools, t.Name) })
	if learnt.MaxTools > 0 && len(tools) > learnt.MaxTools {
		tools, lacks = tools[:learnt.MaxTools], true
	}
	if toolTokens(tools) <= budget {
		for i := 0; i < len(tools) && learnt.Mends.Has(llm.PlainSchemas); i++ {
			tools[i] = plainTool(tools[i], plainDescriptionBytes, true)
		}
		return tools, lacks
	}
	for i := range tools {
		tools[i] = plainTool(tools[i], shortDescriptionBytes, false)
		if budget -= toolTokens(tools[i : i+1]); budget < 0 {
			return tools[:i], true
		}
	}
	return tools, lacks
}

func plainTool(t llm.Tool, descriptionBytes int, describesInput bool) llm.Tool {
	t.Description = strings.ToValidUTF8(t.Description[:min(len(t.Description), descriptionBytes)], "")
	t.Schema = llm.PlainSchema(t.Schema, describesInput)
	return t
}

func toolTokens(tools []llm.Tool) (tokens int) {
	for _, t := range tools {
		schema, _ := json.Marshal(t.Schema) // It was decoded from JSON.
		tokens += toolFrameTokens + (len(t.Name)+len(t.Description)+len(schema))/bytesPerToken
	}
	return tokens
}

func tokensOf(messages []llm.Message) (tokens int) {
	for _, m := range messages {
		size := len(m.Reasoning)
		if m.Kept != nil {
			size = max(size, m.Kept.Size()) // What is kept is mostly the reasoning again, encrypted.
		}
		size += len(m.Text)
		for _, part := range m.Parts {
			if size += len(part.Text); part.Image != nil {
				tokens += imageTokens
			}
		}
		for _, call := range m.Calls {
			size += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
		tokens += messageTokens + size/bytesPerToken
	}
	return tokens
}

// wordsOf is an estimate of tokens on the low side.
func wordsOf(messages []llm.Message) (words int) {
	count := func(text string) {
		for range strings.FieldsSeq(text) {
			words++
		}
	}
	for _, m := range messages {
		count(m.Text)
		for _, part := range m.Parts {
			count(part.Text)
		}
	}
	return words
}
