//go:build e2e

package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// chromedp cannot drive Firefox, so the steps are in firefox.mjs.
func TestConsoleInFirefox(t *testing.T) {
	firefox, node := harness.Program(t, "firefox-esr"), harness.Program(t, "node")
	if _, err := os.Stat("node_modules/puppeteer-core"); err != nil {
		harness.Missing(t, `this test needs puppeteer-core: run "make tools"`)
	}
	home := t.TempDir()
	photo := filepath.Join(home, "photo.png")
	harness.Must(t, os.WriteFile(photo, noisyPhoto(t), 0o600))

	s := harness.Start(t, harness.Options{Token: consoleToken})
	script := harness.Command(node, "firefox.mjs", firefox, s.URL, consoleToken, photo)
	script.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	if out, err := script.CombinedOutput(); err != nil { // Each of its steps has a deadline.
		t.Fatalf("%v:\n%s", err, out)
	}
}
