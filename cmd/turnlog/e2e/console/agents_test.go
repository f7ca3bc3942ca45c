//go:build e2e

package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/journal/event"
)

type object = map[string]any

const retrySource = `package shop

import "time"

const attempts = 3

// retry calls f until it works.
func retry(base time.Duration, f func() error) (err error) {
	for attempt := range attempts {
		if err = f(); err == nil {
			return nil
		}
		time.Sleep(base)
	}
	return err
}
`

const agentsConfig = `
[agents.coder]
kind = "acp"
command = [%q, %q]
dir = %[3]q
dirs = [%[3]q]
workspace = "worktree"
mode = "ask"
modes = ["ask", "plan"]
models = ["small", "large"]
rules = [{ command = "git push *", policy = "ask" }, { command = "sudo *", policy = "deny" }]

[agents.demo]
kind = "demo"
for_owners = true
owner_approves = false

[agents.guide]
kind = "ai-sdk"
url = "%[4]s/ai-sdk"

[agents.graph]
kind = "ag-ui"
url = "%[4]s/ag-ui"
`

// remoteStreams are the answers of the remote agents, by path. The file is too large for one step.
var remoteStreams = map[string][]string{
	"/ai-sdk": {
		`{"type":"start"}`,
		`{"type":"data-weather","id":"w","data":{"status":"loading"}}`,
		`{"type":"text-start","id":"t"}`, `{"type":"text-delta","id":"t","delta":"April is best."}`, `{"type":"text-end","id":"t"}`,
		`{"type":"source-url","sourceId":"1","url":"https://example.com/kyoto","title":"Kyoto in <b>spring</b>"}`,
		`{"type":"source-url","sourceId":"2","url":"javascript:alert(1)"}`,
		`{"type":"source-document","sourceId":"3","mediaType":"application/pdf","title":"Timetable"}`,
		`{"type":"file","mediaType":"image/gif","url":"data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="}`,
		`{"type":"file","mediaType":"text/csv","url":"data:text/csv;base64,` + strings.Repeat("YSxi", 300_000) + `"}`,
		`{"type":"data-weather","id":"w","data":{"celsius":18}}`,
		`{"type":"finish"}`, `[DONE]`,
	},
	"/ag-ui": {
		`{"type":"RUN_STARTED","threadId":"t","runId":"r"}`,
		`{"type":"STATE_SNAPSHOT","snapshot":{"stage":1}}`, `{"type":"CUSTOM","name":"progress","value":"half"}`, `{"type":"STATE_SNAPSHOT","snapshot":{"stage":2}}`,
		`{"type":"RUN_FINISHED","threadId":"t","runId":"r"}`,
	},
}

// fleet is a server with one agent of each kind that the page treats in its own way. The default is testdata/coder.mjs.
type fleet struct {
	*harness.Server
	t          *testing.T
	repository string
}

func startFleet(t *testing.T, opts harness.Options) *fleet {
	t.Helper()
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Closing with a request unread would reset the connection.
		w.Header().Set("Content-Type", "text/event-stream")
		for _, data := range remoteStreams[r.URL.Path] {
			_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		}
	}))
	t.Cleanup(remote.Close)

	repository, config := newRepository(t), filepath.Join(t.TempDir(), "turnlog.toml")
	script := harness.Path(t, "cmd/turnlog/e2e/console/testdata/coder.mjs")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, agentsConfig, harness.Program(t, "node"), script, repository, remote.URL), 0o600))
	opts.Args = append(opts.Args, "--config", config)
	return &fleet{harness.Start(t, opts), t, repository}
}

func newRepository(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(folder, "retry.go"), []byte(retrySource), 0o600))
	for _, args := range []string{"init -b main", "add .", "-c user.name=test -c user.email=test@example.com commit -m start"} {
		git := exec.CommandContext(t.Context(), harness.Program(t, "git"), strings.Fields(args)...)
		git.Dir, git.Env = folder, []string{"HOME=" + folder}
		harness.Must(t, git.Run())
	}
	return folder
}

// start creates a session with a first message, and further fields of the request.
func (f *fleet) start(agent, text string, fields object) string {
	f.t.Helper()
	body := object{"agent": agent, "blocks": []event.Block{event.Text(text)}}
	for name, value := range fields {
		body[name] = value
	}
	var created struct {
		SessionID string `json:"session_id"`
	}
	harness.Must(f.t, f.Call("POST", "/v1/sessions", body, &created))
	return created.SessionID
}

func (f *fleet) open(session string) *browser.Tab {
	f.t.Helper()
	return browser.Open(f.t, browser.SessionAddress(f.URL, session))
}

// choose picks an option of a select, as the pointer or the keys would.
func choose(tab *browser.Tab, selector, value string) {
	tab.T.Helper()
	tab.Until(`((select) => {
		select.value = %s;
		return select.selectedIndex >= 0 && ["input", "change"].every((type) => select.dispatchEvent(new Event(type, { bubbles: true })));
	})($(%s)[0])`, value, selector)
}

func visit(tab *browser.Tab, hash string) {
	tab.T.Helper()
	tab.Until(`location.hash = %s`, hash)
}
