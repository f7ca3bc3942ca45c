package event

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// The roles of a message.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Message is what a user or an agent said, or a tool's result.
type Message struct {
	Role      string  `json:"role"`
	Blocks    []Block `json:"blocks"`
	Usage     Usage   `json:"usage,omitzero"`
	ToolUseID string  `json:"tool_use_id,omitzero"`
	IsError   bool    `json:"is_error,omitzero"`

	// ToolExecutionID ties a tool's result to its gate and its frames.
	ToolExecutionID uuid.UUID `json:"tool_execution_id,omitzero"`
	// Kept is what a model's provider wants back with an assistant message, such as signed reasoning.
	// Only the agent that wrote it can read it.
	Kept []json.RawMessage `json:"kept,omitzero"`

	// ID is a stock client's own id for a user's message.
	ID     string  `json:"id,omitzero"`
	Extras []Extra `json:"extras,omitempty"`
}

// BlockType names a kind of content.
type BlockType string

// Users send the first four kinds of block; agents write text, thinking and tool calls.
const (
	TextBlock     BlockType = "text"
	ImageBlock    BlockType = "image"
	AudioBlock    BlockType = "audio"
	DocumentBlock BlockType = "document"
	ThinkingBlock BlockType = "thinking"
	ToolUseBlock  BlockType = "tool_use"
)

// FromUser reports whether a user may send a block of this type.
func (t BlockType) FromUser() bool {
	return t == TextBlock || t == ImageBlock || t == AudioBlock || t == DocumentBlock
}

// Block is one piece of a message. Its Type says which fields count.
type Block struct {
	Type      BlockType       `json:"type"`
	Text      string          // text, document
	Thinking  string          // thinking
	MediaType string          // image, audio, document
	Source    ImageSource     // image
	Data      []byte          // audio, document
	Name      string          // document, tool_use
	ID        string          // tool_use
	Input     json.RawMessage // tool_use

	FileID uuid.UUID `json:"file_id,omitzero"` // audio, document: an uploaded file in place of Data
}

// ImageSource is an image's address, its bytes or an uploaded file.
type ImageSource struct {
	URL    string
	Data   []byte
	FileID uuid.UUID `json:"file_id,omitzero"`
}

// File is the uploaded file that b names, or [uuid.Nil]. A stored block has only this
// reference. An agent gets the block with the file's content, as if it had come inline.
func (b Block) File() uuid.UUID {
	switch b.Type {
	case ImageBlock:
		return b.Source.FileID
	case AudioBlock, DocumentBlock:
		return b.FileID
	}
	return uuid.Nil
}

// Text returns a text block.
func Text(text string) Block { return Block{Type: TextBlock, Text: text} }

// TextOf joins the text blocks among blocks.
func TextOf(blocks []Block) string {
	var text strings.Builder
	for _, b := range blocks {
		if b.Type == TextBlock {
			text.WriteString(b.Text)
		}
	}
	return text.String()
}

// MarshalJSON writes the fields of b's type, empty ones included, and no others.
func (b Block) MarshalJSON() ([]byte, error) {
	if b.Type == TextBlock { // as most are
		buf := append(make([]byte, 0, len(b.Text)+len(b.Text)/16+32), `{"Text":`...)
		return append(jsonscan.AppendString(buf, b.Text), `,"type":"text"}`...), nil
	}
	var wire struct {
		Data      *[]byte         `json:",omitzero"`
		ID        *string         `json:",omitzero"`
		Input     json.RawMessage `json:",omitzero"`
		MediaType *string         `json:",omitzero"`
		Name      *string         `json:",omitzero"`
		Source    *ImageSource    `json:",omitzero"`
		Text      *string         `json:",omitzero"`
		Thinking  *string         `json:",omitzero"`
		FileID    uuid.UUID       `json:"file_id,omitzero"`
		Type      BlockType       `json:"type"`
	}
	wire.Type = b.Type
	switch b.Type {
	case ImageBlock:
		wire.MediaType, wire.Source = &b.MediaType, &b.Source
	case AudioBlock:
		wire.MediaType, wire.Data, wire.FileID = &b.MediaType, &b.Data, b.FileID
	case DocumentBlock:
		wire.MediaType, wire.Data, wire.Name, wire.Text, wire.FileID = &b.MediaType, &b.Data, &b.Name, &b.Text, b.FileID
	case ThinkingBlock:
		wire.Thinking = &b.Thinking
	case ToolUseBlock:
		wire.ID, wire.Name, wire.Input = &b.ID, &b.Name, b.Input
	default:
		wire.Text = &b.Text
	}
	return Marshal(&wire)
}

// UnmarshalJSON matches keys in any case, and takes media_type for MediaType.
func (b *Block) UnmarshalJSON(data []byte) error {
	type fields Block
	var wire struct {
		fields
		SnakeMediaType string `json:"media_type"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*b = Block(wire.fields)
	b.MediaType = cmp.Or(b.MediaType, wire.SnakeMediaType)
	return nil
}
