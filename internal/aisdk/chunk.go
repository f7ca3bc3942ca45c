package aisdk

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// Done is the data of a stream's last event.
const Done = "[DONE]"

const dataPrefix = "data-"

// field is a member of a chunk, as the stock client's schema has it.
type field struct {
	key      string
	fits     func(value []byte) bool // nil if any value does, null included
	required bool
}

func needs(key string) field                             { return field{key, isString, true} }
func may(key string, fits func(value []byte) bool) field { return field{key, fits, false} }

func isBool(value []byte) bool { return value[0] == 't' || value[0] == 'f' }

func isEncoding(value []byte) bool { return string(value) == `"json"` || string(value) == `"text"` }

func isObjectOfObjects(value []byte) bool {
	for _, inner := range jsonscan.Members(value) {
		if !isObject(inner) {
			return false
		}
	}
	return isObject(value)
}

var (
	providerField = may("providerMetadata", isObjectOfObjects)
	toolFields    = []field{
		needs("toolCallId"), providerField, may("providerExecuted", isBool), may("toolMetadata", isObject), may("dynamic", isBool),
	}
	callFields = slices.Concat(toolFields, []field{needs("toolName"), may("title", isString)})
)

// shapes has every type of chunk. The application's own all stand under their prefix.
var shapes = map[string][]field{
	"start":            {may("messageId", isString)},
	"message-metadata": {},
	"start-step":       {},
	"reset-step":       {},
	"finish-step":      {},
	"finish":           {may("finishReason", isString)},
	"abort":            {},
	"error":            {needs("errorText")},

	"text-start":      {needs("id"), providerField},
	"text-delta":      {needs("id"), needs("delta"), providerField},
	"text-end":        {needs("id"), providerField, may("citations", isArray)},
	"reasoning-start": {needs("id"), providerField},
	"reasoning-delta": {needs("id"), needs("delta"), providerField},
	"reasoning-end":   {needs("id"), providerField},

	"tool-input-start":       slices.Concat(callFields, []field{may("inputEncoding", isEncoding)}),
	"tool-input-delta":       {needs("toolCallId"), needs("inputTextDelta")},
	"tool-input-available":   slices.Concat(callFields, []field{{"input", nil, true}}),
	"tool-input-error":       slices.Concat(callFields, []field{{"input", nil, true}, needs("errorText")}),
	"tool-approval-request":  {needs("approvalId"), needs("toolCallId"), may("reason", isString), may("isAutomatic", isBool), may("signature", isString)},
	"tool-approval-response": {needs("approvalId"), {"approved", isBool, true}, may("reason", isString), may("providerExecuted", isBool), providerField},
	"tool-output-available":  slices.Concat(toolFields, []field{{"output", nil, true}, may("preliminary", isBool)}),
	"tool-output-error":      slices.Concat(toolFields, []field{needs("errorText")}),
	"tool-output-denied":     {needs("toolCallId")},

	"custom":           {needs("kind"), providerField},
	"file":             {needs("url"), needs("mediaType"), providerField},
	"reasoning-file":   {needs("url"), needs("mediaType"), providerField},
	"source-url":       {needs("sourceId"), needs("url"), may("title", isString), providerField},
	"source-document":  {needs("sourceId"), needs("mediaType"), needs("title"), may("filename", isString), providerField},
	"steering-message": {needs("id"), {"parts", isArray, true}},
	dataPrefix:         {may("id", isString), {"data", nil, true}, may("transient", isBool)},
}

// ReadChunk takes valid JSON, and refuses what the stock client would. It is kinder in two ways, since other
// languages write so: an optional member that is null is dropped, and a missing input, output or data is null.
// The chunk shares memory with data, and an error quotes nothing of it.
func ReadChunk(data []byte) (Object, error) { return checked(objectOf(data)) }

func checked(chunk Object) (Object, error) {
	kind := chunk.Type()
	if strings.HasPrefix(kind, dataPrefix) {
		kind = dataPrefix
	}
	fields, known := shapes[kind]
	if !known {
		return nil, errors.New("a chunk has no type that the AI SDK knows")
	}
	for _, f := range fields {
		switch value := chunk.Get(f.key); {
		case f.fits == nil && value == nil:
			chunk = chunk.With(f.key, []byte("null"))
		case f.fits == nil:
		case isNull(value) && !f.required:
			chunk = chunk.without(f.key)
		case isNull(value) || !f.fits(value):
			return nil, fmt.Errorf("a %s chunk has no proper %s", kind, f.key)
		}
	}
	return chunk, nil
}

// Delta is a chunk that adds to a text or to reasoning. Its members are still JSON.
type Delta struct {
	Reasoning bool
	ID, Text  []byte
	Metadata  []byte // the provider's, if it has any; not checked
}

// ReadDelta is the quick way for the chunk that nearly every token is. It takes valid JSON, and allocates nothing.
func ReadDelta(data []byte) (d Delta, ok bool) {
	for key, value := range jsonscan.Members(data) {
		switch string(key) {
		case `"type"`:
			d.Reasoning = string(value) == `"reasoning-delta"`
			ok = d.Reasoning || string(value) == `"text-delta"`
		case `"id"`:
			d.ID = value
		case `"delta"`:
			d.Text = value
		case `"providerMetadata"`:
			d.Metadata = value
		default:
			return d, false
		}
	}
	return d, ok && isString(d.ID) && isString(d.Text)
}

// AppendFrame appends the chunk as a server-sent event. Valid JSON has line ends only where a space will do.
func (o Object) AppendFrame(buf []byte) []byte {
	start := len(buf)
	buf = o.AppendJSON(append(buf, "data: "...))
	if frame := buf[start:]; bytes.ContainsAny(frame, "\r\n") {
		for i, b := range frame {
			if b == '\r' || b == '\n' {
				frame[i] = ' '
			}
		}
	}
	return append(buf, "\n\n"...)
}
