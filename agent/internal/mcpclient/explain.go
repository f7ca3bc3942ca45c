package mcpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/turnlog/turnlog/internal/proc"
)

// StartError says why a server could not be started or reached.
type StartError struct {
	proc.Cause
	Words string // the server's own, which are for "turnlog doctor" alone

	safe string
	err  error
}

func (e *StartError) Error() string { return e.safe }
func (e *StartError) Unwrap() error { return e.err }

// explain is for a connection that has been closed after err.
func (c *Conn) explain(err error) *StartError {
	e := &StartError{Cause: causeOf(err), safe: safeText(err), err: err}
	answer := answerOf(err)
	if refusal, ok := errors.AsType[*httpError](err); ok {
		e.Words = refusal.words
	} else if answer != nil {
		e.Words = answer.Message
	} else if c.stdio == nil {
		e.Words = err.Error()
	}
	if c.stdio != nil {
		if e.Cause == notMCP || errors.Is(err, context.DeadlineExceeded) {
			e.Cause = proc.LikelyCause(c.stdio.process, err)
		}
		e.safe += fmt.Sprintf(" (exit code %d)", c.stdio.process.Stop())
		e.Words += "\n" + c.stdio.printed()
	}
	e.Words = strings.TrimSpace(e.Words)
	return e
}

var notMCP = cause("What it sent is not MCP.", checkURL)

const checkURL = "Check that the url is that of its streamable HTTP endpoint, which often ends in /mcp."

func cause(what, next string) proc.Cause { return proc.Cause{What: what, Next: next} }

func causeOf(err error) proc.Cause {
	_, unknownHost := errors.AsType[*net.DNSError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, network := errors.AsType[*net.OpError](err)
	switch status := statusOf(err); {
	case status != 0:
		return causeOfStatus(status)
	case errors.Is(err, errTooManyTools), errors.Is(err, errTooLarge):
		return cause(fmt.Sprintf("It lists more than %d tools, or more than %d MiB.", maxTools, MaxAnswerBytes>>20), "Set it up to offer fewer.")
	case answerOf(err) != nil:
		return cause("It refused to open a session or to list its tools.", "Check its settings, and that it is an MCP server with tools.")
	case unknownHost:
		return cause("Its host name is not known.", "Check the url.")
	case errors.Is(err, syscall.ECONNREFUSED):
		return cause("Nothing listens at its address.", "Start it, or check the url's host and port.")
	case badCertificate:
		return cause("Its certificate is not trusted, or is for another name.", "Check the url, or name its authority's certificate in SSL_CERT_FILE.")
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		return cause("It does not speak HTTPS.", "Start the url with http://, or check its port.")
	case errors.Is(err, context.DeadlineExceeded):
		return cause("It did not answer in time.", "Check that it runs, and the network and any proxy in between.")
	case network:
		return cause("The connection to it failed.", "Check that it runs, and the network and any proxy in between.")
	}
	return notMCP
}

func causeOfStatus(status int) proc.Cause {
	what, next := "It refused the request", checkURL
	switch {
	case status == http.StatusUnauthorized:
		what, next = "It wants credentials, or refused those that it got", "Give it a valid token under headers, usually Authorization. Turnlog does not log in by OAuth."
	case status == http.StatusForbidden:
		what, next = "It denied access", "Check what the token under headers may do, and that the server accepts the url's host name."
	case status == http.StatusNotFound:
		what = "It has no MCP endpoint at this path"
	case status == http.StatusMethodNotAllowed:
		what, next = "It takes no POST at this path, as with the older SSE transport", checkURL+" If it has only SSE, run a stdio bridge to it as the command."
	case status == http.StatusTooManyRequests:
		what, next = "Its rate limit is used up", "Try again later."
	case status >= http.StatusInternalServerError:
		what, next = "It reported an error of its own", "Look in its log."
	case status < http.StatusMultipleChoices:
		what = "It answered with something that is not MCP, such as a web page"
	}
	return cause(fmt.Sprintf("%s (HTTP %d).", what, status), next)
}

// safeText describes err for the log. The SDK's own text can quote a server's words, its URL or its session.
func safeText(err error) string {
	if refusal, ok := errors.AsType[*httpError](err); ok {
		return refusal.Error()
	}
	if answer := answerOf(err); answer != nil {
		return fmt.Sprintf("JSON-RPC error %d", answer.Code)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	for _, known := range []error{errTooLarge, errUnreadable, errTooManyTools, context.DeadlineExceeded, context.Canceled} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	return "the connection broke, or its answer was not MCP"
}
