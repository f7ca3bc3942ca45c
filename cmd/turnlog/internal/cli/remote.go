// Package cli holds the subcommands that talk to a running server, and what other such subcommands share.
package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/turnlog/turnlog/httpapi/client"
)

// retryFor is long enough for a server to restart.
const retryFor = 15 * time.Second

// Remote is the flags that find a server.
type Remote struct {
	URL   string `name:"url" env:"TURNLOG_URL" default:"http://127.0.0.1:8080" help:"The server's address."`
	Token string `env:"TURNLOG_TOKEN" placeholder:"TOKEN" help:"The server's token, or one from 'turnlog token create'."`
}

// Address is the server's URL, with a scheme and no slash at its end.
func (r Remote) Address() string {
	address := strings.TrimSpace(r.URL)
	if !strings.Contains(address, "://") { // as --addr has it
		address = "http://" + address
	}
	return strings.TrimSuffix(address, "/")
}

// Client returns a client of the server, which repeats what is safe to repeat through a short outage.
func (r Remote) Client() (*client.Client, error) { return r.client(retryFor) }

func (r Remote) client(retryFor time.Duration) (*client.Client, error) {
	c, err := client.New(r.Address(), client.Options{Token: strings.TrimSpace(r.Token), RetryFor: retryFor})
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	return c, nil
}

// Explain turns a client's error into one line, safe for a terminal, that says what to do.
// The result wraps err, and is nil if err is.
func (r Remote) Explain(err error) error {
	if err == nil {
		return nil
	}
	return explained{SafeLine(r.explain(err)), err}
}

type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

func (r Remote) explain(err error) string {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return r.explainRefusal(refused)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Sprintf("no server answers at %s (%v): start one with 'turnlog serve', or set --url or TURNLOG_URL", r.URL, failed.Err)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the certificate of %s is not trusted (%v): on Linux, SSL_CERT_FILE can name its authority", r.URL, untrusted.Err)
	}
	if errors.Is(err, client.ErrMalformed) {
		return fmt.Sprintf("what answers at %s is not a Turnlog server: check --url", r.URL)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		return fmt.Sprintf("the request to %s failed: %v", r.URL, failed.Err)
	}
	return err.Error()
}

func (r Remote) explainRefusal(refused *client.Error) string {
	switch {
	case refused.Code == "":
		return fmt.Sprintf("%s answered %v, which is not Turnlog's reply: check --url, and whether it needs https://", r.URL, refused)
	case refused.Status == http.StatusUnauthorized && r.Token == "":
		return "the server needs a token: set TURNLOG_TOKEN or give --token"
	case refused.Status == http.StatusUnauthorized:
		return "the server refused the token: it is wrong, has expired or has been revoked"
	case refused.Status == http.StatusInternalServerError:
		return fmt.Sprintf("%s (request id %s in the server's log)", refused.Message, refused.RequestID)
	case refused.Code == "not_found":
		return fmt.Sprintf("%s has no such route: check --url, and that the server is as new as this program", r.URL)
	}
	return fmt.Sprintf("%s (%s)", refused.Message, refused.Code)
}
