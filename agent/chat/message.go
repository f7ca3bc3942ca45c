package chat

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sashabaranov/go-openai"

	"github.com/turnlog/turnlog/journal/event"
)

type message = openai.ChatCompletionMessage

const (
	imageNote = "[An image was here. The model server refused it.]"
	emptyNote = "[empty]" // Servers demand content, and go-openai leaves out an empty one.
)

// Accepts takes text, images, and documents that are text.
func (*Agent) Accepts(block event.Block) bool {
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

// convert spells one turn's stored messages for the model.
func convert(stored []event.Message, withImages bool) (messages []message) {
	last := -1 // the latest assistant message
	for _, m := range stored {
		switch m.Role {
		case event.RoleUser:
			messages = append(messages, userMessage(m.Blocks, withImages))
		case event.RoleTool:
			content := cmp.Or(event.TextOf(m.Blocks), emptyNote)
			if m.IsError {
				content = "Error: " + content
			}
			messages = append(messages, message{Role: openai.ChatMessageRoleTool, ToolCallID: m.ToolUseID, Content: content})
		case event.RoleAssistant:
			if last < 0 || !continues(m, messages[last]) {
				last, messages = len(messages), append(messages, message{Role: openai.ChatMessageRoleAssistant})
			}
			addBlocks(&messages[last], m.Blocks)
		}
	}
	if last >= 0 && len(messages[last].ToolCalls) == 0 {
		// Reasoning goes back only with tool calls, and an answer may have had nothing else.
		if messages[last].ReasoningContent = ""; strings.TrimSpace(messages[last].Content) == "" {
			messages = slices.Delete(messages, last, last+1)
		}
	}
	return messages
}

// continues reports whether m is the rest of an answer that was too large for one
// step. Either the first part has no calls yet, or m is bare calls, which must not
// lose the reasoning that they came with.
func continues(m event.Message, first message) bool {
	if len(first.ToolCalls) == 0 {
		return true
	}
	return first.ReasoningContent != "" && m.Usage == event.Usage{} && !slices.ContainsFunc(m.Blocks, func(b event.Block) bool {
		return b.Type != event.ToolUseBlock || slices.ContainsFunc(first.ToolCalls, func(c openai.ToolCall) bool { return c.ID == b.ID })
	})
}

func addBlocks(m *message, blocks []event.Block) {
	m.Content += event.TextOf(blocks)
	for _, b := range blocks {
		m.ReasoningContent += b.Thinking
		if b.Type == event.ToolUseBlock {
			input, _ := objectOf(b.Input)
			m.ToolCalls = append(m.ToolCalls, openai.ToolCall{
				ID: b.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: plainName(b.Name), Arguments: string(input)},
			})
		}
	}
}

// userMessage is a plain string unless it has images, as not every server takes parts.
func userMessage(blocks []event.Block, withImages bool) message {
	m := message{Role: openai.ChatMessageRoleUser}
	var texts []string
	for _, b := range blocks {
		text, isText := textOf(b)
		switch {
		case b.Type == event.ImageBlock && withImages:
			image := &openai.ChatMessageImageURL{URL: imageURL(b)}
			m.MultiContent = append(m.MultiContent, openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: image})
		case b.Type == event.ImageBlock:
			text = imageNote
		case !isText: // from an imported session
			text = fmt.Sprintf("[A block of type %s was here.]", b.Type)
		}
		if text != "" {
			texts = append(texts, text)
			m.MultiContent = append(m.MultiContent, openai.ChatMessagePart{Type: openai.ChatMessagePartTypeText, Text: text})
		}
	}
	if !hasImages(m) {
		m.Content, m.MultiContent = cmp.Or(strings.Join(texts, "\n\n"), emptyNote), nil
	}
	return m
}

func hasImages(m message) bool {
	return slices.ContainsFunc(m.MultiContent, func(p openai.ChatMessagePart) bool { return p.ImageURL != nil })
}

func imageURL(b event.Block) string {
	if len(b.Source.Data) == 0 {
		return b.Source.URL
	}
	mediaType := cmp.Or(b.MediaType, http.DetectContentType(b.Source.Data))
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(b.Source.Data)
}
