package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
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
	if err != nil {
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
	} else if errors.Is(err, errOverloaded) {
		return err
	}
	return fmt.Errorf("%w: %w", f, err)
}

// decode reads a JSON body into v, which an empty one leaves as it is. The decoder's
// own errors quote the body, so they reach neither the reply nor the log.
func decode(body []byte, v any) error {
	text := bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	if !utf8.Valid(text) {
		return invalidBody("the body must be UTF-8")
	}
	if err := checkShape(text); err != nil {
		return err
	}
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
	if errors.As(err, new(base64.CorruptInputError)) {
		return invalidBody("a block's Data must be standard base64")
	}
	return invalidBody("the body must be one JSON object")
}

func describeMismatch(mismatch *json.UnmarshalTypeError) string {
	field := strings.ReplaceAll(mismatch.Field, ".fields.", ".") // the name of a struct that event.Block embeds
	switch kind := mismatch.Type.Kind(); {
	case field == "":
		return "the body must be a JSON object"
	case kind == reflect.String:
		return field + " must be a string"
	case kind == reflect.Uint8, kind == reflect.Slice && mismatch.Type.Elem().Kind() == reflect.Uint8:
		return field + " must be a base64 string"
	case field == "blocks":
		return "blocks must be an array of objects"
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

// checkBlocks refuses the kinds of block that no user may send, whatever the session's agent.
func checkBlocks(blocks []event.Block) error {
	for i, b := range blocks {
		switch b.Type {
		case event.TextBlock, event.ImageBlock, event.AudioBlock, event.DocumentBlock:
		default:
			return registry.BlockError{Index: i, Reason: "type must be text, image, audio or document"}
		}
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
