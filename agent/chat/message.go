package chat

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const emptyNote = "[empty]" // Servers demand content.

// Accepts takes text, images, and documents that are text and could fit a request.
func (a *Agent) Accepts(block event.Block) bool {
	if block.Type == event.DocumentBlock && len(block.Text)+len(block.Data) > a.opts.MaxRequestBytes {
		return false
	}
	_, isText := textOf(block)
	return isText || block.Type == event.ImageBlock
}

func textOf(b event.Block) (text string, ok bool) {
	switch {
	case b.Type == event.TextBlock:
		return b.Text, true
	case b.Type != event.DocumentBlock:
		return "", false
	case b.Text == "" && (!utf8.Valid(b.Data) || !strings.HasPrefix(http.DetectContentType(b.Data), "text/")):
		return "", false
	}
	return fmt.Sprintf("[Document %q]\n%s", b.Name, cmp.Or(b.Text, string(b.Data))), true
}

// convert turns the stored messages of the turn with an index into the model's.
func (a *Agent) convert(stored []turns.Message, index int, p plan) (messages []llm.Message) {
	answers, hasCalls := 0, false
	for _, m := range a.joinAnswers(stored) {
		switch m.Role {
		case event.RoleUser:
			messages = append(messages, llm.Message{Role: m.Role, Parts: partsOf(m)})
		case event.RoleTool:
			text := cmp.Or(event.TextOf(m.Blocks), emptyNote)
			if slices.Contains(p.Omit.Results, index) {
				text = resultNote
			}
			messages = append(messages, llm.Message{Role: m.Role, CallID: m.ToolUseID, Text: text, IsError: m.IsError})
		case event.RoleAssistant:
			answer := a.answerOf(m.Message, p.ReasoningKey)
			if answer.Kept != nil && (place{index, answers}).before(p.Lessons.FirstKept) {
				answer.Kept = &llm.Kept{ReasoningKey: answer.Kept.ReasoningKey}
			}
			// Plain reasoning goes back only from a turn with tool calls, where servers may demand it.
			answers, hasCalls = answers+1, hasCalls || len(answer.Calls) > 0
			if answer.Kept == nil || !hasCalls && !answer.Kept.IsOpaque() && !p.Lessons.Mends.Has(llm.AllReasoning) {
				answer.Reasoning = ""
			}
			if len(answer.Calls) > 0 || strings.TrimSpace(answer.Text) != "" {
				messages = append(messages, answer)
			}
		}
	}
	return messages
}

// answerOf gives a stored answer the kept data that this model may see.
func (a *Agent) answerOf(m event.Message, reasoningKey string) llm.Message {
	answer := llm.Message{Role: m.Role, Text: event.TextOf(m.Blocks)}
	for _, b := range m.Blocks {
		answer.Reasoning += b.Thinking
		if b.Type == event.ToolUseBlock {
			input, _ := objectOf(b.Input)
			answer.Calls = append(answer.Calls, llm.Call{ID: b.ID, Name: plainName(b.Name), Arguments: input})
		}
	}
	if kept, isOurs := a.model.ReadKept(joinKept(m.Kept)); isOurs {
		answer.Kept = kept
	} else if len(m.Kept) == 0 && len(answer.Calls) > 0 && answer.Reasoning != "" {
		answer.Kept = &llm.Kept{ReasoningKey: reasoningKey}
	}
	return answer
}

// joinAnswers makes one message again of an answer that was too large for one step.
func (a *Agent) joinAnswers(stored []turns.Message) (joined []turns.Message) {
	last := -1 // the latest answer
	for _, m := range stored {
		if m.Role == event.RoleAssistant && last >= 0 && a.continues(m.Message, joined[last].Message) {
			first := &joined[last]
			first.Blocks, first.Kept = slices.Concat(first.Blocks, m.Blocks), slices.Concat(first.Kept, m.Kept)
			continue
		}
		if m.Role == event.RoleAssistant {
			last = len(joined)
		}
		joined = append(joined, m)
	}
	return joined
}

// continues reports whether m is the rest of first. Either first has no calls yet, or m
// is bare calls, which must not lose the reasoning that they came with.
func (a *Agent) continues(m, first event.Message) bool {
	calls := slices.DeleteFunc(slices.Clone(first.Blocks), func(b event.Block) bool { return b.Type != event.ToolUseBlock })
	if len(calls) == 0 {
		return true
	}
	isBare := len(m.Kept) == 0 && m.Usage == event.Usage{} && !slices.ContainsFunc(m.Blocks, func(b event.Block) bool {
		return b.Type != event.ToolUseBlock || slices.ContainsFunc(calls, func(call event.Block) bool { return call.ID == b.ID })
	})
	if isBare && len(first.Kept) > 0 {
		kept, _ := a.model.ReadKept(joinKept(first.Kept))
		return len(calls) < kept.Calls()
	}
	return isBare && slices.ContainsFunc(first.Blocks, func(b event.Block) bool { return b.Thinking != "" })
}

func partsOf(m turns.Message) (parts []llm.Part) {
	for i, b := range m.Blocks {
		switch text, isText := textOf(b); {
		case b.Type == event.ImageBlock:
			parts = append(parts, llm.Part{Image: imageOf(b, m.Images[i])})
		case !isText: // from an imported session
			parts = append(parts, llm.Part{Text: fmt.Sprintf("[A block of type %s was here.]", b.Type)})
		case strings.TrimSpace(text) != "":
			parts = append(parts, llm.Part{Text: text})
		}
	}
	if parts == nil {
		return []llm.Part{{Text: emptyNote}}
	}
	return parts
}

// imageOf believes an image's bytes before its label, as servers refuse one whose label is wrong.
func imageOf(b event.Block, stored turns.Image) *llm.Image {
	if stored.Base64 == nil {
		return &llm.Image{URL: b.Source.URL}
	}
	mediaType := http.DetectContentType(stored.Start)
	if !strings.HasPrefix(mediaType, "image/") {
		mediaType = cmp.Or(b.MediaType, mediaType)
	}
	return &llm.Image{MediaType: mediaType, Size: stored.Size, Load: stored.Base64}
}
