package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/turnlog/turnlog/agent"
)

var (
	errStalled      = &agent.Failure{Message: "The model stopped answering."}
	errUnreadable   = &agent.Failure{Message: "The model server sent something that is not a chat completion."}
	errTooManyCalls = &agent.Failure{Kind: "tool_limit", Message: "The model made more tool calls at once than a step can hold."}
)

// finishFailure is nil unless the model's answer ended before it was whole.
func finishFailure(reason openai.FinishReason) error {
	switch reason {
	case openai.FinishReasonLength:
		return &agent.Failure{Message: "The model reached its output limit."}
	case openai.FinishReasonContentFilter:
		return &agent.Failure{Message: "The model server's content filter ended the answer."}
	case "error", "abort":
		return &refusal{}
	}
	return nil
}

// connectionError is a failure to get as far as the first chunk.
type connectionError struct{ error }

// refusal is an error that the model server reported.
type refusal struct {
	status int    // below 400 if it came inside the stream
	words  string // may quote the key or the conversation, so they are never shown
}

// Servers have no common codes for these causes, so their words have to do.
var (
	lengthWords = regexp.MustCompile(`(?i)context.(length|size|window)|(prompt|input) is too long|maximum (model length|number of tokens)`)
	imageWords  = regexp.MustCompile(`(?i)image|multimodal`)
	toolWords   = regexp.MustCompile(`(?i)support tool|tool.choice|tools param`)
)

func (e *refusal) aboutLength() bool {
	return e.status == http.StatusRequestEntityTooLarge || e.mentions(lengthWords)
}

func (e *refusal) mentions(words *regexp.Regexp) bool {
	return e.status != http.StatusTooManyRequests && e.status <= http.StatusInternalServerError && words.MatchString(e.words)
}

// aboutContent reports whether the request itself is at fault. Local servers say so with a 500, too.
func (e *refusal) aboutContent() bool {
	return e.status == http.StatusBadRequest || e.status == http.StatusUnprocessableEntity ||
		e.aboutLength() || e.mentions(imageWords) || e.mentions(toolWords)
}

func (e *refusal) Error() string { return e.Unwrap().Error() }

// Unwrap gives the refusal in words that are safe to show.
func (e *refusal) Unwrap() error {
	var message string
	switch {
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden:
		message = "The model server refused the API key"
	case e.status == http.StatusTooManyRequests, e.status == http.StatusPaymentRequired:
		message = "The model server's rate limit or quota is used up"
	case e.aboutLength():
		message = "The turn is too long for the model's context"
	case e.mentions(toolWords):
		message = "The model server does not take tools for this model"
	case e.status == http.StatusNotFound:
		message = "The model server knows no such model, or its URL is wrong"
	case e.status >= http.StatusBadRequest && e.status < http.StatusInternalServerError:
		message = "The model server refused the request"
	default:
		message = "The model server reported an error"
	}
	if e.status >= http.StatusBadRequest {
		message += fmt.Sprintf(" (HTTP %d)", e.status)
	}
	return &agent.Failure{Message: message + ".", Cause: e.codes()}
}

// plainCode is a code or a field's path. Unlike a key or a quotation, it has no capitals, spaces or loose digits.
var plainCode = regexp.MustCompile(`^([a-z_.]|\[\d+\]){1,64}$`)

// codes gives the log those parts of the error that cannot hold a secret, or nil.
func (e *refusal) codes() error {
	var body struct{ Error map[string]any }
	_ = json.Unmarshal([]byte(e.words), &body) // An error of another shape has no codes.
	var codes []string
	for _, key := range []string{"type", "code", "param"} {
		if code, _ := body.Error[key].(string); plainCode.MatchString(code) {
			codes = append(codes, key+"="+code)
		}
	}
	if codes == nil {
		return nil
	}
	return errors.New(strings.Join(codes, " "))
}

func isExplained(err error) bool {
	_, ok := errors.AsType[*agent.Failure](err)
	return ok
}

// mayPass reports whether the same request could succeed a little later.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*refusal](err); ok {
		return e.status == http.StatusTooManyRequests || e.status >= http.StatusInternalServerError && !e.aboutContent()
	}
	_, ok := errors.AsType[connectionError](err)
	return ok
}

// withoutURL keeps a URL, which may hold a credential, out of the log.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
