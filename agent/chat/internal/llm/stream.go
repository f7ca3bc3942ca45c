package llm

import (
	"encoding/json"
	"errors"
	"iter"
	"net/http"

	"github.com/turnlog/turnlog/agent/internal/eventstream"
)

const endOfStream = eventstream.Done

// messagesOf yields the data of each server-sent event, and at last an error: its reader
// is to stop at the stream's own end. JSON outside any event, which is an answer that was
// not streamed or an error, comes as one more message, followed by [endOfStream].
func messagesOf(resp *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for data, err := range eventstream.Read(resp.Body, eventstream.Limits{Stream: eventstream.MaxBytes, Event: eventstream.MaxEventBytes}) {
			if end, ok := errors.AsType[*eventstream.End](err); ok && json.Valid(end.Stray) {
				if !yield(end.Stray, nil) || !end.HadEvents && !yield([]byte(endOfStream), nil) {
					return
				}
			}
			if err != nil {
				data, err = nil, explainEnd(resp, data, err)
			}
			if !yield(data, err) {
				return
			}
		}
	}
}

func explainEnd(resp *http.Response, data []byte, err error) *Error {
	switch end, _ := errors.AsType[*eventstream.End](err); {
	case errors.Is(err, eventstream.ErrNotJSON):
		return &Error{Kind: Unreadable, Words: excerpt(data)}
	case end == nil:
		return &Error{Kind: TooLarge}
	case end.HadEvents:
		return &Error{Kind: Cut, Cause: end.Cause}
	case !eventstream.IsDeclared(resp):
		return &Error{Kind: NotAStream, Words: excerpt(end.Stray)}
	default:
		return &Error{Kind: Unreachable, Cause: end.Cause}
	}
}

// excerpt is as much of data as an error holds.
func excerpt(data []byte) string { return string(data[:min(len(data), maxErrorBytes)]) }
