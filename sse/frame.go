package sse

import (
	"strconv"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	pingFrame      = ": ping\n\n"
	caughtUpFrame  = ": caught-up\n\n"
	ephemeralStart = "event: ephemeral\ndata: "
)

// appendEnduring copies a stored event into its frame. Being JSON on one line, it cannot break out of it.
func appendEnduring(buf []byte, r journal.Record) []byte {
	buf = strconv.AppendUint(append(buf, "event: enduring\nid: "...), r.Seq, 10)
	buf = append(append(buf, "\ndata: {\"v\":1,\"event\":"...), r.Data...)
	return append(buf, "}\n\n"...)
}

// appendInputMarker writes the ephemeral twin of an InputQueued.
func appendInputMarker(buf []byte, queued *event.Event) []byte {
	header := event.Header{SessionID: queued.SessionID, LoopID: queued.LoopID, Cause: event.Cause{CommandID: queued.Cause.CommandID}}
	buf = append(buf, ephemeralStart...)
	return append(append(buf, encode(event.Ephemeral{V: 1, Kind: event.InputWaiting, Header: header})...), "\n\n"...)
}

// shape is the kind of a draft's item, and so the fixed text around it in a frame.
type shape uint8

const (
	textShape shape = iota
	thinkingShape
	toolUseShape
	startedShape
	completedShape
)

var shapes = [...]struct{ kind, open, close string }{
	textShape:      {event.TokenDelta, `"chunk_type":"text","text":"`, `"`},
	thinkingShape:  {event.TokenDelta, `"chunk_type":"thinking","thinking":"`, `"`},
	toolUseShape:   {kind: event.TokenDelta},
	startedShape:   {kind: event.ToolCallStarted},
	completedShape: {kind: event.ToolCallCompleted},
}

func (s shape) isText() bool { return s <= thinkingShape }

// appendEphemeral writes an [event.Ephemeral] from parts that were encoded once for all subscribers.
func appendEphemeral(buf []byte, s shape, header, content []byte, reset bool) []byte {
	buf = append(append(buf, ephemeralStart+`{"v":1,"kind":"`...), shapes[s].kind...)
	buf = append(append(append(buf, `","header":`...), header...), `,"delta":{`...)
	if reset {
		buf = append(buf, `"reset":true,`...)
	}
	buf = append(append(append(buf, shapes[s].open...), content...), shapes[s].close...)
	return append(buf, "}}\n\n"...)
}

// encode is for strings and for structs of strings, numbers and ids, which always have an encoding.
func encode(v any) []byte {
	data, _ := event.Marshal(v)
	return data
}

// inside is the encoding of a string or an object without its quotes or braces.
func inside(v any) []byte {
	data := encode(v)
	return data[1 : len(data)-1]
}
