// Package harness builds the turnlog binary and runs it on loopback, for the
// end-to-end tests, the benchmark and the torture and soak runs.
//
// Functions that take a [testing.TB] fail the test and clean up after it. The
// others return errors, so programs can use them.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Module is the path of Turnlog's Go module. The end-to-end tests have their own.
const Module = "github.com/turnlog/turnlog"

// Root returns the top folder of the checkout that the process runs in.
var Root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout (run this inside it): %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

var builds sync.Map // package folder -> func() (string, error)

// Build compiles a main package of the checkout, such as "./cmd/turnlog", once
// per process, and returns the program's path.
func Build(pkg string) (string, error) {
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	return once.(func() (string, error))()
}

// Binary builds turnlog and returns its path.
func Binary() (string, error) { return Build("./cmd/turnlog") }

func build(pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	// A lasting path lets the go command skip the link when nothing has changed.
	program := filepath.Join(root, ".cache", "bin", pkg, filepath.Base(pkg))
	// Packages are tested side by side, and one must not write the program while another starts it.
	checkout, err := os.Open(root)
	if err != nil {
		return "", err
	}
	defer checkout.Close()
	if err := syscall.Flock(int(checkout.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-o", program, pkg)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return program, nil
}
