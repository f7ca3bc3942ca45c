package agui

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// Files says where the bytes of an image, an audio or a document block are.
type Files func(event.Block) Source

// Outline is the data of the extra of a user's message: what the message has beside its blocks.
// Each of its parts stands for the next block, unless it has a Source.
type Outline struct {
	Name     string `json:"name,omitzero"`
	Metadata Object `json:"metadata,omitzero"`
	Parts    []Part `json:"parts,omitzero"` // nil if the content was a string
}

// userMessage returns an input as its client sent it, or would have.
func userMessage(input *event.Message, files Files) *Message {
	var outline Outline
	if i := slices.IndexFunc(input.Extras, func(x event.Extra) bool { return x.Protocol == Protocol }); i >= 0 {
		_ = json.Unmarshal(input.Extras[i].Data, &outline) // What cannot be read is left out.
	}
	m := &Message{ID: input.ID, Role: RoleUser, Name: outline.Name, Metadata: outline.Metadata}
	blocks := input.Blocks
	if outline.Parts == nil && len(blocks) == 1 && blocks[0].Type == event.TextBlock {
		m.Content = Quote(blocks[0].Text)
		return m
	}
	if outline.Parts == nil {
		outline.Parts = make([]Part, len(blocks))
	}
	parts := make([]Part, 0, len(outline.Parts))
	for _, part := range outline.Parts {
		if part.Source != nil {
			parts = append(parts, part)
		} else if len(blocks) > 0 {
			parts, blocks = append(parts, filled(part, blocks[0], files)), blocks[1:]
		}
	}
	m.Content, _ = event.Marshal(parts) // Their metadata has been decoded, so it is valid.
	return m
}

func filled(part Part, b event.Block, files Files) Part {
	var source Source
	if b.Type != event.TextBlock {
		source = files(b)
	}
	if source.Value == "" { // A document may be text alone.
		part.Type, part.Text = "text", &b.Text
		return part
	}
	source.MediaType = b.MediaType
	if source.Type == "data" {
		source.MediaType = cmp.Or(b.MediaType, "application/octet-stream")
	}
	if part.Type == "" {
		if part.Type = string(b.Type); strings.HasPrefix(b.MediaType, "video/") {
			part.Type = "video"
		}
		if b.Name != "" {
			part.Metadata, _ = event.Marshal(Object{"filename": Quote(b.Name)})
		}
	}
	part.Source = &source
	return part
}
