package turnlog_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/relay"
)

const (
	token    = "the-owner's-secret-in-tests"
	newRelay = `{"title":"Todo app","brief":"Plan it."}`
)

var shouter = []turnlog.Agent{{Name: "shout", Agent: agent.Func(shout)}}

func TestOpenServesEverything(t *testing.T) {
	orders := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "shop_orders"}, func() float64 { return 7 })
	_, stranger := serve(t, open(t, turnlog.Options{Agents: shouter, Token: token, Collectors: []prometheus.Collector{orders}}))
	owner, viewer := stranger, stranger
	owner.token = token
	viewer.token = owner.send(http.MethodPost, "/v1/tokens", `{"name":"viewer","scope":"read"}`).field("token")

	owner.start("grüße, 世界").until(`"GRÜßE, 世界"`)
	id := owner.send(http.MethodPost, "/relay/v1/relays", newRelay).field("relay_id")
	viewer.get("/relay/v1/relays").until(id)
	viewer.get("/openapi.json").until("/relay/v1/relays")
	viewer.get("/metrics").until("shop_orders 7")
	viewer.get("/metrics").until("turnlog_live_sessions 1")
	stranger.get("/").until("<html")

	viewer.send(http.MethodPost, "/relay/v1/relays", newRelay).wantStatus(http.StatusForbidden)
	for _, path := range []string{"/v1/sessions", "/relay/v1/relays", "/metrics"} {
		stranger.get(path).wantStatus(http.StatusUnauthorized)
	}
}

func TestAnAuthenticatorGuardsTheRelayToo(t *testing.T) {
	_, u := serve(t, open(t, turnlog.Options{Authenticator: func(r *http.Request) (httpapi.Caller, error) {
		if r.Header.Get("Authorization") != "Bearer ann" {
			return httpapi.Caller{}, errors.New("not Ann")
		}
		return httpapi.Caller{Name: "ann", Scope: httpapi.Write}, nil
	}}))
	u.send(http.MethodPost, "/relay/v1/relays", newRelay).wantStatus(http.StatusUnauthorized)
	u.token = "ann"
	u.send(http.MethodPost, "/relay/v1/relays", newRelay).wantStatus(http.StatusCreated)
}

