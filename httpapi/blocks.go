package httpapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

var errNoBlockList = invalidBody("blocks must be an array of objects")

// parseInput reads a body's blocks, and decodes its other fields into rest. It checks the syntax
// in one pass and decodes each field of a block where it lies; encoding/json goes over an image four times.
func parseInput(body []byte, rest any) (blocks []event.Block, err error) {
	text, err := jsonText(body)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	if !json.Valid(text) || bytes.TrimSpace(text)[0] != '{' {
		return nil, unmarshal(text, new(struct{})) // for its explanation
	}
	if rest != nil {
		if err := unmarshal(jsonscan.Without(text, "blocks"), rest); err != nil {
			return nil, err
		}
	}
	list := (&fields{object: text}).value("blocks")
	if list != nil && list[0] != '[' {
		return nil, errNoBlockList
	}
	for item := range jsonscan.Items(list) {
		if item[0] != '{' {
			return nil, errNoBlockList
		}
		block, problem := parseBlock(item)
		if problem != "" {
			return nil, registry.BlockError{Index: len(blocks), Reason: problem}
		}
		blocks = append(blocks, block)
	}
	return blocks, registry.CheckBlocks(blocks)
}

// parseBlock refuses a block that lacks its content. Otherwise it drops unknown keys, as the protocol does.
func parseBlock(object []byte) (b event.Block, problem string) {
	f := fields{object: object}
	switch b.Type = event.BlockType(f.text("type")); b.Type {
	case event.TextBlock:
		b.Text = f.text("text")
		f.require(f.has("text"), "text must be a string")
	case event.ImageBlock:
		source := fields{object: f.value("source"), path: "source."}
		b.MediaType, b.Source = f.mediaType(), event.ImageSource{URL: source.text("url"), Data: source.data("data"), FileID: source.fileID()}
		f.require(bytes.HasPrefix(source.object, []byte("{")), "source must be an object")
		source.require(b.Source.URL != "" || len(b.Source.Data) > 0 || b.File() != uuid.Nil, "source must have data or a url")
		f.problem = cmp.Or(f.problem, source.problem)
	case event.AudioBlock:
		b.MediaType, b.Data, b.FileID = f.mediaType(), f.data("data"), f.fileID()
		f.require(len(b.Data) > 0 || f.has("file_id"), "data must be a base64 string that is not empty")
	case event.DocumentBlock:
		b.MediaType, b.Name, b.Text, b.Data, b.FileID = f.mediaType(), f.text("name"), f.text("text"), f.data("data"), f.fileID()
		f.require(f.has("text") || f.has("data") || f.has("file_id"), "text or data must be a string")
	}
	return b, f.problem
}

// fields reads the members of a valid JSON object, and keeps the first problem.
type fields struct {
	object  []byte
	path    string   // what comes before a name in a problem
	known   []string // the names that were asked for
	problem string
}

// value is nil for a field that is absent or null.
func (f *fields) value(name string) []byte {
	f.known = append(f.known, name)
	if value := jsonscan.Get(f.object, name); string(value) != "null" {
		return value
	}
	return nil
}

func (f *fields) has(name string) bool { return f.value(name) != nil }

func (f *fields) text(name string) (text string) {
	value := f.value(name)
	if plain, ok := unescaped(value); ok || value == nil {
		return string(plain)
	}
	if json.Unmarshal(value, &text) != nil {
		f.problem = cmp.Or(f.problem, f.path+name+" must be a string")
	}
	return text
}

func (f *fields) mediaType() string { return cmp.Or(f.text("MediaType"), f.text("media_type")) }

func (f *fields) fileID() uuid.UUID {
	id, err := parseID("file_id", f.text("file_id"))
	if f.has("file_id") && (err != nil || id == uuid.Nil) {
		f.problem = cmp.Or(f.problem, f.path+"file_id must be the id that an upload gave")
	}
	return id
}

func (f *fields) data(name string) (data []byte) {
	var err error
	value := f.value(name)
	if plain, ok := unescaped(value); ok {
		data, err = base64.StdEncoding.AppendDecode(make([]byte, 0, base64.StdEncoding.DecodedLen(len(plain))), plain)
	} else if value != nil {
		err = json.Unmarshal(value, &data)
	}
	if err != nil {
		f.problem = cmp.Or(f.problem, f.path+name+" must be a string of standard base64")
	}
	return data
}

// unescaped returns the inside of a JSON string that has no escapes.
func unescaped(value []byte) (inside []byte, ok bool) {
	if !bytes.HasPrefix(value, []byte(`"`)) || bytes.IndexByte(value, '\\') >= 0 {
		return nil, false
	}
	return value[1 : len(value)-1], true
}

// require comes after all fields have been read.
func (f *fields) require(holds bool, rule string) {
	if holds || f.problem != "" {
		return
	}
	if f.problem = rule; f.unknownKey() != "" {
		f.problem = fmt.Sprintf("%s; %s is not a field of this block", rule, f.unknownKey())
	}
}

// fieldName is a key that can be repeated in a message and a log: a name, and not the user's text.
var fieldName = regexp.MustCompile(`^"[\w-]{1,32}"$`)

// unknownKey returns, in its quotes, the first key that holds a string and was not asked for.
func (f *fields) unknownKey() string {
	for key, value := range jsonscan.Members(f.object) {
		isKey := func(name string) bool { return strings.EqualFold(name, string(key[1:len(key)-1])) }
		if value[0] == '"' && !slices.ContainsFunc(f.known, isKey) && fieldName.Match(key) {
			return string(key)
		}
	}
	return ""
}
