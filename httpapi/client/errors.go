package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

const maxErrorBytes = 64 << 10

// ErrMalformed says that a reply or a frame is not what a Turnlog server sends.
var ErrMalformed = errors.New("the reply is not Turnlog's")

// Error is a server's refusal.
type Error struct {
	Status     int           `json:"-"`
	Code       string        `json:"code"` // empty if something else answered, such as a proxy
	Message    string        `json:"message"`
	Retryable  bool          `json:"retryable"`
	RetryAfter time.Duration `json:"-"`
	RequestID  string        `json:"-"` // finds the cause in the server's log
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))
	}
	return fmt.Sprintf("%s (%d %s)", e.Message, e.Status, e.Code)
}

// Code returns the code of the refusal in err, such as "session_not_found", or "".
func Code(err error) string {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Code
	}
	return ""
}

// refusal is nil for a success. Otherwise it consumes the reply.
func refusal(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	if err != nil {
		return fmt.Errorf("reading a reply with status %d: %w", resp.StatusCode, err)
	}
	refused := errorIn(data)
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	refused.Status, refused.RetryAfter, refused.RequestID = resp.StatusCode, time.Duration(seconds)*time.Second, resp.Header.Get("X-Request-Id")
	return refused
}

// errorIn reads the session API's nested envelope or the relay's flat one. A proxy's page leaves the code empty.
func errorIn(body []byte) *Error {
	var nested struct{ Error Error }
	if json.Unmarshal(body, &nested) == nil {
		return &nested.Error
	}
	var flat struct{ Error, Message string }
	_ = json.Unmarshal(body, &flat)
	return &Error{Code: flat.Error, Message: flat.Message}
}
