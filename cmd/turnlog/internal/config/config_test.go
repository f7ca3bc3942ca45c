package config

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// command has a flag of each kind that serve has.
type command struct {
	Flags       `embed:""`
	Addr        string `default:"default"`
	Data        string `type:"path" placeholder:"DIR"`
	AllowHost   []string
	AutoRestore bool
	GateTimeout time.Duration
	MaxBytes    int64
	LogLevel    string `enum:"info,warn" default:"info"`
}

func (c *command) Validate() error {
	if c.MaxBytes < 0 {
		return errors.New("--max-bytes cannot be negative")
	}
	return nil
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "turnlog.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// open parses a command line, and names the agents that it gives.
func open(args ...string) (c *command, names string, err error) {
	var cli struct {
		Serve command `cmd:""`
	}
	if _, err := kong.Must(&cli, kong.DefaultEnvars("TURNLOG")).Parse(append([]string{"serve"}, args...)); err != nil {
		return nil, "", err
	}
	agents, err := cli.Serve.Open(Host{})
	for _, a := range agents {
		names += a.Name + ":" + a.Kind + " "
	}
	return &cli.Serve, strings.TrimSpace(names), errors.Join(err, agents.Close())
}

func mustOpen(t *testing.T, args ...string) (*command, string) {
	t.Helper()
	c, names, err := open(args...)
	if err != nil {
		t.Fatal(err)
	}
	return c, names
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

const everything = `
[agents.writer]
kind = "Chat"
url = "http://127.0.0.1:1/v1"
model = "m"
key_env = "A_KEY"
system_prompt = "Be brief."
context_tokens = 8192
max_steps = 5
stall_timeout = "1m"
tool_timeout = "2s"
max_result_bytes = 100
ask_user = false
dir = "."
env = { B = "$1 ${A_WORD}" }

[agents.writer.mcp.files]
command = ["sh", "a b"]
env = { C = "c" }
policy = "deny"
tools = { read = "allow" }

[agents.writer.mcp.web]
url = "http://127.0.0.1:2/mcp"
headers.Authorization = "Bearer ${A_WORD}"

[agents.coder]
kind = "acp"
command = "sh -c 'a b'"
idle_timeout = "1h"
mcp.own = { command = "sh", policy = "allow" }

[agents.a-demo]
kind = "demo"
`

func TestEveryKey(t *testing.T) {
	t.Setenv("A_KEY", "key")
	t.Setenv("A_WORD", "word")
	for _, content := range []string{everything, "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n")} {
		path := write(t, content)
		c, names := mustOpen(t, "--config", path)
		same(t, "agents", names, "writer:chat coder:acp a-demo:demo")
		same(t, "chat", c.specs[0].chat, chat.Options{
			URL: "http://127.0.0.1:1/v1", Model: "m", Key: "key", SystemPrompt: "Be brief.", ContextTokens: 8192, MaxSteps: 5,
			StallTimeout: time.Minute, ToolTimeout: 2 * time.Second, MaxResultBytes: 100, NoAskUser: true,
			Dir: filepath.Dir(path), Env: []string{"B=$1 word"},
			ToolServers: []agent.ToolServer{
				{Name: "files", Command: []string{"sh", "a b"}, Env: []string{"C=c"}},
				{Name: "web", URL: "http://127.0.0.1:2/mcp", Headers: map[string]string{"Authorization": "Bearer word"}},
			},
			Policies: map[string]map[string]chat.Policy{"files": {"*": chat.Deny, "read": chat.Allow}, "web": {"*": ""}},
		})
		same(t, "secrets", c.specs[0].secrets, []string{"key", "word"})
		same(t, "acp", c.specs[1].acp, acp.Options{
			Command: []string{"sh", "-c", "a b"}, IdleTimeout: time.Hour,
			ToolServers: []agent.ToolServer{{Name: "own", Command: []string{"sh"}, Trusted: true}},
		})
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	path := write(t, `[serve]
addr = "file"
data = "store"
allow_host = ["a", "b"]
auto_restore = true
gate_timeout = "5m"
max_bytes = 1_000
`)
	t.Setenv("TURNLOG_CONFIG", path)
	c, _ := mustOpen(t)
	same(t, "settings", []any{c.Addr, c.Data, c.AllowHost, c.AutoRestore, c.GateTimeout, c.MaxBytes},
		[]any{"file", filepath.Join(filepath.Dir(path), "store"), []string{"a", "b"}, true, 5 * time.Minute, int64(1000)})

	t.Setenv("TURNLOG_ADDR", "variable")
	t.Setenv("TURNLOG_AUTO_RESTORE", "false")
	c, _ = mustOpen(t)
	same(t, "with variables", []any{c.Addr, c.AutoRestore}, []any{"variable", false})
	c, _ = mustOpen(t, "--addr", "flag", "--allow-host", "c")
	same(t, "with flags", []any{c.Addr, c.AllowHost}, []any{"flag", []string{"c"}})
}

func TestAgentsFromFlags(t *testing.T) {
	_, names := mustOpen(t)
	same(t, "with nothing", names, "demo:demo")
	path := write(t, "agents.other.kind = 'demo'\nagents.chat.kind = 'demo'")
	_, names = mustOpen(t, "--config", path, "--model-url", "http://127.0.0.1:1", "--model", "m", "--acp", "sh -c true")
	same(t, "with flags and a file", names, "acp:acp chat:chat other:demo")
	c, _ := mustOpen(t, "--model-url", "http://127.0.0.1:1", "--model", "m", "--model-api", "Anthropic")
	same(t, "API", c.chosen()[0].chat.API, chat.Anthropic)

	for want, args := range map[string][]string{
		"--model-api must be one of": {"--model-api", "gemini"},
		"--model-api goes with":      {"--model-api", "chat"},
		"--coder must be one of":     {"--coder", "cursor"},
		"must be used together":      {"--model", "m"},
		"--model-url: the model's":   {"--model", "m", "--model-url", "localhost:11434"},
		"--acp has an open quote":    {"--acp", "sh 'a"},
		"--acp: cannot run":          {"--acp", "no-such-program"},
		"--max-agent-processes must": {"--max-agent-processes", "0"},
		"no such file":               {"--config", path + ".missing"},
	} {
		if _, _, err := open(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", args, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	const chat = "[agents.a]\nkind = 'chat'\nurl = 'http://127.0.0.1:1'\nmodel = 'm'\n"
	const acp = "[agents.a]\nkind = 'acp'\ncommand = 'sh'\n"
	const mcp = chat + "[agents.a.mcp.s]\ncommand = 'sh'\n"
	for content, want := range map[string]string{
		"\nagnets = 1":                                   "2: agnets: unknown key; the keys here are agents, serve",
		"[agents]\nkind = 'demo'":                        "2: agents.kind: belongs in a table with a name",
		"[[agents]]\nkind = 'demo'":                      "1: agents: must be a table",
		"[agents.'a b']":                                 `1: agents."a b": a name is`,
		"\n[agents.a]":                                   "2: agents.a.kind: is required",
		"[agents.a]\nkind = 'gpt'":                       "2: agents.a.kind: must be one of chat, acp, demo",
		"[agents.a]\nkind = chat":                        "2: agents.a.kind: not valid TOML",
		"[agents.a]\nkind: 'chat'":                       "2: agents.a.kind: not valid TOML",
		"[agents.a\n":                                    "1: not valid TOML",
		"[agents.a]\nkind = 'chat'\nurl = 'host:1'":      "3: agents.a.url: must be a URL",
		"[agents.a]\nkind = 'acp'\ncommand = []":         "3: agents.a.command: must name a program",
		"[agents.a]\nkind = 'acp'\ncommand = 'no-such'":  "3: agents.a.command: cannot run",
		chat + "model = 'n'":                             "5: agents.a.model: not valid TOML",
		chat + "command = 'sh'":                          "5: agents.a.command: unknown key",
		chat + "max_steps = 0":                           "5: agents.a.max_steps: must be a whole number from 1",
		chat + "max_steps = '3'":                         "5: agents.a.max_steps: must be a whole number",
		chat + "tool_timeout = 30":                       "5: agents.a.tool_timeout: must be a duration",
		chat + "key_env = 'sk-secret'":                   "5: agents.a.key_env: must name a variable",
		chat + "key = 'sk-secret'":                       "5: agents.a.key: unknown key",
		chat + "dir = 'nowhere'":                         "5: agents.a.dir: there is no folder",
		chat + "env = { A = 'a', B = '${NOT_SET_HERE}'}": "5: agents.a.env.B: the variable NOT_SET_HERE is not set",
		chat + "[agents.a.mcp.s]":                        "5: agents.a.mcp.s.command: a tool server has either",
		chat + "[agents.a.mcp.s]\ncommand = 'no-such'":   "6: agents.a.mcp.s.command: tool server",
		acp + "mcp.s.command = 'no-such'":                "4: agents.a.mcp.s.command: MCP server",
		acp + "dirs = '.'":                               "4: agents.a.dirs: must be a list",
		acp + "dirs = ['.', 'nowhere']":                  "4: agents.a.dirs: there is no folder",
		acp + "workspace = 'clone'":                      "4: agents.a.workspace: must be one of shared, worktree",
		acp + "setup = 'npm ci'":                         "4: agents.a.setup: runs in a new worktree",
		chat + "workspace = 'worktree'":                  "5: agents.a.workspace: unknown key",
		"[serve]\nworkspace = 'worktree'":                "2: serve.workspace: --workspace goes with --coder",
		mcp + "headers = {}":                             "7: agents.a.mcp.s.headers: unknown key",
		mcp + "tools = { write = 'never' }":              "7: agents.a.mcp.s.tools.write: must be one of ask, allow, deny",
		mcp + "tools = { 'write_*' = 'deny' }":           `7: agents.a.mcp.s.tools."write_*": must be a tool's whole name`,
		"[serve]\nport = 1":                              "2: serve.port: unknown key",
		"[serve]\nconfig = 'other'":                      "2: serve.config: unknown key",
		"[serve]\naddr = 8080":                           "2: serve.addr: must be a string",
		"[serve]\nallow_host = [1]":                      "2: serve.allow_host: must be a list of strings",
		"[serve]\ngate_timeout = 300":                    "2: serve.gate_timeout: expected duration",
		"[serve]\nauto_restore = 'maybe'":                "2: serve.auto_restore: ",
		"[serve]\nlog_level = 'loud'":                    "2: serve.log_level: --log-level must be one of",
		"[serve]\n\nmax_bytes = -1":                      "3: serve.max_bytes: --max-bytes cannot be negative",
		"[serve]\nmodel = 'm'":                           "2: serve.model: --model-url and --model",
		"\xff\xfe[\x00":                                  " this is not UTF-8",
		strings.Repeat("#", maxFileBytes+1):              " a config file is at most 1 MiB",
	} {
		path := write(t, content)
		_, _, err := open("--config", path)
		if err == nil || !strings.Contains(err.Error(), path+":"+want) || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%.200q gives %v, want %q", content, err, want)
		}
	}
}

func TestAllMistakesAreReportedInOrder(t *testing.T) {
	path := write(t, "[serve]\nport = 1\n[agents.a]\nkind = 'demo'\nsize = 2")
	_, _, err := open("--config", path)
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[0], path+":2:") || !strings.HasPrefix(lines[1], path+":5:") {
		t.Errorf("got %v", err)
	}
}

func TestSplitWords(t *testing.T) {
	for line, want := range map[string][]string{
		"  opencode \t acp ":      {"opencode", "acp"},
		`"/My Apps/a" b\ c '' $d`: {"/My Apps/a", "b c", "", "$d"},
		`--x='a "b"\'"\"\n"`:      {`--x=a "b"\"\n`},
	} {
		got, err := splitWords(line)
		same(t, line, []any{got, err}, []any{want, nil})
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`a 'b c'`, `"\`)
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "")
		single := "'" + strings.ReplaceAll(a, "'", `'\''`) + "'"
		double := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(b) + `"`
		got, err := splitWords(single + " " + double)
		same(t, "words", []any{got, err}, []any{[]string{a, b}, nil})
	})
}

// FuzzFile checks that whatever is wrong with a file is reported at one of its lines.
func FuzzFile(f *testing.F) {
	f.Add(everything)
	f.Add("[[a]]\nb = [{c = 1}]\n'' = 2\nx = ")
	f.Fuzz(func(t *testing.T, content string) {
		path := write(t, content)
		_, _, err := open("--config", path)
		if err == nil || strings.Contains(content, "\x00") || strings.Contains(content, "serve") {
			return
		}
		number, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), path+":"), ":")
		if line, _ := strconv.Atoi(number); line < 1 || line > strings.Count(content, "\n")+1 {
			t.Errorf("no line in %v", err)
		}
	})
}

func TestHomeMovesAnAgentsFoldersButNotTheStore(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Skipf("this user has no account: %v", err)
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	c, _ := mustOpen(t, "--config", write(t, "serve.data = '~/data'\n[agents.a]\nkind = 'acp'\ncommand = 'sh'\ndirs = ['~']"))
	same(t, "the paths", []string{c.Data, c.specs[0].acp.Dirs[0]}, []string{filepath.Join(account.HomeDir, "data"), home})
}
