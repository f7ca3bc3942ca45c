package remote

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/eventstream"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/turns"
)

// minSecretBytes is the least of a header or a URL's query that is masked. A shorter value is no secret.
const minSecretBytes = 4

// diagnosis is what went wrong and what to do about it, in words that are safe to show.
type diagnosis struct{ cause, next string }

func (d diagnosis) because(err error) error {
	return &agent.Failure{Message: d.cause + ". " + d.next, Cause: err}
}

const mayHaveRun = "It may have acted on the request, which was not sent again."

var (
	unreachable  = diagnosis{"The remote agent could not be reached", "Check that it runs, and its URL."}
	untrusted    = diagnosis{"The remote agent's certificate is not trusted", "Check its URL, or name its authority in SSL_CERT_FILE."}
	noReply      = diagnosis{"The remote agent closed the connection without an answer", mayHaveRun}
	notAStream   = diagnosis{"The remote agent did not answer with a stream of events", "Check that its URL is the chat route, and that the route streams."}
	unreadable   = diagnosis{"The remote agent sent something that is not of its protocol", "Check the agent's kind."}
	cutOff       = diagnosis{"The remote agent's answer was cut off", mayHaveRun}
	tooManyCalls = diagnosis{"The remote agent made more tool calls at once than a step can hold", fmt.Sprintf("The limit is %d.", agent.MaxOpenCalls)}
	askedAgain   = diagnosis{"The remote agent asked again for an answer that it was just given", "Check that its route reads the answers."}
	tooManyPosts = diagnosis{"The remote agent asked for answers too often", fmt.Sprintf("One turn has at most %d requests.", maxPosts)}
	tooLarge     = diagnosis{
		"The remote agent's answer is too large to keep",
		fmt.Sprintf("The limits are about %d MiB for a stream, and %d MiB for an event.", eventstream.MaxBytes>>20, eventstream.MaxEventBytes>>20),
	}
	partTooLarge = diagnosis{
		"A part of the remote agent's answer is too large to keep",
		fmt.Sprintf("The limits are %d MiB and 1,000 levels for a value, %d KiB for the inputs of open calls, %d KiB for an interrupt, and 256 bytes for an approval's id.",
			turns.MaxExtraBytes>>20, 2*agent.MaxInputBytes>>10, agent.MaxResultBytes>>10),
	}
)

func errStalled(limit time.Duration) error {
	return diagnosis{fmt.Sprintf("The remote agent sent nothing for %v", limit), "Raise stall_timeout if it is only slow."}.because(nil)
}

func errEndless(limit time.Duration) error {
	return diagnosis{fmt.Sprintf("The remote agent had not finished after %v", limit), "Raise stream_timeout if it needs longer."}.because(nil)
}

// refusal explains a status of 300 or more. The response's body may quote the headers, so none of it is shown.
func refusal(status int) diagnosis {
	d := diagnosis{"The remote agent reported an error", "Its own log has the cause."}
	switch {
	case status < http.StatusBadRequest:
		d = diagnosis{"The remote agent redirected the request", "Redirects are not followed: set its URL to where it leads."}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		d = diagnosis{"The remote agent refused Turnlog's credentials", "Check the agent's headers."}
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		d = diagnosis{"The remote agent has no chat route at its URL", "Check the URL."}
	case status == http.StatusRequestEntityTooLarge:
		d = diagnosis{"The conversation is too large for the remote agent", "Raise its limit on a request's body, or lower max_request_bytes."}
	case status == http.StatusTooManyRequests:
		d = diagnosis{"The remote agent has had too many requests", "Try again later."}
	case status < http.StatusInternalServerError:
		d = diagnosis{"The remote agent refused the request", "Check the agent's kind, and the remote's own log."}
	}
	d.cause += fmt.Sprintf(" (HTTP %d)", status)
	return d
}

// explain turns what a stream did wrong into an [agent.Failure], and leaves any other error as it is.
func (a *Agent) explain(err error) error {
	if reported, ok := errors.AsType[dialect.Reported](err); ok {
		return &agent.Failure{Message: cmp.Or(strings.TrimSpace(a.mask(reported.Text)), "The remote agent reported an error.")}
	}
	switch {
	case errors.Is(err, dialect.ErrCut):
		return cutOff.because(err)
	case errors.Is(err, dialect.ErrUnreadable), errors.Is(err, eventstream.ErrNotJSON):
		return unreadable.because(err)
	case errors.Is(err, eventstream.ErrTooLarge):
		return tooLarge.because(nil)
	case errors.Is(err, agent.ErrInputTooLarge):
		return partTooLarge.because(err)
	case errors.Is(err, agent.ErrTooManyCalls):
		return tooManyCalls.because(nil)
	}
	return err
}

// mask hides in the remote's words whatever Turnlog sent that may be a credential.
func (a *Agent) mask(text string) string {
	password, _ := a.url.User.Password()
	secrets := []string{password, a.url.RawQuery}
	for value := range maps.Values(a.opts.Headers) {
		// It may have a scheme, or be a list such as a cookie's.
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" \t;,", r) }) {
			_, named, _ := strings.Cut(part, "=")
			secrets = append(secrets, part, named)
		}
		secrets = append(secrets, strings.TrimSpace(value))
	}
	for values := range maps.Values(a.url.Query()) {
		secrets = append(secrets, values...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // One may be a part of another.
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			text = strings.ReplaceAll(text, secret, "[masked]")
		}
	}
	return text
}
