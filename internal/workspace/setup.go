package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/turnlog/turnlog/internal/proc"
)

const (
	defaultSetupTimeout = 10 * time.Minute
	setupLogSuffix      = ".log"
)

// runSetup runs the policy's shell line in a new worktree. Nothing that it starts outlives it or the server.
// Its output may hold keys, so the end of that goes to a file, and to neither an event nor the log.
func (w *Worktrees) runSetup(ctx context.Context, req Request, n *note) (err error) {
	p, logPath := req.Policy, w.path(req.Session)+setupLogSuffix
	if p.Setup == "" {
		return nil
	}
	spec := p.Environment
	spec.Command = []string{"/bin/sh", "-c", "exec >&2\n" + p.Setup}
	spec.Env = slices.Concat(spec.Env, []string{"TURNLOG_SESSION_ID=" + req.Session.String(), "TURNLOG_SOURCE_DIR=" + n.Folder})
	if spec.Dir, err = w.folderIn(req.Session, n.Prefix); err != nil {
		return err
	}
	process, err := proc.Start(spec)
	if err != nil {
		return explain(err, "", "the agent's setup could not be started")
	}
	process.Stdin.Close()

	timeout, outcome := cmp.Or(p.SetupTimeout, defaultSetupTimeout), ""
	select {
	case <-process.Done():
	case <-ctx.Done():
	case <-time.After(timeout):
		outcome = "did not finish in " + timeout.String()
	}
	if code := process.Stop(); ctx.Err() != nil {
		return ctx.Err()
	} else if code != 0 && outcome == "" {
		outcome = fmt.Sprint("failed with the exit code ", code)
	}
	if outcome == "" {
		_ = os.Remove(logPath) // There is one only after an earlier failure.
		return nil
	}
	name := filepath.Join(filepath.Base(w.root), filepath.Base(logPath))
	return &Problem{
		Reason: fmt.Sprintf("the agent's setup %s. The end of its output is in %s, in the server's data folder. The next input tries again", outcome, name),
		Cause:  os.WriteFile(logPath, []byte(process.Stderr()), 0o600),
	}
}
