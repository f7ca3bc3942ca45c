package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"time"
	"unicode/utf8"
)

// The limits on a body's shape. Decoding costs far more for a level or a value than for a byte of text.
const (
	maxDepth  = 64
	maxValues = 10_000
)

const (
	discardTimeout    = 2 * time.Second
	maxDiscardedBytes = 64 << 20
)

// readBody returns the whole body. A large one is counted as it arrives, so that merely announcing it holds nothing.
// A body can take long to arrive, so the credential is checked again after it.
func (c *call) readBody(limit int64) (body []byte, err error) {
	switch size := c.request.ContentLength; {
	case size > limit:
		err = &http.MaxBytesError{Limit: limit}
	case size > 0 && size <= smallBytes:
		body = make([]byte, size)
		_, err = io.ReadFull(c.request.Body, body)
	default:
		body, err = io.ReadAll(&heldReader{call: c, body: http.MaxBytesReader(c.ResponseWriter, c.request.Body, limit)})
	}
	if err = cmp.Or(c.checkCredential(), err); err != nil {
		return nil, bodyFailure(err)
	}
	return body, nil
}

// discardBody sends a refusal and then lets the body run on for a moment. Many
// clients send all of it before they read, and would see only a reset connection.
func (c *call) discardBody() {
	control := http.NewResponseController(c.ResponseWriter)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(discardTimeout)) == nil {
		_, _ = io.CopyN(io.Discard, c.request.Body, maxDiscardedBytes)
	}
}

// heldReader counts a body beyond smallBytes against the memory budget.
type heldReader struct {
	call *call
	body io.Reader
	read int
}

func (r *heldReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if r.read += n; r.read > smallBytes {
		if err := r.call.hold(r.read); err != nil {
			return n, err
		}
	}
	return n, err
}

// bodyFailure explains an error from reading a body.
func bodyFailure(err error) error {
	f := invalidBody("the body was cut short")
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		f = invalidBody(fmt.Sprintf("the body must be at most %d bytes", tooLarge.Limit))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		f = invalidBody("the body did not arrive in time")
	} else if errors.As(err, new(failure)) {
		return err
	}
	return fmt.Errorf("%w: %w", f, err)
}

// decode reads a JSON body into v, which an empty one leaves as it is.
func decode(body []byte, v any) error {
	text, err := jsonText(body)
	if err != nil || len(text) == 0 {
		return err
	}
	return unmarshal(text, v)
}

// jsonText holds a body against the limits, and drops its byte-order mark. A blank body gives no text.
func jsonText(body []byte) ([]byte, error) {
	text := bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	if !utf8.Valid(text) {
		return nil, invalidBody("the body must be UTF-8")
	}
	return text, checkShape(text)
}

// unmarshal explains a failure in words of its own. The decoder's quote the body, so they reach neither the reply nor the log.
func unmarshal(text []byte, v any) error {
	err := json.Unmarshal(text, v)
	if err == nil || errors.As(err, new(failure)) {
		return err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return invalidBody(fmt.Sprintf("the body must be one JSON object; it goes wrong at byte %d", syntax.Offset))
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalidBody(describeMismatch(mismatch))
	}
	return invalidBody("the body must be one JSON object")
}

func describeMismatch(mismatch *json.UnmarshalTypeError) string {
	switch field, kind := mismatch.Field, mismatch.Type.Kind(); {
	case field == "":
		return "the body must be a JSON object"
	case kind == reflect.String:
		return field + " must be a string"
	case kind == reflect.Slice:
		return field + " must be an array"
	case kind == reflect.Float64:
		return field + " must hold no number beyond 64-bit floating point"
	default:
		return field + " must be an object"
	}
}

// checkShape holds JSON against maxDepth and maxValues, and leaves its syntax to the decoder.
func checkShape(text []byte) error {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			inString = !inString
		case inString:
			if b == '\\' {
				i++
			}
		case b == '{' || b == '[':
			values++
			if depth++; depth > maxDepth {
				return invalidBody(fmt.Sprintf("the body must be nested at most %d deep", maxDepth))
			}
		case b == '}' || b == ']':
			depth--
		case b == ',':
			values++
		}
	}
	if values > maxValues {
		return invalidBody(fmt.Sprintf("the body must hold at most %d values", maxValues))
	}
	return nil
}

func (c *call) decodeBody(limit int64, v any) error {
	body, err := c.readBody(limit)
	if err != nil {
		return err
	}
	return decode(body, v)
}
