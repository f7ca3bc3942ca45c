package chat

import (
	"errors"
	"net/http"
	"regexp"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
)

// Servers have no common codes for these causes. Their words make a search shorter and a
// message clearer, but a refusal in any other words is dealt with too.
var (
	lengthWords = regexp.MustCompile(`(?i)context.(length|size|window|limit)|(prompt|input) is too long|` +
		`max(imum)? (model length|prompt length|number of tokens)|token limit|request too large`)
	imageWords      = regexp.MustCompile(`(?i)image|multimodal`)
	toolWords       = regexp.MustCompile(`(?i)support tool|tool.choice|tools param|param: tools|function calling|tool (use|calling).{1,20}not supported`)
	signatureWords  = regexp.MustCompile(`(?i)signature|encrypted.content|item with id|of type .reasoning`)
	keyWords        = regexp.MustCompile(`(?i)(incorrect|invalid|valid) api.key|api.key (is )?(not valid|invalid|expired)`)
	creditWords     = regexp.MustCompile(`(?i)insufficient.(quota|balance|credits)|credit balance`)
	toolsWithStream = regexp.MustCompile(`tools with stream`)
	tooLargeWords   = regexp.MustCompile(`(?i)request too large`)
	busyWords       = regexp.MustCompile(`(?i)overloaded|loading|tool_use_failed`)
)

// smallRequestTokens is a size that no proxy refuses.
const smallRequestTokens = 1000

// says reports whether e has some words and a status under which servers refuse requests. Local servers use 500 for that.
func says(e *llm.Error, words *regexp.Regexp) bool {
	return e.Kind == llm.Refused && e.Status != http.StatusTooManyRequests && e.Status <= http.StatusInternalServerError &&
		words.MatchString(e.Words)
}

func saysImage(e *llm.Error) bool     { return says(e, imageWords) }
func saysTools(e *llm.Error) bool     { return says(e, toolWords) }
func saysSignature(e *llm.Error) bool { return says(e, signatureWords) }

// saysLength also knows the rate limit that one request is over by itself, which no wait can help.
func saysLength(e *llm.Error) bool {
	return e.Kind == llm.WindowFull || e.Status == http.StatusRequestEntityTooLarge || says(e, lengthWords) ||
		e.Status == http.StatusTooManyRequests && tooLargeWords.MatchString(e.Words)
}

func saysKey(e *llm.Error) bool { return e.Status == http.StatusUnauthorized || says(e, keyWords) }

func saysCredit(e *llm.Error) bool {
	return e.Status == http.StatusPaymentRequired || e.Kind == llm.Refused && creditWords.MatchString(e.Words)
}

// blamesRequest reports whether the request itself is surely at fault.
func blamesRequest(e *llm.Error) bool {
	return !saysKey(e) && !saysCredit(e) && (e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity ||
		saysLength(e) || saysImage(e) || saysTools(e) || saysSignature(e) || says(e, toolsWithStream))
}

// refusalOf returns the error of an attempt that showed nothing, if another request might do better.
// Beside plain refusals, those are the errors that may have another cause as well: a 500, a 403 from
// a moderator, a content filter, an error without a status, and a proxy that gives up on a large request.
func refusalOf(t attempt) *llm.Error {
	e, ok := errors.AsType[*llm.Error](t.err)
	if !ok || t.Shown || saysKey(e) || saysCredit(e) {
		return nil
	}
	isDoubtful := e.Status == 0 || e.Status == http.StatusForbidden || e.Status == http.StatusInternalServerError
	isLarge := len(t.images) > 0 || t.tokens > smallRequestTokens
	if blamesRequest(e) || e.Kind == llm.Refused && isDoubtful || e.Kind == llm.Filtered || isLarge && mayBeAProxy(e) {
		return e
	}
	return nil
}

func mayBeAProxy(e *llm.Error) bool {
	isGateway := e.Status >= http.StatusBadGateway && e.Status <= http.StatusGatewayTimeout && e.RetryAfter == 0 && !busyWords.MatchString(e.Words)
	return e.Kind == llm.Unreachable || e.Kind == llm.Cut && e.Status == 0 || e.Kind == llm.Refused && isGateway
}

// mayPass reports whether the same request could succeed a little later.
func mayPass(e *llm.Error) bool {
	if e.Kind != llm.Refused {
		return e.Kind == llm.Unreachable || e.Kind == llm.Cut
	}
	isPassing := e.Status == 0 || e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests ||
		e.Status >= http.StatusInternalServerError
	return isPassing && !blamesRequest(e) && !saysCredit(e)
}
