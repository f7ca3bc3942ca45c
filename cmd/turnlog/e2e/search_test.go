//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

func TestSearchThroughAStoresLife(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	start := func(args ...string) {
		t.Helper()
		if sent := s.Run(t, append([]string{"send", "new", "--wait"}, args...)...); sent.Code != 0 {
			t.Fatal(sent.Stderr)
		}
	}
	finds := func(want string, args ...string) {
		t.Helper()
		harness.Eventually(t, "a complete search with "+want, func() bool {
			found := s.Run(t, append([]string{"search"}, args...)...)
			return found.Code == 0 && strings.Contains(found.Stdout+found.Stderr, want) && !strings.Contains(found.Stderr, "may be missing")
		})
	}
	indexFiles := func() []string {
		paths, err := filepath.Glob(filepath.Join(s.Data, "search", "*"))
		harness.Must(t, err)
		return paths
	}
	restart := func(args ...string) {
		harness.Must(t, s.Stop())
		s.Args = args
		harness.Must(t, s.Restart())
	}

	start("the nil comes from mustParseConfig \x1b[2J", "--title", "京都の旅", "--owner", "愛")
	finds("京都の旅\n          the nil comes from mustParseConfig [2J\n", "parse_config", `"comes from"`)
	finds(`"in":"title","snippet":"京都の旅","matches":[{"start":3,"end":4}]`, "旅", "--owner", "愛", "--json")
	finds("Nothing was found", "旅", "--owner", "bob")

	start("an otter, just before a kill")
	s.Kill()
	harness.Must(t, s.Restart())
	finds("an otter", "OTTER")

	harness.Eventually(t, "the index to be saved", func() bool { _, err := os.Stat(filepath.Join(s.Data, "search", "manifest")); return err == nil })
	restart("--read-only")
	finds("an otter", "otter")
	restart()
	finds("an otter", "otter")
	for _, path := range indexFiles() {
		harness.Must(t, os.Truncate(path, 20))
	}
	finds("an otter", "otter")

	harness.Eventually(t, "the index to be saved", func() bool { return len(indexFiles()) > 0 })
	harness.Must(t, s.Stop())
	if compacted := harness.Run(t, "compact", "--data", s.Data); compacted.Code != 0 || len(indexFiles()) > 0 {
		t.Fatalf("compact left %q: %s", indexFiles(), compacted.Stderr)
	}
	harness.Must(t, s.Restart())
	finds("an otter", "otter")

	harness.Eventually(t, "the index to be saved", func() bool { return len(indexFiles()) > 0 })
	restart("--no-search")
	if off := s.Run(t, "search", "otter"); off.Code != 1 || !strings.Contains(off.Stderr, "search is turned off") || len(indexFiles()) > 0 {
		t.Errorf("with search off, the files are %q, and the command exits with %d: %s", indexFiles(), off.Code, off.Stderr)
	}
}
