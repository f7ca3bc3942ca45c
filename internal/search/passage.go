package search

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// How much of an event is searched.
const (
	maxTextBytes  = 1 << 20
	maxInputDepth = 32
)

// passage names an event with text that can be found.
type passage struct {
	session uuid.UUID
	seq     uint64
}

func (p passage) encode() []byte { return binary.AppendUvarint(p.session[:], p.seq) }

func decodePassage(id []byte) passage {
	seq, _ := binary.Uvarint(id[len(uuid.Nil):])
	return passage{uuid.UUID(id), seq}
}

// textOf returns what a search covers of a record, which is nothing for most types and all private ones.
func textOf(kind event.Type, data []byte) string {
	var text passageText
	switch kind {
	case event.SessionUpdated:
		return jsonscan.Unquote(jsonscan.Get(data, "title"))
	case event.TurnStarted, event.InputQueued:
		text.addMessage(jsonscan.Get(data, "message"))
	case event.StepDone:
		for message := range jsonscan.Items(jsonscan.Get(data, "messages")) {
			text.addMessage(message)
			break // The others are the results of its calls.
		}
	case event.GateOpened:
		text.add(jsonscan.Get(data, "tool_name"), 0)
		text.add(jsonscan.Get(data, "input"), 0)
	}
	return text.String()
}

// stands reports whether the text of a record is part of its session as that is now. Waiting
// input and a call at a gate stand only while they wait, as a later event has their text again.
func stands(state *reader.State, kind event.Type, seq uint64, text string) bool {
	isThis := func(p reader.Pending) bool { return p.Seq == seq }
	switch kind {
	case event.SessionUpdated:
		return text == state.Title
	case event.InputQueued:
		return slices.ContainsFunc(state.Queue, isThis)
	case event.GateOpened:
		return slices.ContainsFunc(state.Gates, isThis)
	}
	return state.SetAsideFrom(seq) == 0
}

// passageText joins pieces of text by line breaks, up to maxTextBytes.
type passageText struct{ strings.Builder }

func (t *passageText) addMessage(message []byte) {
	for block := range jsonscan.Items(jsonscan.Get(message, "blocks")) {
		for key, value := range jsonscan.Members(block) {
			switch string(bytes.ToLower(key)) {
			case `"text"`, `"name"`, `"input"`: // of text, documents and tool calls
				t.add(value, 0)
			}
		}
	}
}

// add takes the strings and numbers in a JSON value, without the keys.
func (t *passageText) add(value []byte, depth int) {
	room := maxTextBytes - t.Len()
	if len(value) == 0 || room <= 0 || depth > maxInputDepth {
		return
	}
	switch value[0] {
	case '{':
		for _, member := range jsonscan.Members(value) {
			t.add(member, depth+1)
		}
	case '[':
		for item := range jsonscan.Items(value) {
			t.add(item, depth+1)
		}
	case '"':
		if len(value) <= room {
			t.addLine(jsonscan.Unquote(value))
		} else {
			start, _ := jsonscan.Start(value, room)
			t.addLine(start)
		}
	case 't', 'f', 'n':
	default:
		t.addLine(string(value[:min(len(value), room)]))
	}
}

func (t *passageText) addLine(line string) {
	if t.Len() > 0 && line != "" {
		t.WriteByte('\n')
	}
	t.WriteString(line)
}
