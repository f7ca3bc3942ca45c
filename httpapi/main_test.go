package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/internal/search"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ownerToken = "the-owners-secret"
	patience   = time.Minute
)

var folds = map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold, event.RelayStream: relay.Fold}

// setup is how a test's server differs from the default.
type setup struct {
	Options
	dir      string // of an earlier server, to restart it
	readOnly bool
	tls      bool
	store    journal.Options
	streams  sse.Options
	limits   ServerOptions
	fault    func() error // if it gives an error, every call to the rig and the reader does
	prepare  func(*server, *Options)
	build    func(Backend, Options) (*Handler, error) // in place of NewHandler
	sessions registry.Options
}

// server is the real handler on a real store, behind a loopback socket.
type server struct {
	*httptest.Server
	t        *testing.T
	dir      string
	token    string // sent with each request, if set
	owner    string // sent as Turnlog-Owner, if set
	handler  *Handler
	journal  *journal.Journal
	registry *registry.Registry
	log      *lockedBuffer
	stop     func()
}

func start(t *testing.T, with setup) *server {
	t.Helper()
	s := &server{t: t, dir: with.dir, token: with.Token, log: &lockedBuffer{}}
	if s.dir == "" {
		s.dir = t.TempDir()
	}
	var err error
	with.store.Folds, with.store.ReadOnly = folds, with.readOnly
	s.journal, err = journal.Open(s.dir, with.store)
	must(t, err)

	opts := with.Options
	opts.Journal, opts.Hub, opts.Log = s.journal, sse.NewHub(s.journal, with.streams), zerolog.New(s.log)
	opts.Metrics = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") })
	opts.Search = search.Open(s.journal, search.Options{Dir: s.dir, ReadOnly: with.readOnly})
	index := opts.Search
	if with.prepare != nil {
		with.prepare(s, &opts)
	}
	if !with.readOnly {
		agents := []registry.Agent{
			{Name: "demo", Kind: "demo", Agent: demo.Agent{}, Owners: &registry.OwnerPolicy{}},
			{Name: "patient", Kind: "test", Agent: agent.Func(waitForInterrupt)},
		}
		if with.sessions.Agents == nil {
			with.sessions.Agents = agents
		}
		s.registry, err = registry.Open(s.journal, opts.Hub, with.sessions)
		must(t, err)
	}
	switch b := (Backend{Registry: s.registry, Reader: reader.New(s.journal)}); {
	case with.build != nil:
		s.handler, err = with.build(b, opts)
	case with.fault != nil:
		s.handler, err = New(faultyRig{b.Registry, with.fault}, faultyReader{b.Reader, with.fault}, opts)
	default:
		s.handler, err = NewHandler(b, opts)
	}
	must(t, err)
	s.listen(with)

	s.stop = sync.OnceFunc(func() {
		if s.registry != nil {
			_ = s.registry.Close(context.Background())
		}
		opts.Hub.Close()
		s.CloseClientConnections()
		s.Close()
		index.Close()
		_ = s.journal.Close() // It reports a commit that the test failed on purpose.
		must(t, journal.Verify(s.dir, journal.Options{Folds: folds}))
	})
	t.Cleanup(s.stop)
	return s
}

