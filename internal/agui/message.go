package agui

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// The roles of a message.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleReasoning = "reasoning"
	RoleTool      = "tool"
	RoleActivity  = "activity"
)

func isTextRole(role string) bool {
	return role == RoleAssistant || role == RoleUser || role == "system" || role == "developer"
}

// Message is one message of a thread.
type Message struct {
	ID           string          `json:"id"`
	Role         string          `json:"role"`
	Content      json.RawMessage `json:"content,omitzero"` // a string, a list of parts or an activity's object
	Name         string          `json:"name,omitzero"`
	Calls        []*Call         `json:"toolCalls,omitempty"`
	CallID       string          `json:"toolCallId,omitzero"`
	Error        string          `json:"error,omitzero"`
	ActivityType string          `json:"activityType,omitzero"`
	Encrypted    string          `json:"encryptedValue,omitzero"`
	Subagent     string          `json:"subagentRunId,omitzero"`
	Metadata     Object          `json:"metadata,omitzero"`
}

// Call is a tool call in an assistant's message.
type Call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"` // a string
	} `json:"function"`
	Encrypted string `json:"encryptedValue,omitzero"`
	Metadata  Object `json:"metadata,omitzero"`
}

// Part is a text or a file in a message's content.
type Part struct {
	Type     string          `json:"type"` // text, image, audio, video or document
	ID       string          `json:"id,omitzero"`
	Text     *string         `json:"text,omitzero"`
	Source   *Source         `json:"source,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// Source is where a file is.
type Source struct {
	Type      string `json:"type"` // data (in base64), url, or file (a provider's id)
	Value     string `json:"value"`
	MediaType string `json:"mimeType,omitzero"`
	Provider  string `json:"provider,omitzero"`
}

// IsFile reports whether the part's type is that of a file.
func (p Part) IsFile() bool {
	return p.Type == "image" || p.Type == "audio" || p.Type == "video" || p.Type == "document"
}

// AreParts reports whether content is a list of parts that a client would take.
func AreParts(content json.RawMessage) bool {
	var parts []Part
	return starts(content, '[') && json.Unmarshal(content, &parts) == nil && !slices.ContainsFunc(parts, func(p Part) bool {
		if s := p.Source; p.IsFile() && s != nil && s.Value != "" {
			return s.Type != "url" && s.Type != "file" && (s.Type != "data" || s.MediaType == "")
		}
		return p.Type != "text" || p.Text == nil
	})
}

// TextOf returns content that is a string, or the text among its parts.
func TextOf(content json.RawMessage) string {
	var text strings.Builder
	for part := range jsonscan.Items(content) {
		text.WriteString(jsonscan.Unquote(jsonscan.Get(part, "text")))
	}
	return text.String() + jsonscan.Unquote(content)
}

// Tool is a tool that the client runs.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitzero"`
}

// Resume answers an interrupt.
type Resume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload,omitzero"`
}

// Resolved is the status of a [Resume] that is not [Cancelled].
const Resolved = "resolved"
