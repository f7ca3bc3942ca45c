package httpapi

import (
	"cmp"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// ListenOptions configure [Listen]. The zero value is safe.
type ListenOptions struct {
	// InsecurePublicBind lets a handler with no authentication listen beyond loopback.
	InsecurePublicBind bool
}

// Listen opens a TCP listener for h. It refuses an address beyond loopback,
// with a [PublicBindWithoutAuthError], unless h authenticates.
func Listen(addr string, h *Handler, opts ListenOptions) (net.Listener, error) {
	resolved, err := safeAddr(addr, h, opts)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

// safeAddr resolves a name once, so that the address that is checked is the one that is bound.
func safeAddr(addr string, h *Handler, opts ListenOptions) (*net.TCPAddr, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, InvalidAddrError{addr, err}
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, InvalidAddrError{addr, err}
	}
	if !resolved.IP.IsLoopback() && !h.opts.authenticates() && !opts.InsecurePublicBind {
		return nil, PublicBindWithoutAuthError{addr}
	}
	return resolved, nil
}

// ServerOptions are the limits of [NewServer]. The zero value gives the defaults.
type ServerOptions struct {
	MaxConnections int           // further ones are closed at once; 25,000
	HeaderTimeout  time.Duration // for a TLS handshake, and for a request's headers; 10 s
	RequestTimeout time.Duration // for a request to arrive whole, if it is not an import; 60 s
	Log            zerolog.Logger
}

// NewServer returns a server for h that slow, endless or numerous clients cannot exhaust.
// It has no WriteTimeout, which would end streams: the handler sets a deadline for each write.
func NewServer(h http.Handler, opts ServerOptions) *http.Server {
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: cmp.Or(opts.HeaderTimeout, 10*time.Second),
		ReadTimeout:       cmp.Or(opts.RequestTimeout, time.Minute),
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 250, WriteByteTimeout: stallTimeout},
		ConnState:         limitConnections(cmp.Or(opts.MaxConnections, 25_000), opts.Log),
		ErrorLog:          log.New(opts.Log.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0),
	}
}

func limitConnections(limit int, log zerolog.Logger) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > int64(limit) {
				log.Warn().Int("limit", limit).Msg("too many connections; closing new ones")
				_ = conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		}
	}
}
