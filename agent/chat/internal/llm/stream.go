package llm

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
)

const (
	maxStreamBytes  = 128 << 20
	maxMessageBytes = 16 << 20
	endOfStream     = "[DONE]"
)

// messagesOf yields the data of each server-sent event, and at last an error: its reader
// is to stop at the stream's own end. JSON outside any event, which is an answer that was
// not streamed or an error, comes as one more message, followed by [endOfStream].
func messagesOf(resp *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(http.MaxBytesReader(nil, io.NopCloser(resp.Body), maxStreamBytes))
		lines.Buffer(nil, maxMessageBytes)
		var events eventParser
		for lines.Scan() {
			if data := events.add(lines.Bytes()); data != nil && !yield(data, nil) {
				return
			}
			if len(events.data)+len(events.stray) > maxMessageBytes {
				yield(nil, &Error{Kind: TooLarge})
				return
			}
		}
		if json.Valid(events.stray) {
			if !yield(events.stray, nil) || !events.seen && !yield([]byte(endOfStream), nil) {
				return
			}
		}
		yield(nil, events.explainEnd(resp, lines.Err()))
	}
}

// eventParser reads server-sent events line by line. It does not wait for the blank
// line after an event that is whole, as some servers leave that out.
type eventParser struct {
	seen  bool   // there was an event
	data  []byte // of an event that is not whole yet
	stray []byte // lines that belong to no event
}

// add returns the data that line completes, or nil. It is good until the next call.
func (p *eventParser) add(line []byte) (data []byte) {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "data":
		p.seen = true
		if len(p.data) == 0 && (string(value) == endOfStream || json.Valid(value)) {
			return value
		}
		p.data = append(p.data, value...)
	case "error": // llama.cpp until late 2025
		p.seen = true
		return bytes.Join([][]byte{[]byte(`{"error":`), value, []byte("}")}, nil)
	case "":
		if len(line) == 0 && len(p.data) > 0 {
			data, p.data = p.data, nil
		}
	case "event", "id", "retry":
	default:
		p.stray = append(p.stray, line...)
	}
	return data
}

func (p *eventParser) explainEnd(resp *http.Response, err error) error {
	_, overlong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overlong || errors.Is(err, bufio.ErrTooLong):
		return &Error{Kind: TooLarge}
	case p.seen:
		return &Error{Kind: Cut, Cause: err}
	case !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"):
		return &Error{Kind: NotAStream, Words: excerpt(p.stray)}
	}
	return &Error{Kind: Unreachable, Cause: err}
}

// excerpt is as much of data as an error holds.
func excerpt(data []byte) string { return string(data[:min(len(data), maxErrorBytes)]) }
