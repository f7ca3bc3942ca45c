// Package eventstream reads server-sent events whose data is JSON, as models and remote agents send them.
package eventstream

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

// Limits are the most bytes of a stream, and of each of its events.
type Limits struct{ Stream, Event int }

// The usual limits.
const (
	MaxBytes      = 128 << 20
	MaxEventBytes = 16 << 20
)

// firstBufferBytes holds the event of a token. The buffer grows for a longer one.
const firstBufferBytes = 1 << 10

// Done is the data with which some protocols end a stream.
const Done = "[DONE]"

// The ways in which a stream goes wrong before its [End].
var (
	ErrTooLarge = errors.New("the stream or one of its events is too large")
	ErrNotJSON  = errors.New("an event's data is not JSON")
)

// End is the error that follows a stream's last event. Its reader is to stop at the protocol's own end.
type End struct {
	HadEvents bool
	Stray     []byte // the lines that belong to no event, such as an answer that was not streamed
	Cause     error  // nil if the body ended cleanly
}

func (e *End) Error() string {
	if e.Cause != nil {
		return "the stream broke off: " + e.Cause.Error()
	}
	return "the stream ended"
}

// IsDeclared reports whether a response says that it is a stream. Some that are do not.
func IsDeclared(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// Read yields the data of each event, which is valid JSON or [Done] and is good until the next,
// and at last an error. With [ErrNotJSON] comes the data.
func Read(body io.Reader, limits Limits) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(http.MaxBytesReader(nil, io.NopCloser(body), int64(limits.Stream)))
		lines.Buffer(make([]byte, firstBufferBytes), limits.Event)
		p := parser{limit: limits.Event}
		for lines.Scan() {
			data, err := p.add(lines.Bytes())
			if (data != nil || err != nil) && !yield(data, err) || err != nil {
				return
			}
		}
		if _, overlong := errors.AsType[*http.MaxBytesError](lines.Err()); overlong || errors.Is(lines.Err(), bufio.ErrTooLong) {
			yield(nil, ErrTooLarge)
			return
		}
		yield(nil, &End{HadEvents: p.seen, Stray: p.stray, Cause: lines.Err()})
	}
}

// parser reads events line by line. It does not wait for the blank line
// after an event that is whole, as some servers leave that out.
type parser struct {
	limit int
	seen  bool   // there was an event
	data  []byte // of an event that is not whole yet
	stray []byte
}

// add returns the data that line completes, or nil.
func (p *parser) add(line []byte) (data []byte, err error) {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "data":
		p.seen = true
		if len(p.data) == 0 && (string(value) == Done || json.Valid(value)) {
			return value, nil
		}
		p.data = append(p.data, value...)
	case "error": // llama.cpp until late 2025
		p.seen = true
		data = bytes.Join([][]byte{[]byte(`{"error":`), value, []byte("}")}, nil)
	case "":
		if len(line) == 0 && len(p.data) > 0 {
			data, p.data = p.data, nil
		}
	case "event", "id", "retry":
	default:
		p.stray = append(p.stray, line...)
	}
	switch {
	case len(p.data)+len(p.stray) > p.limit:
		return nil, ErrTooLarge
	case data != nil && !json.Valid(data):
		return data, ErrNotJSON
	}
	return data, nil
}
