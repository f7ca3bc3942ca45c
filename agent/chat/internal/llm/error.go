package llm

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/turnlog/turnlog/agent/internal/endpoint"
)

// Kind is a way in which an attempt fails.
type Kind string

// The kinds of failure.
const (
	Refused      Kind = "refused"        // the server reported an error, by its status or in the stream
	Unreachable  Kind = "unreachable"    // no event came
	NotAStream   Kind = "not a stream"   // the response is something else, such as a web page
	Unreadable   Kind = "unreadable"     // an event is not of this API
	Cut          Kind = "cut"            // the stream ended before the answer
	Stalled      Kind = "stalled"        // nothing new came for too long
	TooLarge     Kind = "too large"      // the answer is over a limit of this package
	TooManyCalls Kind = "too many calls" // more than a step holds
	OutputLimit  Kind = "output limit"   // the model ran out of tokens
	WindowFull   Kind = "window full"    // the request left it no room for an answer
	Filtered     Kind = "filtered"       // the provider's rules ended the answer
)

// Error is a failed attempt. Its Error method is safe to log.
type Error struct {
	Kind       Kind
	Status     int // the HTTP status, or the one that an error in the stream stands for, or 0
	RetryAfter time.Duration
	Words      string // as the server sent them; they may quote the key or the conversation
	Cause      error
}

func (e *Error) Error() string {
	text := string(e.Kind)
	if codes := e.codes(); codes != "" {
		text = codes
	}
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

func unreachable(err error) error { return &Error{Kind: Unreachable, Cause: endpoint.WithoutURL(err)} }

// details finds the object that describes the error: alone, under "error", or in a list.
func (e *Error) details() fields {
	var outer, inner fields
	if list := []fields{}; json.Unmarshal([]byte(e.Words), &list) == nil && len(list) > 0 {
		outer = list[0]
	} else {
		_ = json.Unmarshal([]byte(e.Words), &outer) // Plain text has no details.
	}
	if json.Unmarshal(outer["error"], &inner) == nil && inner != nil {
		return inner
	}
	return outer
}

// Message is the server's own sentence, or else all that it sent. It is as unsafe as Words.
func (e *Error) Message() string {
	details := e.details()
	if details["metadata"] != nil { // A router's message says only that its provider failed.
		return e.Words
	}
	return cmp.Or(details.text("message"), details.text("error"), details.text("detail"), strings.TrimSpace(e.Words))
}

// plainCode is a code or a field's path. Unlike a key or a quotation, it has no capitals, spaces or loose digits.
var plainCode = regexp.MustCompile(`^([a-z_.]|\[\d+\]){1,64}$`)

// codes are those parts of the error that cannot hold a secret.
func (e *Error) codes() string {
	var codes []string
	details := e.details()
	for _, key := range []string{"type", "code", "param"} {
		if code := details.text(key); plainCode.MatchString(code) {
			codes = append(codes, key+"="+code)
		}
	}
	return strings.Join(codes, " ")
}

func httpRefusal(resp *http.Response, words []byte) *Error {
	e := &Error{Kind: Refused, Status: resp.StatusCode}
	// A web page is a proxy's, and its words say nothing about the request.
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		e.Words = string(words)
	}
	e.RetryAfter = cmp.Or(retryAfter(resp.Header), retryDelay(e.Words))
	return e
}

// statuses are what the types and codes of errors in a stream stand for.
var statuses = map[string]int{
	"invalid_request_error": http.StatusBadRequest, "invalid_prompt": http.StatusBadRequest,
	"authentication_error": http.StatusUnauthorized, "not_found_error": http.StatusNotFound,
	"request_too_large": http.StatusRequestEntityTooLarge, "insufficient_quota": http.StatusPaymentRequired,
	"rate_limit_error": http.StatusTooManyRequests, "rate_limit_exceeded": http.StatusTooManyRequests,
	"too_many_requests": http.StatusTooManyRequests, "overloaded_error": http.StatusServiceUnavailable,
	"tool_use_failed": http.StatusBadGateway, // The model wrote a broken call, and may do better next time.
}

// streamRefusal is an error that came with the status 200.
func streamRefusal(data []byte) *Error {
	e := &Error{Kind: Refused, Words: excerpt(data)}
	details := e.details()
	number := func(key string) int {
		if n, _ := strconv.Atoi(strings.Trim(string(details[key]), `"`)); n >= 400 && n < 600 {
			return n
		}
		return 0
	}
	e.Status = cmp.Or(number("code"), statuses[details.text("code")], number("status_code"), statuses[details.text("type")])
	e.RetryAfter = retryDelay(e.Words)
	return e
}

func retryAfter(header http.Header) time.Duration {
	if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(when)
	}
	return cmp.Or(duration(header.Get("Retry-After-Ms"), "ms"), duration(header.Get("Retry-After"), "s"))
}

var retryDelayField = regexp.MustCompile(`retryDelay\\*":\s*\\*"([\d.]+)s`)

// retryDelay finds the wait that Google names in an error's details, which a router may have quoted.
func retryDelay(words string) time.Duration {
	if found := retryDelayField.FindStringSubmatch(words); found != nil {
		return duration(found[1], "s")
	}
	return 0
}

func duration(number, unit string) time.Duration {
	d, _ := time.ParseDuration(number + unit) // Anything else asks for no wait.
	return max(d, 0)
}
