//go:build e2e && linux

package stock

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	adminToken = "the-token-of-the-application's-backend"
	jwtSecret  = "a secret of thirty-two bytes or more"
	appOrigin  = "http://app.example" // only ever a header
)

// cell is one chat of one kind of client with one agent.
type cell struct {
	*stage
	t       *testing.T
	client  client
	agent   agent
	tag     string // is in its messages
	chat    string // the chat's id
	earlier int    // the items that other scenarios have left in the chat

	server  *harness.Server // nil if the client talks straight to a remote agent
	remote  *wire           // from the server to a remote agent
	url     string          // what the client posts to
	headers map[string]string
	hasTool bool // the client runs the tool locate
}

func (s *stage) newCell(t *testing.T, c client, a agent) *cell {
	tag := s.name()
	return &cell{stage: s, t: t, client: c, agent: a, tag: tag, chat: "é/" + tag, headers: map[string]string{}}
}

// directly makes a cell without Turnlog.
func (s *stage) directly(t *testing.T, client client, a agent) *cell {
	c := s.newCell(t, client, a)
	c.url = a.url(t, s)
	return c
}

// hosted makes a cell with a server of its own. With owners, that takes tokens and JWTs.
func (s *stage) hosted(t *testing.T, client client, a agent, owners bool) *cell {
	c := s.newCell(t, client, a)
	var keys string
	var env []string
	if a.protocol == "" {
		keys, env = a.setup(t, s)
	} else {
		var through string
		c.remote, through = c.wireTo("the remote agent", a.url(t, s))
		keys = fmt.Sprintf("kind = %q\nurl = %q\n", a.protocol, through)
	}
	config := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(config, []byte("[agents.desk]\nfor_owners = true\n"+keys), 0o600))
	options := harness.Options{Args: []string{"--config", config}, Dir: t.TempDir()}
	if owners {
		options.Token, options.Args = adminToken, append(options.Args, "--allow-origin", appOrigin)
		env = append(env, "TURNLOG_TOKEN="+adminToken, "TURNLOG_JWT_SECRET="+jwtSecret)
	}
	options.Wrap = slices.Concat([]string{"env", "-i"}, env)
	c.server = harness.Start(t, options)
	c.url = c.server.URL + client.route + "desk"
	return c
}

// wireTo returns a new wire, and the address that leads through it to the given one.
func (c *cell) wireTo(name, address string) (*wire, string) {
	target, err := url.Parse(address)
	harness.Must(c.t, err)
	w := startWire(c.t, name, address)
	return w, w.URL + target.Path
}

// open makes the client with which a scenario starts.
func (c *cell) open() *tab {
	c.t.Helper()
	if c.earlier == 0 {
		return c.blank()
	}
	b := c.join()
	b.settles()
	return b
}

// blank makes a client that knows nothing of the chat but its id.
func (c *cell) blank() *tab {
	c.t.Helper()
	name := c.name()
	b := &tab{t: c.t, earlier: c.earlier, url: address(c.t, c.clients) + "/" + name}
	var through string
	b.wire, through = c.wireTo("the client "+name, c.url)
	b.call("open", map[string]any{"client": c.client.name, "url": through, "chat": c.chat, "headers": c.headers, "hasTool": c.hasTool})
	return b
}

// join opens the chat as a page does when it loads: it reads the history, and follows what runs.
func (c *cell) join() *tab {
	c.t.Helper()
	b := c.blank()
	b.call("load")
	b.follow()
	return b
}

// stop does what an app's stop button must, and returns the status.
func (c *cell) stop() int {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url+"/"+url.PathEscape(c.chat)+"/stop", nil)
	harness.Must(c.t, err)
	for name, value := range c.headers {
		req.Header.Set(name, value)
	}
	resp, err := c.server.Client.Do(req)
	harness.Must(c.t, err)
	harness.Must(c.t, resp.Body.Close())
	return resp.StatusCode
}

// session returns the path of the chat's session.
func (c *cell) session() string {
	c.t.Helper()
	var overview struct {
		Sessions []struct {
			ID string `json:"session_id"`
		}
	}
	harness.Must(c.t, c.server.Call("GET", "/v1/overview?name="+url.QueryEscape(c.chat), nil, &overview))
	if len(overview.Sessions) != 1 {
		c.t.Fatalf("%d sessions have the chat's name", len(overview.Sessions))
	}
	return "/v1/sessions/" + overview.Sessions[0].ID
}

// status is what the server says of the chat.
func (c *cell) status() (status struct {
	State string
	Gate  string `json:"waiting_gate_id"`
}) {
	c.t.Helper()
	harness.Must(c.t, c.server.Call("GET", c.session()+"/status", nil, &status))
	return status
}

// ends waits for the turn to end, which must be well.
func (c *cell) ends() {
	c.t.Helper()
	harness.Eventually(c.t, "the turn's end", func() bool { return c.status().State != "running" })
	c.equal("the state", c.status().State, "idle")
}

func (c *cell) equal(what string, got, want any) {
	c.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (c *cell) contains(what, text, part string) {
	c.t.Helper()
	if !strings.Contains(text, part) {
		c.t.Fatalf("%s is %q, which lacks %q", what, text, part)
	}
}

// same checks that two clients hold the same messages and state, ids and all. Only a file's URL may differ.
func (c *cell) same(what string, got, want view) {
	c.t.Helper()
	c.equal(what, without(got.Messages, fileURL), without(want.Messages, fileURL))
	c.equal(what+": its data", got.Data, want.Data)
	c.equal(what+": its approvals", got.Approvals, want.Approvals)
}

// historyIs checks that a client which comes now gets what one that never left has, and runs no tool for it.
func (c *cell) historyIs(stayed view) {
	c.t.Helper()
	b := c.blank()
	if c.client.protocol == aiSDK {
		b.call("load")
		c.same("the history", b.view(), stayed)
	}
	b.call("follow")
	v := b.rests()
	c.same("the history, once followed", v, stayed)
	c.equal("the client's tools that the history ran", v.Located, 0)
	if v.Error != "" && v.Error != stayed.Error {
		c.t.Fatalf("following failed: %s", v.Error)
	}
}

// without copies decoded JSON, less the fields that drop names.
func without(value any, drop func(object map[string]any, key string) bool) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i := range value {
			list[i] = without(value[i], drop)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for key := range value {
			if !drop(value, key) {
				object[key] = without(value[key], drop)
			}
		}
		return object
	}
	return value
}

func fileURL(object map[string]any, key string) bool {
	return object["type"] == "file" && key == "url" || object["type"] == "image" && key == "source"
}
