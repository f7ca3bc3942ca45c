package aisdk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// Conversation makes UIMessages of turns.
type Conversation struct {
	// URL gives the address of a block that is a file.
	URL func(event.Block) string
	// ForRemote leaves out what only a client should have, such as answers that are empty.
	ForRemote bool

	messages []Object
	answer   *teller // of the last turn
}

// Add takes the next turn.
func (c *Conversation) Add(turn *piece.Turn) {
	if id, _ := mark(turn); c.answer == nil || id != c.answer.ID {
		c.AddInput(&turn.Input)
		c.answer = &teller{forRemote: c.ForRemote}
	}
	c.answer.read(turn)
	c.answer.pause()
}

// AddInput takes a user's message without its answer.
func (c *Conversation) AddInput(m *event.Message) {
	c.endAnswer()
	if input := c.input(m); input != nil {
		c.messages = append(c.messages, input)
	}
}

func (c *Conversation) endAnswer() {
	if c.answer != nil && (!c.answer.Empty() || !c.ForRemote) {
		c.messages = append(c.messages, c.answer.Object())
	}
	c.answer = nil
}

// Messages ends the conversation, and returns it.
func (c *Conversation) Messages() []Object {
	c.endAnswer()
	return c.messages
}

// AppendList appends objects as an array.
func AppendList(buf []byte, list []Object) []byte {
	buf = append(buf, '[')
	for i, o := range list {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = o.AppendJSON(buf)
	}
	return append(buf, ']')
}

// A user's message is stored as blocks. What those cannot hold is in extras, of three forms:
//
//	{"type": ...}        a part that is no block, such as a data part
//	{"nextBlock": {...}} the other members of the part that the next block was
//	{"metadata": ...}    the message's metadata

// input is the user's message, or nil if the turn had none.
func (c *Conversation) input(m *event.Message) Object {
	var parts []Object
	var metadata []byte
	extras := m.Extras
	for i := 0; i <= len(m.Blocks); i++ {
		var members Object
		for ; len(extras) > 0 && extras[0].Block <= i; extras = extras[1:] {
			switch note := objectOf(extras[0].Data); {
			case extras[0].Protocol != Protocol:
			case note.Type() != "":
				parts = append(parts, note)
			case note.Get("metadata") != nil:
				metadata = note.Get("metadata")
			default:
				members = objectOf(note.Get("nextBlock"))
			}
		}
		if i == len(m.Blocks) {
			break
		}
		// An input needs a block, so one that came with none was given an empty text.
		if b := m.Blocks[i]; b.Type != event.TextBlock || b.Text != "" || members != nil || len(m.Extras) == 0 {
			parts = append(parts, c.partOf(b, members))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return uiMessage(m.ID, roleUser, metadata, parts)
}

func (c *Conversation) partOf(b event.Block, members Object) Object {
	p := New(textKind).WithText("text", b.Text)
	if b.Type != event.TextBlock {
		p = New("file").WithText("mediaType", MediaType(b)).WithText("url", c.URL(b))
		if b.Type == event.DocumentBlock && b.Name != "" {
			p = p.WithText("filename", b.Name)
		}
	}
	for _, m := range members {
		p = p.With(m.key, m.value)
	}
	return p
}

// MediaType is the type of a block that is a file. A part must have one.
func MediaType(b event.Block) string {
	switch {
	case b.MediaType != "":
		return b.MediaType
	case b.Type == event.ImageBlock:
		return "image/*"
	case b.Text != "":
		return "text/plain"
	}
	return "application/octet-stream"
}

// ErrNoBlock is for [Posted.Input]'s file to say that a part is to be kept as it is.
var ErrNoBlock = errors.New("no block can hold the part")

// Input is a user's message as it is stored. It has file make the blocks of files.
func (p Posted) Input(file func(url, mediaType, name string) (event.Block, error)) (*event.Message, error) {
	m := &event.Message{Role: event.RoleUser, ID: p.ID}
	keep := func(note Object) {
		m.Extras = append(m.Extras, event.Extra{Protocol: Protocol, Data: note.AppendJSON(nil), Block: len(m.Blocks)})
	}
	if p.Metadata != nil {
		keep(Object{{"metadata", p.Metadata}})
	}
	index := 0
	for data := range jsonscan.Items(p.Parts) {
		if index == MaxPostedParts {
			return nil, fmt.Errorf("a message must have at most %d parts", MaxPostedParts)
		}
		part, whole := postedObject(data)
		if !whole {
			return nil, fmt.Errorf("a part must have at most %d fields", maxPartFields)
		}
		switch block, rest, err := blockOf(part, file); {
		case errors.Is(err, ErrNoBlock):
			keep(part)
		case err != nil:
			return nil, fmt.Errorf("part %d of the last message: %w", index, err)
		default:
			if len(rest) > 0 || block.Type == event.TextBlock && block.Text == "" {
				keep(Object{{"nextBlock", rest.taking(part, "type").AppendJSON(nil)}})
			}
			m.Blocks = append(m.Blocks, block)
		}
		index++
	}
	if index == 0 {
		return nil, errors.New("the last message must have a part")
	}
	return m, nil
}

// MaxPostedParts bounds the parts of a user's message.
const MaxPostedParts = 1000

// blockOf also returns the members that partOf would not give back.
func blockOf(part Object, file func(url, mediaType, name string) (event.Block, error)) (b event.Block, rest Object, err error) {
	switch part.Type() {
	case "":
		return b, nil, errors.New("it must be an object with a type")
	case textKind:
		if !isString(part.Get("text")) {
			return b, nil, errors.New("text must be a string")
		}
		return event.Text(part.Text("text")), slices.Clone(part).without("type", "text"), nil
	case "file":
		if !isString(part.Get("url")) {
			return b, nil, errors.New("url must be a string")
		}
		if url := part.Text("url"); url != "" {
			b, err = file(url, part.Text("mediaType"), part.Text("filename"))
			rest = slices.Clone(part).without("type", "url")
			if MediaType(b) == part.Text("mediaType") || part.Text("mediaType") == "" {
				rest = rest.without("mediaType")
			}
			return b, rest, err
		}
	}
	return b, nil, ErrNoBlock
}
