package aguiapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// maxHeld bounds the messages of a client whose order is remembered. A snapshot cannot hold more.
const maxHeld = maxSnapshotBytes / len(`{"id":"1","role":"user","content":""},`)

var idSeed = maphash.MakeSeed()

var errMessages = errors.New("messages must be an array of objects")

// skimmed is a message whose values are still parts of the body.
type skimmed struct{ id, role, content, name, metadata, calls, callID, failure []byte }

func (m *skimmed) is(role string) bool {
	return len(m.role) == len(role)+len(`""`) && string(m.role[1:len(m.role)-1]) == role
}

func skim(cursor *jsonscan.Cursor) (m skimmed) {
	for key := cursor.Next(); key != nil; key = cursor.Next() {
		switch value := cursor.Next(); string(key) {
		case `"id"`:
			m.id = value
		case `"role"`:
			m.role = value
		case `"content"`:
			m.content = value
		case `"name"`:
			m.name = value
		case `"metadata"`:
			m.metadata = value
		case `"toolCalls"`:
			m.calls = value
		case `"toolCallId"`:
			m.callID = value
		case `"error"`:
			m.failure = value
		}
	}
	return m
}

// history is what is noted of a request's messages, in one pass.
type history struct {
	last, beforeLast skimmed
	after            []byte    // the id of the user's latest message, but for the last
	results          []skimmed // the tool messages since that one
	ids              []uint64  // the hashes of all ids
}

// skim reads the array that cursor is in.
func (h *history) skim(cursor *jsonscan.Cursor) error {
	for cursor.Enter('{') {
		if h.last.is(agui.RoleUser) {
			h.after, h.results = h.last.id, h.results[:0]
		}
		if h.beforeLast, h.last = h.last, skim(cursor); h.last.is(agui.RoleTool) {
			if len(h.results) == maxItems { // The newest are those that may be waited for.
				h.results = append(h.results[:0], h.results[maxItems/2:]...)
			}
			h.results = append(h.results, h.last)
		}
		if len(h.ids) < maxHeld {
			h.ids = append(h.ids, maphash.Bytes(idSeed, h.last.id))
		}
	}
	if cursor.Next() != nil {
		return errMessages
	}
	return nil
}

// take adds the tool messages to the request's answers, and makes the last message its own if that is the user's.
func (h *history) take(request *stock.Request, c *client) (err error) {
	c.held, c.atGate = h.ids, len(request.Answers) > 0 || h.beforeLast.is(agui.RoleTool) || len(h.beforeLast.calls) > len("[]")
	for _, m := range h.results {
		if !agui.IsResultID(jsonscan.Unquote(m.id)) {
			request.Answers = append(request.Answers, resultOf(m))
		}
	}
	if request.After = jsonscan.Unquote(h.after); h.last.is(agui.RoleUser) {
		request.Message, err = inputOf(h.last)
	}
	return err
}

func resultOf(m skimmed) stock.Answer {
	failure := jsonscan.Unquote(m.failure)
	answer := stock.Answer{Call: agui.AgentsCallID(jsonscan.Unquote(m.callID)), Payload: m.content, IsError: failure != ""}
	if !agui.Given(m.content) || string(m.content) == `""` {
		answer.Payload = agui.Quote(failure)
	}
	return answer
}

// clientPart is a part as clients send it. One of the type binary, from before version 1.0, has the other fields.
type clientPart struct {
	agui.Part
	MediaType string `json:"mimeType"`
	Data      string `json:"data"`
	URL       string `json:"url"`
	Filename  string `json:"filename"`
}

func inputOf(m skimmed) (*event.Message, error) {
	input := &event.Message{Role: event.RoleUser, ID: jsonscan.Unquote(m.id)}
	outline := agui.Outline{Name: jsonscan.Unquote(m.name)}
	switch {
	case input.ID == "":
		return nil, errors.New("the user's message must have an id")
	case m.metadata != nil && json.Unmarshal(m.metadata, &outline.Metadata) != nil:
		return nil, errors.New("a message's metadata must be an object")
	case !agui.Given(m.content) || m.content[0] != '"' && m.content[0] != '[':
		return nil, errors.New("the user's message must have a string or an array of parts as its content")
	case m.content[0] == '"':
		input.Blocks = []event.Block{event.Text(jsonscan.Unquote(m.content))}
	default:
		parts, err := decodeList[clientPart](m.content, "a message's content", "parts")
		if err != nil {
			return nil, err
		}
		outline.Parts = make([]agui.Part, len(parts))
		for i, part := range parts {
			if outline.Parts[i], err = takeBlock(input, part); err != nil {
				return nil, fmt.Errorf("part %d of the user's message: %w", i+1, err)
			}
		}
	}
	if outline.Name == "" && outline.Metadata == nil && outline.Parts == nil {
		return input, nil
	}
	data, err := event.Marshal(outline)
	input.Extras = []event.Extra{{Protocol: agui.Protocol, Data: data}}
	return input, err
}

// takeBlock moves a part's content into input, and returns the rest. A file that no block can hold stays in the part.
func takeBlock(input *event.Message, sent clientPart) (agui.Part, error) {
	part := sent.Part
	if part.Type == "binary" {
		part = upgraded(sent)
	}
	if !agui.Given(part.Metadata) {
		part.Metadata = nil
	}
	switch {
	case part.Type == "text" && part.Text != nil:
		input.Blocks, part.Text, part.Source = append(input.Blocks, event.Text(*part.Text)), nil, nil
		return part, nil
	case !part.IsFile() || part.Source == nil || part.Source.Value == "":
		return part, errors.New("it must be text, or an image, audio, video or document with a source")
	}
	part.Text = nil
	address := part.Source.Value
	switch part.Source.Type {
	case "file":
		return part, nil
	case "data":
		if !strings.HasPrefix(address, "data:") { // It should be bare base64, but browsers make data URLs.
			address = "data:" + part.Source.MediaType + ";base64," + address
		}
	case "url":
	default:
		return part, errors.New(`its source's type must be "data", "url" or "file"`)
	}
	mediaType := part.Source.MediaType
	if mediaType == "" && part.Type == "image" {
		mediaType = "image/*"
	}
	block, err := stock.File(address, mediaType, jsonscan.Unquote(jsonscan.Get(part.Metadata, "filename")))
	if errors.Is(err, stock.ErrNoBlock) {
		return part, nil
	}
	if block.MediaType == "image/*" {
		block.MediaType = ""
	}
	input.Blocks, part.Source = append(input.Blocks, block), nil
	return part, err
}

func upgraded(old clientPart) agui.Part {
	part := agui.Part{Source: &agui.Source{Type: "url", Value: cmp.Or(old.Data, old.URL), MediaType: old.MediaType}}
	if old.Data != "" {
		part.Source.Type = "data"
	}
	if part.Type, _, _ = strings.Cut(old.MediaType, "/"); !part.IsFile() {
		part.Type = "document"
	}
	if old.Filename != "" {
		part.Metadata, _ = event.Marshal(agui.Object{"filename": agui.Quote(old.Filename)})
	}
	return part
}
