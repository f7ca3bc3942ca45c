package mcpclient

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxOutlineBytes = 4 << 10
	maxFalseStarts  = 8 // braces in one line that open no JSON
)

// messageReader finds the JSON-RPC messages in a program's output, among whatever else it prints.
type messageReader struct {
	lines   *bufio.Reader
	limit   int               // on a line's bytes
	onStray func(line []byte) // gets each line that holds no message

	found    []jsonrpc.Message // and not yet returned
	indented []byte            // the lines so far of a value that spans several
	asked    jsonrpc.ID        // of the program's latest request
}

func newMessageReader(r io.Reader, limit int, onStray func([]byte)) *messageReader {
	return &messageReader{lines: bufio.NewReaderSize(r, 64<<10), limit: limit, onStray: onStray}
}

// next returns the next message. An answer that cannot be read comes as an error under its id.
func (r *messageReader) next() (jsonrpc.Message, error) {
	for len(r.found) == 0 {
		line, shape, err := r.readLine()
		switch {
		case err != nil:
			return nil, err
		case shape.size > r.limit:
			r.failCall(shape, errTooLarge)
		default:
			if r.find(line); len(r.found) == 0 && r.joinIndented(line) {
				continue
			}
			if len(r.found) == 0 && line[0] == '{' {
				r.failCall(shape, errUnreadable)
			}
		}
		if len(r.found) == 0 && len(bytes.TrimSpace(line)) > 0 {
			r.onStray(line)
		}
	}
	msg := r.found[0]
	r.found[0], r.found = nil, r.found[1:]
	return msg, nil
}

// readLine keeps no more of a line than the limit, but outlines all of it.
func (r *messageReader) readLine() (line []byte, shape *outline, err error) {
	shape = &outline{}
	for {
		part, err := r.lines.ReadSlice('\n')
		if shape.add(part); shape.size <= r.limit {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if shape.size == 0 {
			return nil, nil, err
		}
		return line, shape, nil
	}
}

// find takes the messages out of a line. They may follow text that was printed without a newline.
func (r *messageReader) find(line []byte) {
	afterText := false
	for falseStarts := 0; falseStarts < maxFalseStarts; {
		start := bytes.IndexByte(line, '{')
		if start < 0 {
			return
		}
		afterText = afterText || len(bytes.Trim(line[:start], "\ufeff \t\r[,")) > 0
		values := json.NewDecoder(bytes.NewReader(line[start:]))
		var value json.RawMessage
		if values.Decode(&value) != nil {
			if bytes.HasPrefix(line[start:], []byte(`{"`)) {
				return // What is nested in broken JSON is data, whatever it looks like.
			}
			line, afterText, falseStarts = line[start+1:], true, falseStarts+1
			continue
		}
		line = line[start+len(value):]

		// After text, it may also be a log of what we sent: a request, or our reply to one.
		switch msg, _ := jsonrpc.DecodeMessage(value); msg := msg.(type) {
		case *jsonrpc.Request:
			if !afterText {
				r.found = append(r.found, msg)
				if msg.IsCall() {
					r.asked = msg.ID
				}
			}
		case *jsonrpc.Response:
			if !afterText || msg.ID != r.asked {
				r.found = append(r.found, msg)
			}
		}
	}
}

// joinIndented reads a pretty-printed message, and reports whether line is part of a value of that form.
func (r *messageReader) joinIndented(line []byte) bool {
	switch text := bytes.TrimRight(line, " \r\n"); {
	case string(text) == "{":
		r.indented = []byte("{")
	case r.indented == nil || len(r.indented)+len(text) > r.limit:
		r.indented = nil
		return false
	case string(text) == "}":
		r.find(append(r.indented, '}'))
		r.indented = nil
	case line[0] == ' ' || line[0] == '\t':
		r.indented = append(r.indented, text...)
	default:
		return false
	}
	return true
}

// failCall answers with err the call that an unread line was meant for, if it was for one.
func (r *messageReader) failCall(shape *outline, err error) {
	if msg, _ := jsonrpc.DecodeMessage(shape.kept); msg != nil {
		if response, ok := msg.(*jsonrpc.Response); ok {
			r.found = append(r.found, &jsonrpc.Response{ID: response.ID, Error: err})
		}
	}
}

// outline is the top level of the last JSON object in a line, with what is nested
// in it emptied. It finds an answer's id, which may come after a result of any size.
type outline struct {
	kept []byte
	size int // of the line

	depth             int
	inString, escaped bool
}

func (o *outline) add(part []byte) {
	o.size += len(part)
	for _, b := range part {
		before := o.depth
		switch {
		case o.depth == 0 && b == '{':
			o.kept, o.depth = o.kept[:0], 1
		case o.depth == 0:
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.escaped, o.inString = b == '\\', b != '"'
		case b == '"':
			o.inString = true
		case b == '{' || b == '[':
			o.depth++
		case b == '}' || b == ']':
			o.depth--
		}
		if (before == 1 || o.depth == 1) && len(o.kept) < maxOutlineBytes {
			o.kept = append(o.kept, b)
		}
	}
}
