// Package jsonscan finds values in stored JSON without decoding or copying the rest.
//
// It passes over a long string as fast as memory can be searched, so an event that holds
// an image costs little more than one that does not. What it returns are parts of its input.
// It expects valid JSON; from anything else it returns nonsense, but does not panic.
package jsonscan

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
)

const space = " \t\r\n"

// Items yields the items of an array, and nothing for another value.
func Items(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rest, ok := bytes.CutPrefix(bytes.TrimLeft(array, space), []byte("["))
		for ok {
			var item []byte
			item, rest = next(rest)
			ok = len(item) > 0 && yield(item)
		}
	}
}

// Members yields an object's keys, still in their quotes, and values, and nothing for another value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		rest, ok := bytes.CutPrefix(bytes.TrimLeft(object, space), []byte("{"))
		for ok {
			var key, value []byte
			key, rest = next(rest)
			value, rest = next(rest)
			ok = len(key) >= len(`""`) && len(value) > 0 && yield(key, value)
		}
	}
}

// Get returns the value at a path of keys, or nil. As in encoding/json,
// keys match in any letter case, and of two that match the last counts.
func Get(data []byte, path ...string) []byte {
	for _, name := range path {
		object := data
		data = nil
		for key, value := range Members(object) {
			if isKey(key, name) {
				data = value
			}
		}
	}
	return data
}

// Without returns a copy of an object that lacks the named members.
func Without(object []byte, names ...string) []byte { return filter(object, names, false) }

// Only returns a copy of an object that has no members but the named ones.
func Only(object []byte, names ...string) []byte { return filter(object, names, true) }

func filter(object []byte, names []string, keepNamed bool) []byte {
	kept := append(make([]byte, 0, min(len(object), 128)), '{')
	for key, value := range Members(object) {
		if slices.ContainsFunc(names, func(name string) bool { return isKey(key, name) }) != keepNamed {
			continue
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(append(append(kept, key...), ':'), value...)
	}
	return append(kept, '}')
}

// Start decodes about the first limit bytes of a string, and reports whether that was all of it.
// Another value reads as empty.
func Start(quoted []byte, limit int) (text string, whole bool) {
	if len(quoted) <= limit {
		_ = json.Unmarshal(quoted, &text)
		return text, true
	}
	// The cut may fall inside an escape, which does not decode, or inside a code point, which decodes to U+FFFD.
	for end := limit; end > max(0, limit-len(`\u0000`)); end-- {
		if json.Unmarshal(append(quoted[:end:end], '"'), &text) == nil {
			break
		}
	}
	return strings.TrimRight(text, "\ufffd"), quoted[0] != '"'
}

func isKey(quoted []byte, name string) bool {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return bytes.EqualFold(quoted[1:len(quoted)-1], []byte(name))
	}
	key, _ := Start(quoted, len(quoted))
	return strings.EqualFold(key, name)
}

// next cuts the next value, or key, off data. It is empty at the end of an array or object.
func next(data []byte) (value, rest []byte) {
	for len(data) > 0 && isSeparator(data[0]) {
		data = data[1:]
	}
	end := 0
	for depth := 0; end < len(data); end++ {
		c := data[end]
		closes := c == ']' || c == '}'
		switch {
		case depth == 0 && (closes || isSeparator(c)):
			return data[:end], data[end:]
		case c == '"':
			end = closingQuote(data, end+1)
		case c == '[' || c == '{':
			depth++
		case closes:
			depth--
		}
	}
	return data, nil
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// closingQuote finds the end of the string whose text begins at from: a quote after an even number of backslashes.
func closingQuote(data []byte, from int) int {
	for {
		i := bytes.IndexByte(data[from:], '"')
		if i < 0 {
			return len(data)
		}
		quote, before := from+i, from+i
		for before > from && data[before-1] == '\\' {
			before--
		}
		if (quote-before)%2 == 0 {
			return quote
		}
		from = quote + 1
	}
}
