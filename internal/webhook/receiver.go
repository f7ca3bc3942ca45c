package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// replyTimeout is how long one try may take.
	replyTimeout = 15 * time.Second
	// A receiver that has too much is left alone for as long as it asks, within these.
	shortestHold = time.Second
	longestHold  = time.Hour
	// maxReplyBytes are read of a reply, so that its connection can be used again.
	maxReplyBytes = 64 << 10
)

// receiver is the other end of a hook. It is safe for concurrent use.
type receiver struct {
	config Config
	signer *standardwebhooks.Webhook // nil without a secret
	client *http.Client
}

func newReceiver(c Config, transport http.RoundTripper) (*receiver, error) {
	if transport == nil {
		transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
			DialContext: (&net.Dialer{Timeout: replyTimeout}).DialContext, TLSHandshakeTimeout: replyTimeout,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: replyTimeout}, // or every try would share a dead connection
			MaxIdleConnsPerHost: maxSending, IdleConnTimeout: time.Minute,
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	signer, err := c.signer()
	return &receiver{c, signer, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: replyTimeout}}, err
}

func (r *receiver) close() { r.client.CloseIdleConnections() }

// post tries a message once.
func (r *receiver) post(ctx context.Context, id string, m message) error {
	header := http.Header{"User-Agent": {"Turnlog"}}
	body, err := formats[r.config.format()](m, header)
	if err != nil {
		return err
	}
	for name, value := range r.config.Headers {
		header.Set(name, value)
	}
	now := time.Now()
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if r.signer != nil {
		signature, err := r.signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.config.URL, bytes.NewReader(body))
	if err != nil {
		return unreached(err)
	}
	request.Header = header
	reply, err := r.client.Do(request)
	if err != nil {
		return unreached(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // Only the status counts.
	if reply.StatusCode/100 == 2 {
		return nil
	}
	return replyError{reply.StatusCode, holdOf(reply)}
}

// replyError is a reply that accepts nothing. It keeps none of the receiver's words, which may repeat the address.
type replyError struct {
	status int
	hold   time.Duration // for which nothing more is to be sent
}

func (e replyError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", e.status, http.StatusText(e.status)))
	if e.status/100 == 3 {
		return text + ", and redirects are not followed"
	}
	return text
}

// refusesMessage reports whether the fault is said to be the message's. Any other may pass, or be mended.
func (e replyError) refusesMessage() bool {
	return e.status == http.StatusBadRequest || e.status == http.StatusRequestEntityTooLarge || e.status == http.StatusUnprocessableEntity
}

func holdOf(reply *http.Response) time.Duration {
	asked := reply.Header.Get("Retry-After")
	if reply.StatusCode != http.StatusTooManyRequests && (reply.StatusCode != http.StatusServiceUnavailable || asked == "") {
		return 0
	}
	var hold time.Duration
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		hold = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(asked); err == nil {
		hold = time.Until(until)
	}
	return min(max(hold, shortestHold), longestHold)
}

// unreached says in words of our own why there was no reply. Those of net/http quote the address.
func unreached(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the receiver's host name was not found")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("the receiver did not answer within %s", replyTimeout)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is expired, for another name, or from an unknown authority")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("the receiver cannot be reached: %w", errno)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the receiver speaks plain HTTP, and its url starts with https://")
	}
	return errors.New("the receiver closed the connection, or did not answer in HTTP")
}
