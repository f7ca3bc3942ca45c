//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// The guide's commands run in one shell, with only the port changed, and print exactly its "#>" lines.
func TestApplicationGuideWorksAsTyped(t *testing.T) {
	for _, program := range []string{"curl", "jq", "openssl"} {
		harness.Program(t, program)
	}
	binary, err := harness.Binary()
	harness.Must(t, err)
	addr, err := harness.FreeAddr()
	harness.Must(t, err)
	dir := t.TempDir()
	harness.Must(t, os.Symlink(binary, filepath.Join(dir, "turnlog")))

	script, want := "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n", ""
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readManual(t, "application.md"), -1) {
		script += strings.ReplaceAll(block[1], "127.0.0.1:8080", addr)
	}
	for line := range strings.Lines(script) {
		if printed, ok := strings.CutPrefix(line, "#> "); ok {
			want += printed
		}
	}
	cmd := harness.Command(harness.Program(t, "bash"), "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "TURNLOG_ADDR="+addr, "PATH="+dir+":"+os.Getenv("PATH"))
	if got := harness.Finish(t, cmd); got.Code != 0 || got.Stdout != want {
		t.Fatalf("exit code %d, and it printed\n%s\nwant\n%s\n%s", got.Code, got.Stdout, want, got.Stderr)
	}
}
