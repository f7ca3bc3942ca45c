//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// doctorCommand runs in dir, with no other environment than env.
func doctorCommand(t *testing.T, dir string, env []string, args ...string) *exec.Cmd {
	binary, err := harness.Binary()
	harness.Must(t, err)
	cmd := harness.Command(binary, append([]string{"doctor"}, args...)...)
	cmd.Dir, cmd.Env = dir, slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, env)
	return cmd
}

// wantReport checks the exit code, and that the report has the parts in their order.
func wantReport(t *testing.T, got harness.Result, code int, parts ...string) {
	t.Helper()
	rest := got.Stdout + got.Stderr
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("the report lacks %q, or has it too early:\n%s%s", part, got.Stdout, got.Stderr)
		}
	}
	if got.Code != code {
		t.Errorf("exit code %d, want %d:\n%s%s", got.Code, code, got.Stdout, got.Stderr)
	}
}

func TestDoctorBesideARunningServer(t *testing.T) {
	dir, model := t.TempDir(), scripted.Start(t, nil)
	s := harness.Start(t, harness.Options{})
	args := writeAgentConfig(t, dir, fmt.Sprintf(`
serve = { addr = %q, data = %q }
[agents.files]
kind = "chat"
url = "%s/v1"
model = "m"
mcp.fs.command = [%q, %q, "."]
[agents.plain]
kind = "demo"
`, s.Addr, s.Data, model.URL, harness.Program(t, "node"), harness.Tool(t, "@modelcontextprotocol/server-filesystem/dist/index.js")))
	wantReport(t, harness.Finish(t, doctorCommand(t, dir, nil, args...)), 0,
		"Agent files (chat)", "ok       model m", "ok       tool server fs: It offers read_file", "Agent plain (demo)", "Everything works.")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("doctor left files: %v", entries)
	}
}

func TestDoctorAsksOverEachAPI(t *testing.T) {
	model := scripted.Start(t, nil)
	for _, api := range []string{"chat", "responses", "anthropic"} {
		cmd := doctorCommand(t, t.TempDir(), nil, "--model-url", model.URL+"/v1", "--model", "m", "--model-api", api)
		wantReport(t, harness.Finish(t, cmd), 0, "ok       model m", "the "+api+" API")
	}
}

func TestDoctorWithACodingAgent(t *testing.T) {
	dir, model := t.TempDir(), scripted.Start(t, nil)
	args := writeAgentConfig(t, dir, "[agents.own]\nkind = 'acp'\ncommand = 'true'\nmcp.bad.command = 'sh -c \"exit 3\"'")
	wantReport(t, harness.Finish(t, doctorCommand(t, dir, opencodeProgram.install(t, model.URL), append(args, "--coder", "OpenCode")...)), 1,
		"Agent coder (acp)", "ok       program opencode", "ok       approvals", "ok       model",
		"Agent own (acp)", "BROKEN   program true", "BROKEN   tool server bad: It exited with code 3.", "2 parts are broken")
}

func TestDoctorNamesEachCauseAndShowsNoKey(t *testing.T) {
	secrets := map[string]string{"TURNLOG_TOKEN": "the-servers-own", "MODEL_KEY": "Zq7-vR2m_Kp9-wXy4", "TEAM": "open-sesame", "DB_PASSWORD": "hunter-two"}
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":{"message":"No such key as %.17s... for %s at %s"}}`, r.Header.Get("Authorization"), r.Header.Get("X-Team"), r.URL.RawQuery)
	}))
	defer refuser.Close()
	dir := t.TempDir()
	args := writeAgentConfig(t, dir, fmt.Sprintf(`
[serve]
log_level = "loud"
[agents.mistaken]
kind = "chat"
[agents.absent]
kind = "acp"
command = "no-such-agent"
[agents.crashing]
kind = "acp"
command = ["sh", "-c", 'printf "\033[2JCannot find module for $DB_PASSWORD and $T\n" >&2; exit 1']
env = { T = "${TURNLOG_TOKEN}" }
[agents.hosted]
kind = "chat"
url = "%s/v1"
model = "m"
key_env = "MODEL_KEY"
mcp.absent.command = "no-such-server"
mcp.web = { url = "%[1]s/mcp?code=in-the-query", headers = { X-Team = "${TEAM}" } }
`, refuser.URL))
	var env []string
	for name, value := range secrets {
		env = append(env, name+"="+value)
	}
	got := harness.Finish(t, doctorCommand(t, dir, env, args...))
	wantReport(t, got, 1,
		"Settings", "turnlog.toml:3: serve.log_level",
		"Agent mistaken", "agents.mistaken.url: is required",
		"Agent absent", `cannot run "no-such-agent"`,
		"Agent crashing", "module or library", "| ␛[2JCannot find module for [masked] and [masked]", "Next: ",
		"Agent hosted", `cannot run "no-such-server"`,
		"BROKEN   model m", "401", "No such key as Bearer [masked]",
		"BROKEN   tool server web: It wants credentials", "for [masked] at code=[masked]", "Next: Give it a valid token",
		"8 parts are broken")
	secrets["a query"], secrets["an escape"] = "in-the-query", "\x1b"
	for name, value := range secrets {
		if strings.Contains(got.Stdout+got.Stderr, value[:min(len(value), 6)]) {
			t.Errorf("the report shows %s:\n%s", name, got.Stdout)
		}
	}

	wantReport(t, harness.Finish(t, doctorCommand(t, dir, nil, "--config", "missing.toml", "--acp", "false")), 1,
		"Settings", "missing.toml: no such file", "Agent acp", "exited with code 1")
}

func TestDoctorEndsWhatNeverAnswers(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	content := fmt.Sprintf(`
[agents.coder]
kind = "acp"
command = %[2]s
[agents.chat]
kind = "chat"
url = %[1]q
model = "m"
mcp = { web.url = %[1]q, program.command = %[2]s }
`, silent.URL, `["sh", "-c", "sleep 600 & echo $! >> pids; wait"]`)
	started := func(dir string) []string {
		pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
		return strings.Fields(string(pids))
	}
	wantNoProcess := func(dir string) {
		t.Helper()
		for _, text := range started(dir) {
			if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
				t.Errorf("process %d was left", pid)
			}
		}
	}

	dir := t.TempDir()
	wantReport(t, harness.Finish(t, doctorCommand(t, dir, nil, append(writeAgentConfig(t, dir, content), "--timeout", "2s")...)), 1,
		"never answered", "BROKEN   model m", "tool server web: It did not answer in time", "tool server program: It ran, but never answered", "4 parts")
	wantNoProcess(dir)

	dir = t.TempDir()
	cmd := doctorCommand(t, dir, nil, writeAgentConfig(t, dir, content)...)
	harness.Must(t, cmd.Start())
	harness.Eventually(t, "both programs", func() bool { return len(started(dir)) == 2 })
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("after an interrupt: %v", err)
	}
	wantNoProcess(dir)
}
