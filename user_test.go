package turnlog_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds a wait for something that should take a moment.
const patience = 20 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens a server, by default with the demo agent. When the test ends, it is closed and its store verified.
func open(t *testing.T, opts turnlog.Options) *turnlog.Server {
	t.Helper()
	opts.Dir, opts.Log = cmp.Or(opts.Dir, t.TempDir()), cmp.Or(opts.Log, new(zerolog.Nop()))
	if opts.Agents == nil {
		opts.Agents = []turnlog.Agent{{Name: "demo", Agent: demo.Agent{}}}
	}
	server, err := turnlog.Open(opts)
	must(t, err)
	t.Cleanup(func() {
		must(t, server.Close())
		must(t, journal.Verify(opts.Dir, journal.Options{Folds: turnlog.Folds()}))
	})
	return server
}

// serve puts a handler on a loopback socket until the test ends.
func serve(t *testing.T, h http.Handler) (*httptest.Server, user) {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return web, user{t: t, url: web.URL}
}

// user makes requests, and ends its test at any error.
type user struct {
	t          *testing.T
	url, token string
}

// send returns once the reply has begun.
func (u user) send(method, path, body string) reply {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	u.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, u.url+path, strings.NewReader(body))
	must(u.t, err)
	if u.token != "" {
		request.Header.Set("Authorization", "Bearer "+u.token)
	}
	response, err := http.DefaultClient.Do(request)
	must(u.t, err)
	u.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{u.t, response.StatusCode, bufio.NewReader(response.Body)}
}

func (u user) get(path string) reply { u.t.Helper(); return u.send(http.MethodGet, path, "") }

func (u user) create(input string) (session string) {
	u.t.Helper()
	return u.send(http.MethodPost, "/v1/sessions", fmt.Sprintf(`{"blocks":[{"type":"text","text":%q}]}`, input)).field("session_id")
}

// start creates a session, and follows it.
func (u user) start(input string) reply {
	u.t.Helper()
	return u.get("/v1/sessions/" + u.create(input) + "/events?from_journal_seq=0")
}

type reply struct {
	t      *testing.T
	status int
	body   *bufio.Reader
}

// until reads on to a line that has a text.
func (r reply) until(text string) {
	r.t.Helper()
	for seen := ""; !strings.Contains(seen, text); {
		line, err := r.body.ReadString('\n')
		if seen = line; err != nil && !strings.Contains(seen, text) {
			r.t.Fatalf("the reply (%d) ended without %s, at %q: %v", r.status, text, line, err)
		}
	}
}

// rest reads to the end, which has to be a clean one.
func (r reply) rest() string {
	r.t.Helper()
	rest, err := io.ReadAll(r.body)
	must(r.t, err)
	return string(rest)
}

func (r reply) field(name string) string {
	r.t.Helper()
	var fields map[string]any
	body := r.rest()
	if _ = json.Unmarshal([]byte(body), &fields); fields[name] == nil {
		r.t.Fatalf("the reply (%d) has no %s: %s", r.status, name, body)
	}
	return fmt.Sprint(fields[name])
}

func (r reply) wantStatus(want int) {
	r.t.Helper()
	if r.status != want {
		r.t.Errorf("got %d, want %d: %s", r.status, want, r.rest())
	}
}
