package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Start launches a server for a test. At the test's end a server that still runs
// must stop cleanly, its store must verify, and a failure shows the end of its log.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	if opts.Data == "" {
		opts.Data = t.TempDir()
	}
	s, err := Launch(opts)
	Must(t, err)
	t.Cleanup(func() {
		if s.Running() {
			if err := s.Stop(); err != nil {
				t.Error(err)
			}
		}
		if !s.NoVerify {
			if err := s.Verify(s.Data); err != nil {
				t.Error(err)
			}
		}
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.logEnd())
		}
	})
	return s
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Run runs turnlog with args to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	binary, err := Binary()
	Must(t, err)
	return Finish(t, Command(binary, args...))
}

// Run runs a subcommand against the server, to its end.
func (s *Server) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(t, s.Command(args...))
}

// Finish is [Output] for a test.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	result, err := Output(cmd)
	Must(t, err)
	return result
}

// Eventually waits until done reports true, and ends the test after [Patience].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", Patience, what)
		}
	}
}

// Missing skips a test that lacks something, but fails it in CI, which must have everything.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program returns the path of a program on PATH, or calls [Missing].
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs %s on PATH", name)
	}
	return path
}

// Path returns the absolute path of a file of the checkout.
func Path(t testing.TB, relative string) string {
	t.Helper()
	root, err := Root()
	Must(t, err)
	return filepath.Join(root, relative)
}

// Tool returns the path of a file in the end-to-end tests' node_modules, or calls [Missing].
func Tool(t testing.TB, relative string) string {
	t.Helper()
	path := Path(t, filepath.Join("cmd/turnlog/e2e/tools/node_modules", relative))
	if _, err := os.Stat(path); err != nil {
		Missing(t, `this test needs %s: run "make tools"`, relative)
	}
	return path
}
