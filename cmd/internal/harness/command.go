package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Patience bounds every wait. It is long, so that a loaded machine fails nothing.
const Patience = 90 * time.Second

// Command prepares a program that does not see the caller's TURNLOG_* variables
// and, on Linux, cannot outlive the caller.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TURNLOG_") })
	cmd.WaitDelay = 5 * time.Second // for a grandchild that holds the pipes
	dieWithParent(cmd)
	return cmd
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Output runs cmd to its end, or kills it after [Patience]. An exit code other
// than 0 is not an error.
func Output(cmd *exec.Cmd) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	deadline := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if !deadline.Stop() {
		return result, fmt.Errorf("%s did not end in %s: %s", cmd, Patience, result.Stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return result, nil
	}
	return result, err
}

// tail is a writer that keeps at least the last tailBytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

const tailBytes = 1 << 20

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*tailBytes {
		t.text = slices.Clone(t.text[len(t.text)-tailBytes:])
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
