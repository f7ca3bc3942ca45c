//go:build e2e && linux

package stock

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// A remote has had the approval and run its tool, and the server is killed before it hears of that.
func TestAKillAfterAnApprovalRunsNoToolTwice(t *testing.T) {
	s := newStage(t)
	for _, client := range clients {
		for _, agent := range agents {
			if agent.protocol == "" {
				continue
			}
			t.Run(client.name+"/"+agent.name, func(t *testing.T) {
				t.Parallel()
				var lost atomic.Bool
				through := losingSecondReply(t, agent.url(t, s), &lost)
				agent.url = func(*testing.T, *stage) string { return through }
				c := s.hosted(t, client, agent, false)
				b := c.open()
				b.call("decide", c.asks(b, "rent"), true)
				harness.Eventually(t, "the reply to the approval", lost.Load)
				harness.Must(t, c.server.Restart())
				c.goesOnAfterCall("outcome is unknown")
				c.equal("the tools that ran", c.desk.ran(c.tag), []string{c.did("pay", "rent")})
				c.equal("the number of requests", len(c.remote.requests()), 3)
			})
		}
	}
}

// goesOnAfterCall checks that a new client finds the turn's one call closed with such a result, and can write on.
func (c *cell) goesOnAfterCall(result string) {
	c.t.Helper()
	b := c.join()
	v := b.rests()
	c.equal("the approvals that wait", len(v.Approvals), 0)
	c.equal("the number of calls", len(v.turn("call")), 1)
	c.contains("the call's result", v.turn("call")[0].Result, result)
	c.historyIs(c.goesOn(b))
}

// losingSecondReply returns an address that leads to the given one. Of the second
// request's reply it passes nothing on, and it sets lost once that has ended.
func losingSecondReply(t *testing.T, address string, lost *atomic.Bool) string {
	target, err := url.Parse(address)
	harness.Must(t, err)
	var replies atomic.Int32
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			body, _ := io.ReadAll(r.Out.Body) // as a wire does
			r.Out.URL, r.Out.Body = target, io.NopCloser(bytes.NewReader(body))
		},
		ModifyResponse: func(resp *http.Response) error {
			if replies.Add(1) != 2 {
				return nil
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			lost.Store(true)
			<-resp.Request.Context().Done()
			return resp.Request.Context().Err()
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
