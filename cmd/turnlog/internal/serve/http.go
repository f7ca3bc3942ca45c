package serve

import (
	"context"
	"fmt"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/console"
	"github.com/turnlog/turnlog/relay"
)

// openHTTP gives the HTTP server its place in the shutdown. It gets its handler in serve.
func (s *server) openHTTP() error {
	s.http = httpapi.NewServer(nil, httpapi.ServerOptions{Log: s.log})
	s.http.TLSConfig = s.tls
	s.onClose(func() error {
		s.hub.Close()
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			s.log.Info().Msg("closing the connections that are still open")
			return s.http.Close()
		}
		return nil
	})
	return nil
}

func (s *server) accessOptions() httpapi.Options {
	return httpapi.Options{Token: s.Token, AllowedHosts: s.AllowHost, AllowedOrigins: s.AllowOrigin, MaxBodyBytes: s.MaxBodyBytes}
}

func (s *server) handler() (*httpapi.Handler, error) {
	opts := s.accessOptions()
	opts.Journal, opts.Hub, opts.Log = s.journal, s.hub, s.log
	opts.Console = console.Handler()
	opts.Relay, opts.RelayOpenAPI = s.relay, relay.OpenAPI()
	opts.Metrics, opts.Observe = s.metricsHandler(), s.metrics.served
	if s.ReadOnly {
		return httpapi.NewReadOnly(s.reader, opts)
	}
	return httpapi.New(s.registry, s.reader, opts)
}

// serve answers requests until ctx ends or the listener fails.
func (s *server) serve(ctx context.Context) (err error) {
	if s.http.Handler, err = s.handler(); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() {
		if s.tls != nil {
			failed <- s.http.ServeTLS(s.listener, "", "")
		} else {
			failed <- s.http.Serve(s.listener)
		}
	}()
	s.log.Info().Stringer("addr", s.listener.Addr()).Str("data", s.Data).Bool("auth", s.Token != "").Msg("serving")
	fmt.Print(s.greeting())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		s.log.Info().Msg("shutting down")
		return nil
	}
}

// greeting gives the address and a command to try. It names the token's variable, never the token.
func (s *server) greeting() string {
	try := "curl '" + s.url + "/v1/sessions'"
	if s.Token != "" {
		try += ` -H "Authorization: Bearer $TURNLOG_TOKEN"`
	}
	about := "The store is read-only. Open that address in a browser, or list its sessions:"
	if !s.ReadOnly {
		about = fmt.Sprintf("The default agent is %q. Open that address in a browser, or start a session:", s.agents[0].Name)
		try += ` -d '{"blocks":[{"type":"text","text":"Hello"}]}'`
	}
	return fmt.Sprintf("Turnlog is listening on %s\n%s\n\n  %s\n\n", s.url, about, try)
}