func (s *server) listen(with setup) {
	s.Server = httptest.NewUnstartedServer(nil)
	s.Config = NewServer(s.handler, with.limits)
	if s.EnableHTTP2 = with.tls; with.tls {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.Client().Timeout = patience
}

// restart stops s, and starts another server on its store.
func (s *server) restart(with setup) *server {
	s.stop()
	with.dir = s.dir
	return start(s.t, with)
}

// as returns the same server with another token.
func (s *server) as(token string) *server {
	other := *s
	other.token = token
	return &other
}

func waitForInterrupt(ctx context.Context, _ agent.Turn) error {
	<-ctx.Done()
	return ctx.Err()
}

// open sends a request such as "GET /healthz", with headers in pairs.
func (s *server) open(request string, body io.Reader, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, s.URL+path, body)
	must(s.t, err)
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	if s.owner != "" {
		req.Header.Set("Turnlog-Owner", s.owner)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	resp, err := s.Client().Do(req)
	must(s.t, err)
	return resp
}

// do is open for a whole reply, which it holds against the OpenAPI document.
func (s *server) do(request, body string, headers ...string) reply {
	s.t.Helper()
	resp := s.open(request, strings.NewReader(body), headers...)
	defer resp.Body.Close()
	r := reply{t: s.t, request: request, status: resp.StatusCode, header: resp.Header}
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		content, err := io.ReadAll(resp.Body)
		must(s.t, err)
		r.body = string(content)
	}
	checkAgainstOpenAPI(s.t, resp.Request, r)
	return r
}

type reply struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.200s: got %d %.500s, want %d", r.request, r.status, r.body, status)
	}
	return r
}

type envelope struct {
	Code, Message string
	Retryable     bool
}

// fails checks the envelope, and returns what is in it.
func (r reply) fails(status int, code string) envelope {
	r.t.Helper()
	f := bodyOf[struct{ Error envelope }](r.is(status)).Error
	if f.Code != code || f.Message == "" || r.header.Get("Content-Type") != "application/json" || r.header.Get("X-Request-Id") == "" {
		r.t.Fatalf("%.200s: got %s with %v, want the code %s", r.request, r.body, r.header, code)
	}
	return f
}

func (r reply) field(name string) string {
	r.t.Helper()
	text, _ := bodyOf[map[string]any](r)[name].(string)
	return text
}

func bodyOf[T any](r reply) (v T) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.body), &v))
	return v
}

// session is the path of a session's routes.
type session string

func (s session) id() string { return strings.TrimPrefix(string(s), "/v1/sessions/") }

func (s session) get(rest string) string  { return "GET " + string(s) + rest }
func (s session) post(rest string) string { return "POST " + string(s) + rest }

func unknownSession() session { return session("/v1/sessions/" + uuid.NewString()) }

func say(text string) string {
	body, _ := json.Marshal(inputRequest{[]event.Block{event.Text(text)}})
	return string(body)
}

func (s *server) create(body string) session {
	s.t.Helper()
	return session("/v1/sessions/" + s.do("POST /v1/sessions", body).is(201).field("session_id"))
}

// busy creates a session whose turn runs until it is interrupted.
func (s *server) busy() session {
	s.t.Helper()
	return s.create(`{"agent":"patient","blocks":[{"type":"text","text":"wait"}]}`)
}

func (s *server) await(of session, state reader.Phase) (status reader.Status) {
	s.t.Helper()
	eventually(s.t, "the session is "+string(state), func() bool {
		status = bodyOf[reader.Status](s.do(of.get("/status"), "").is(200))
		return status.State == state
	})
	return status
}

// gated returns a session that waits at a gate, and the request that answers it.
func (s *server) gated(input string) (of session, answer string) {
	s.t.Helper()
	of = s.create(say(input))
	return of, of.post("/gates/" + s.await(of, reader.WaitingOnGate).WaitingGateID.String())
}

func (s *server) newToken(name string, scope Scope, only session) string {
	s.t.Helper()
	request := map[string]any{"name": name, "scope": scope}
	if only != "" {
		request["session_id"] = only.id()
	}
	body, _ := json.Marshal(request)
	return s.do("POST /v1/tokens", string(body)).is(201).field("token")
}

// logOf returns the lines that carry a reply's request id.
func (s *server) logOf(r reply) (lines string) {
	for line := range strings.Lines(s.log.String()) {
		if strings.Contains(line, `"request_id":"`+r.header.Get("X-Request-Id")+`"`) {
			lines += line
		}
	}
	return lines
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%.2000q lacks %q", text, want)
	}
}

func lacks(t testing.TB, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Fatalf("%.2000q holds %q", text, unwanted)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
