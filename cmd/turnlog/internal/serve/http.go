package serve

import (
	"context"
	"fmt"
)

// serve answers requests until ctx ends or the listener fails.
func (s *server) serve(ctx context.Context) error {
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
		about = fmt.Sprintf("The default agent is %q. Open that address in a browser, or start a session:", s.defaultAgent)
		try += ` -d '{"blocks":[{"type":"text","text":"Hello"}]}'`
	}
	return fmt.Sprintf("Turnlog is listening on %s\n%s\n\n  %s\n\n", s.url, about, try)
}
