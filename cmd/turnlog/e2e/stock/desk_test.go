//go:build e2e && linux

package stock

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// desk is what stands behind every agent, so that a test sees what was really done:
//
//	/v1          the scripted model, whose answer pauses at a [hold]
//	/lenient/v1  the same, for opencode
//	/tools/NAME  the work of a remote agent's tool
//	/mcp/NAME    the same tool, for the agents that Turnlog runs
type desk struct {
	URL   string
	model scripted.Model

	mu    sync.Mutex
	runs  []string // the results of tools, as "pay did NOTE"
	asked []scripted.Request
	holds map[string]*hold // by word
}

// hold is a place at which the model's answer waits. Its word is not sent.
type hold struct {
	word     string
	released chan struct{}
	left     atomic.Bool // an agent gave up its request while it waited
}

var holdWord = regexp.MustCompile(`HOLD-\w+`)

func startDesk(t *testing.T) *desk {
	d := &desk{holds: map[string]*hold{}}
	d.model = scripted.Start(t, func(req scripted.Request) *scripted.Reply {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.asked = append(d.asked, req)
		return nil
	})
	t.Cleanup(func() {
		for _, req := range d.model.Requests(t) {
			if req.Refused != "" {
				t.Errorf("the model refused a request: %s: %.80q", req.Refused, req.Messages)
			}
		}
	})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/", d.answer)
	mux.Handle("POST /lenient/v1/", http.StripPrefix("/lenient", http.HandlerFunc(d.answerLeniently)))
	mux.HandleFunc("POST /tools/{name}", func(w http.ResponseWriter, r *http.Request) {
		note, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, d.work(r.PathValue("name"), string(note)))
	})
	for _, name := range []string{"lookup", "pay"} {
		mux.Handle("/mcp/"+name, d.mcpTool(name))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	d.URL = server.URL
	return d
}

func (d *desk) mcpTool(name string) http.Handler {
	type input struct {
		Note string `json:"note"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: name}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: d.work(name, in.Note)}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func (d *desk) work(tool, note string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	result := tool + " did " + note
	d.runs = append(d.runs, result)
	return result
}

// ran returns the results of the tools whose note had tag in it, sorted.
func (d *desk) ran(tag string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	runs := slices.DeleteFunc(slices.Clone(d.runs), func(run string) bool { return !strings.Contains(run, tag) })
	slices.Sort(runs)
	return runs
}

// requests returns what the model was asked in the conversations that mention tag.
// Those that offer no tool are left out: opencode makes its titles that way.
func (d *desk) requests(tag string) (requests []scripted.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, req := range d.asked {
		for _, m := range req.Messages {
			if len(req.Tools) > 0 && strings.Contains(m.Text, tag) {
				requests = append(requests, req)
				break
			}
		}
	}
	return requests
}

// hold returns the hold with this word, and makes it if it is new.
func (d *desk) hold(word string) *hold {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.holds[word] == nil {
		d.holds[word] = &hold{word: word, released: make(chan struct{})}
	}
	return d.holds[word]
}

// answerLeniently lets an empty answer in the history pass, which the model refuses as strict servers do.
// When opencode is killed in mid-answer, it may keep one in its own record, where Turnlog cannot reach.
func (d *desk) answerLeniently(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `{"role":"assistant","content":""},`, "")))
	d.answer(w, r)
}

// answer passes the model's stream on, line by line.
func (d *desk) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, d.model.URL+r.URL.Path, strings.NewReader(string(body)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer resp.Body.Close()
	w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	w.WriteHeader(resp.StatusCode)
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		word := holdWord.FindString(lines.Text())
		if word == "" {
			_, _ = io.WriteString(w, lines.Text()+"\n")
			_ = http.NewResponseController(w).Flush()
			continue
		}
		select {
		case <-d.hold(word).released:
		case <-r.Context().Done():
			d.hold(word).left.Store(true)
			return
		}
	}
}
