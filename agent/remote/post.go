package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/agent/internal/endpoint"
	"github.com/turnlog/turnlog/agent/internal/eventstream"
	"github.com/turnlog/turnlog/agent/internal/jsonbody"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/internal/turns"
)

// The pause between attempts to connect doubles from the first to the last.
const firstPause, lastPause = 100 * time.Millisecond, time.Second

// Some remotes send the conversation back in their snapshots, so the limits of a stream and of an event grow by so many requests.
const streamEchoes, eventEchoes = 32, 2

// exchange is one request and its stream.
type exchange struct {
	run
	reader dialect.Reader
	header http.Header
	body   *jsonbody.Body

	connected atomic.Bool  // from then on, the request may have reached the remote
	deliver   func() error // stores that, once; no byte of the body leaves before it has
	stall     *time.Timer  // runs from then on
}

// post sends the conversation with the answers, at most once, and reads the reply into the turn.
// It returns what the remote then waits for.
func (r run) post(parent context.Context, answers []*piece.Gate) (questions []turns.Question, err error) {
	x := &exchange{run: r}
	if x.header, err = r.identify(); err != nil {
		return nil, err
	}
	if x.body, x.reader, err = r.encode(answers); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	defer time.AfterFunc(r.opts.StreamTimeout, func() { cancel(errEndless(r.opts.StreamTimeout)) }).Stop()
	x.stall = time.AfterFunc(math.MaxInt64, func() { cancel(errStalled(r.opts.StallTimeout)) })
	defer x.stall.Stop()
	x.deliver = sync.OnceValue(func() error {
		x.connected.Store(true)
		err := r.markSent(answers)
		if x.stall.Reset(r.opts.StallTimeout); err != nil {
			cancel(err)
		}
		return err
	})

	resp, err := x.send(ctx)
	if err == nil {
		defer resp.Body.Close()
		questions, err = x.receive(resp)
	}
	if loadErr := x.body.Free(); err != nil {
		return nil, cmp.Or(parent.Err(), context.Cause(ctx), loadErr, r.explain(err))
	}
	return questions, nil
}

// identify returns the request's headers, with those that say whose session this is.
func (r run) identify() (http.Header, error) {
	session, err := r.turn.Session()
	header := r.header.Clone()
	header.Set("Turnlog-Session", r.turn.SessionID().String())
	if header.Del("Turnlog-Owner"); session.Owner != "" {
		header.Set("Turnlog-Owner", url.PathEscape(session.Owner))
	}
	return header, err
}

// send tries again only while no connection has been made.
func (x *exchange) send(ctx context.Context) (*http.Response, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { _ = x.deliver() }, // The body's reader gives the same error.
	})
	giveUp := time.Now().Add(x.opts.ConnectTimeout)
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		// With a body and no GetBody, net/http cannot repeat a request either.
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, x.url.String(), guardedBody{x.body.Open(), x.deliver})
		if err != nil {
			return nil, endpoint.WithoutURL(err)
		}
		req.Header, req.Host, req.ContentLength = x.header, x.header.Get("Host"), int64(x.body.Size)
		resp, err := x.client.Do(req)
		if err == nil {
			return resp, nil
		}
		err = endpoint.WithoutURL(err)
		switch _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); {
		case x.connected.Load():
			return nil, noReply.because(err)
		case isUntrusted:
			return nil, untrusted.because(err)
		case time.Until(giveUp) < pause:
			return nil, unreachable.because(err)
		}
		if err := sleep.For(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// guardedBody gives nothing unless its guard returns nil.
type guardedBody struct {
	io.Reader
	guard func() error
}

func (b guardedBody) Read(p []byte) (int, error) {
	if err := b.guard(); err != nil {
		return 0, err
	}
	return b.Reader.Read(p)
}

func (x *exchange) receive(resp *http.Response) ([]turns.Question, error) {
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, refusal(resp.StatusCode).because(nil)
	}
	err := x.read(resp.Body)
	questions, closeErr := x.reader.Close()
	switch end, _ := errors.AsType[*eventstream.End](err); {
	case end == nil:
		return questions, cmp.Or(err, closeErr)
	case !end.HadEvents && !eventstream.IsDeclared(resp):
		return nil, notAStream.because(end.Cause)
	case end.Cause != nil: // What looks whole may be only the first of the answers that a route merges.
		return nil, errors.Join(cmp.Or(closeErr, dialect.ErrCut), end.Cause)
	}
	return questions, closeErr
}

func (x *exchange) read(stream io.Reader) error {
	limits := eventstream.Limits{Stream: eventstream.MaxBytes + streamEchoes*x.body.Size, Event: eventstream.MaxEventBytes + eventEchoes*x.body.Size}
	isFreed := false
	for data, err := range eventstream.Read(stream, limits) {
		if err != nil {
			return err
		}
		if !isFreed && x.body.WasRead() { // A remote may also begin its answer before it has read the request.
			_, isFreed = x.body.Free(), true
		}
		if ended, err := x.reader.Add(data); ended || err != nil {
			return err
		}
		x.stall.Reset(x.opts.StallTimeout)
	}
	return nil
}
