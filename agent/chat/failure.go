package chat

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
)

var (
	errTooManyCalls = &agent.Failure{Kind: "tool_limit", Message: "The model made more tool calls at once than a step can hold."}
	errEmptyAnswer  = &agent.Failure{Kind: "empty_response", Message: "The model gave an empty answer."}
)

// diagnosis is what went wrong and what to do about it, in words that are safe to show.
type diagnosis struct{ cause, next string }

const seeDoctor = "`turnlog doctor` shows the server's own words."

var noTools = diagnosis{
	"The model server does not take tools for this model",
	"Choose a model that calls tools, or turn them on: llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice.",
}

var badInput = diagnosis{"The model server takes other input, but refused this turn's", "It may be too long, or against the provider's rules."}

func badSetting(name string) diagnosis {
	return diagnosis{"The model server refused the setting " + name, "Change it or remove it."}
}

// diagnoses are for the failures that are not refusals.
var diagnoses = map[llm.Kind]diagnosis{
	llm.Unreachable: {"The model server could not be reached", "Check that it runs, and its URL."},
	llm.NotAStream:  {"The model server did not answer with a stream", "Check its URL, which usually ends in /v1, and the setting api."},
	llm.Unreadable:  {"The model server sent something that is not an answer of its API", "Check the setting api."},
	llm.Cut:         {"The model's answer was cut off", "Try again."},
	llm.Stalled:     {"The model stopped answering", "Try again, or raise stall_timeout if it is only slow."},
	llm.TooLarge:    {"The model's answer is too large to keep", "Set max_tokens to end it sooner."},
	llm.OutputLimit: {"The model reached its output limit", "Ask it to go on, or raise max_tokens."},
	llm.Filtered:    {"The model server's content filter ended the answer", "Try other words."},
}

func diagnose(e *llm.Error) diagnosis {
	if d, ok := diagnoses[e.Kind]; ok {
		return d
	}
	switch {
	case saysKey(e):
		return diagnosis{"The model server refused the API key", "Check the key, and the header that the server wants it in."}
	case e.Status == http.StatusForbidden:
		return diagnosis{"The model server refused the API key or the input", "Check that the key may use this model."}
	case saysCredit(e):
		return diagnosis{"The model server's quota is used up", "Check the account's credit."}
	case saysLength(e):
		return diagnosis{"The turn is too long for the model's context", "Send less at once, or give the model a larger window."}
	case e.Status == http.StatusTooManyRequests:
		return diagnosis{"The model server's rate limit or quota is used up", "Try again later."}
	case saysTools(e):
		return noTools
	case saysImage(e):
		return diagnosis{"The model server refused an image", "Choose a model that takes images, or send a smaller one."}
	case e.Status == http.StatusNotFound, e.Status == http.StatusMethodNotAllowed:
		return diagnosis{"The model server knows no such model, or its URL is wrong", "Check the settings model, url and api."}
	case e.Status >= http.StatusBadRequest && e.Status < http.StatusInternalServerError:
		return diagnosis{"The model server refused the request", seeDoctor}
	}
	return diagnosis{"The model server reported an error", "Try again later."}
}

// diagnosed is a refusal whose cause a search has found.
type diagnosed struct {
	diagnosis
	refusal *llm.Error
}

func (d *diagnosed) Error() string { return d.cause }
func (d *diagnosed) Unwrap() error { return d.refusal }

// findCause returns the model server's error in err, or nil, and what it means.
func findCause(err error) (e *llm.Error, d diagnosis) {
	if found, ok := errors.AsType[*diagnosed](err); ok {
		e, d = found.refusal, found.diagnosis
	} else if e, ok = errors.AsType[*llm.Error](err); ok {
		d = diagnose(e)
	}
	if e != nil && e.Kind == llm.Refused && e.Status != 0 {
		d.cause += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	return e, d
}

// explain turns a model server's error into an [agent.Failure], and leaves any other as it is.
func explain(err error) error {
	switch e, d := findCause(err); {
	case e == nil:
		return err
	case e.Kind == llm.TooManyCalls:
		return errTooManyCalls
	default:
		return &agent.Failure{Message: d.cause + ". " + d.next, Cause: e}
	}
}
