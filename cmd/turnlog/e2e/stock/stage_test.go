//go:build e2e && linux

// Package stock runs the AI SDK's and AG-UI's own clients, unpatched, against the built
// binary, and behind it every kind of agent, with the real frameworks as remote agents.
package stock

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// stage has the programs that a test's cells share. Each starts when it is first asked for its address.
type stage struct {
	desk                   *desk
	clients, route, python func() (string, error)
	names                  atomic.Int32
}

func newStage(t *testing.T) *stage {
	s := &stage{desk: startDesk(t)}
	node, python := harness.Program(t, "node"), installed(t, ".venv/bin/python")
	installed(t, "node_modules")
	env := []string{"DESK_URL=" + s.desk.URL, "LANGSMITH_TRACING=false", "OTEL_SDK_DISABLED=true"}
	s.clients = lazily(t, env, node, "clients/main.js")
	s.route = lazily(t, env, node, "remotes/route.js")
	s.python = lazily(t, env, python, "remotes/serve.py")
	return s
}

// name returns a word that no other cell uses, and that is part of no other such word.
func (s *stage) name() string { return fmt.Sprintf("n%04d", s.names.Add(1)) }

// installed returns the absolute path of something that install.sh makes.
func installed(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	harness.Must(t, err)
	if _, err := os.Stat(path); err != nil {
		harness.Missing(t, `this test needs %s: run "make tools"`, path)
	}
	return path
}

// lazily prepares a server that prints its address first. It runs with an empty HOME and only env, until t ends.
func lazily(t *testing.T, env []string, program string, args ...string) func() (url string, err error) {
	home := t.TempDir()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	cmd := harness.Command(program, args...)
	cmd.Env, cmd.Stderr = append([]string{"HOME=" + home}, env...), log
	t.Cleanup(func() {
		if cmd.Process != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		_ = log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() && len(text) > 0 {
			t.Logf("%s wrote:\n%s", args[0], text[max(0, len(text)-4000):])
		}
	})
	return sync.OnceValues(func() (string, error) { return firstLine(cmd) })
}

func firstLine(cmd *exec.Cmd) (string, error) {
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("%s printed no address: %w", cmd, err)
	}
	return strings.TrimSpace(line), nil
}

// address starts a shared program, if it does not run yet.
func address(t *testing.T, start func() (string, error)) string {
	t.Helper()
	url, err := start()
	harness.Must(t, err)
	return url
}