func TestWithoutAuthenticationOnlyLoopbackIsAnswered(t *testing.T) {
	for name, c := range map[string]struct {
		opts  turnlog.Options
		local net.Addr
		want  int
	}{
		"loopback":      {turnlog.Options{}, &net.TCPAddr{IP: net.IPv6loopback}, http.StatusOK},
		"a Unix socket": {turnlog.Options{}, &net.UnixAddr{Name: "turnlog.sock"}, http.StatusOK},
		"beyond":        {turnlog.Options{}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, http.StatusForbidden},
		"if told to":    {turnlog.Options{InsecurePublicBind: true}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, http.StatusOK},
		"with a token":  {turnlog.Options{Token: token}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, http.StatusUnauthorized},
	} {
		ctx, got := context.WithValue(t.Context(), http.LocalAddrContextKey, c.local), httptest.NewRecorder()
		open(t, c.opts).ServeHTTP(got, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/v1/sessions", nil))
		if got.Code != c.want {
			t.Errorf("%s: got %d, want %d: %s", name, got.Code, c.want, got.Body)
		}
	}
}

func TestOpenNamesAMistakeAndCreatesNothing(t *testing.T) {
	twice := prometheus.NewGauge(prometheus.GaugeOpts{Name: "twice"})
	for want, mistake := range map[string]func(*turnlog.Options){
		"Options.Dir":         func(o *turnlog.Options) { o.Dir = "" },
		"must give an agent":  func(o *turnlog.Options) { o.Agents = nil },
		"needs a Name":        func(o *turnlog.Options) { o.Agents = []turnlog.Agent{{Agent: demo.Agent{}}} },
		"and an Agent":        func(o *turnlog.Options) { o.Agents = []turnlog.Agent{{Name: "none"}} },
		`the name "shout"`:    func(o *turnlog.Options) { o.Agents = append(shouter[:1:1], shouter...) },
		"1s or more":          func(o *turnlog.Options) { o.Retention = 30 },
		"which write":         func(o *turnlog.Options) { o.ReadOnly, o.AutoRestore = true, true },
		"cannot be negative":  func(o *turnlog.Options) { o.GateTimeout = -time.Second },
		"Options.Relay":       func(o *turnlog.Options) { o.Relay = relay.Options{TokenRate: -1} },
		"https://app.example": func(o *turnlog.Options) { o.AllowedOrigins = []string{"app.example"} },
		"collector":           func(o *turnlog.Options) { o.Collectors = []prometheus.Collector{twice, twice} },
	} {
		dir := filepath.Join(t.TempDir(), "data")
		opts := turnlog.Options{Dir: dir, Agents: shouter}
		mistake(&opts)
		if _, err := turnlog.Open(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("the mistake %q left a folder", want)
		}
	}
}

// closable counts how often it was closed.
type closable struct {
	demo.Agent
	closed int
}

func (c *closable) Close() error { c.closed++; return nil }

func TestAFailedOpenCanBeTriedAgain(t *testing.T) {
	given, built, web := &closable{}, &closable{}, &http.Server{}
	opts := turnlog.Options{Dir: t.TempDir(), Agents: []turnlog.Agent{{Name: "same", Agent: given}}, HTTPServer: web}
	opts.OpenAgents = func(turnlog.Host) ([]turnlog.Agent, error) { return []turnlog.Agent{{Name: "same", Agent: built}}, nil }
	if _, err := turnlog.Open(opts); err == nil || given.closed != 0 || built.closed != 1 {
		t.Fatalf("got %v; the given agent was closed %d times, and the built one %d", err, given.closed, built.closed)
	}

	opts.OpenAgents = nil
	server := open(t, opts)
	if _, err := turnlog.Open(opts); !errors.Is(err, journal.ErrLocked) {
		t.Errorf("a second server on the store: %v", err)
	}
	if must(t, errors.Join(server.Close(), server.Close())); given.closed != 1 {
		t.Errorf("the agent was closed %d times", given.closed)
	}
}

func TestReadOnlyNeedsNoAgent(t *testing.T) {
	dir := t.TempDir()
	server := open(t, turnlog.Options{Dir: dir})
	_, u := serve(t, server)
	session := u.create("hello")
	must(t, server.Close())

	_, u = serve(t, open(t, turnlog.Options{Dir: dir, ReadOnly: true, Agents: []turnlog.Agent{}}))
	u.get("/v1/sessions").until(session)
	u.send(http.MethodPost, "/v1/sessions", "{}").wantStatus(http.StatusForbidden)
}

// The model is a mock that calls one of the relay's tools if it is offered it, and passes on the result.
func TestAnEmbeddersChatAgentTakesASeat(t *testing.T) {
	results := make(chan string, 16)
	_, model := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []struct {
				Role    string
				Content json.RawMessage
			}
			Tools json.RawMessage
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return // The server is closing.
		}
		delta, reason := `{"content":"Done."}`, "stop"
		if last := request.Messages[len(request.Messages)-1]; last.Role == "tool" {
			select {
			case results <- string(last.Content):
			default:
			}
		} else if strings.Contains(string(request.Tools), "relay__get_state") {
			delta, reason = `{"tool_calls":[{"index":0,"id":"1","type":"function","function":{"name":"relay__get_state","arguments":"{}"}}]}`, "tool_calls"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write([]byte(`data: {"choices":[{"index":0,"delta":` + delta + `,"finish_reason":"` + reason + "\"}]}\n\ndata: [DONE]\n\n"))
	}))
	_, u := serve(t, open(t, turnlog.Options{OpenAgents: func(host turnlog.Host) ([]turnlog.Agent, error) {
		planner, err := chat.New(chat.Options{URL: model.url, Model: "mock", Lender: host.Lender, Log: host.Log})
		return []turnlog.Agent{{Name: "planner", Kind: "chat", Agent: planner}}, err
	}}))

	u.send(http.MethodPost, "/relay/v1/relays", `{"title":"T","brief":"B","seats":{"a":"demo"}}`).until("can fill a seat are: planner.")
	id := u.send(http.MethodPost, "/relay/v1/relays", `{"title":"T","brief":"B","seats":{"a":"planner","b":"planner"}}`).field("relay_id")
	select {
	case result := <-results:
		if !strings.Contains(result, id) {
			t.Errorf("the seat's tool gave %.500s", result)
		}
	case <-time.After(patience):
		t.Fatal("the seat called no tool of the relay")
	}
}

func TestTheManualShowsTheExample(t *testing.T) {
	example, err := os.ReadFile("example_test.go")
	must(t, err)
	manual, err := os.ReadFile("docs/embedding.md")
	must(t, err)
	program := strings.NewReplacer("package turnlog_test", "package main", "func Example()", "func main()").Replace(string(example))
	if program = regexp.MustCompile(`(?m)^//.*\n`).ReplaceAllString(program, ""); !strings.Contains(string(manual), program) {
		t.Errorf("docs/embedding.md lacks this program:\n%s", program)
	}
}
