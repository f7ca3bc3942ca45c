package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	gitTimeout     = 10 * time.Minute // for one command, such as the checkout of a large repository
	maxOutputBytes = 128 << 20        // the list of about a million files
	maxStderrBytes = 4 << 10
)

var errTooMuchOutput = errors.New("git's output is too long")

// setting is one of git's. Given to a command, it outranks every config file.
type setting struct{ key, value string }

// guards switch off the programs that a repository can name for the few commands that are run on it.
var guards = []setting{
	{"core.hooksPath", os.DevNull},
	{"hook.reference-transaction.enabled", "false"}, // for hooks in the config, from git 2.55 on
	{"core.fsmonitor", "false"},
	{"worktree.useRelativePaths", "false"}, // so that the data folder can move
	{"core.fsync", "objects,reference"},    // A commit must be on the disk before its worktree is removed.
}

// inherited are the only variables of the server's that git gets. They find git's parts and the operator's config.
var inherited = []string{"PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR", "DEVELOPER_DIR", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}

var fixedEnv = []string{
	"LC_ALL=C",
	"GIT_ALLOW_PROTOCOL=", // none: a partial clone would fetch a missing object, through a program that its config names
	"GIT_NO_REPLACE_OBJECTS=1",
	"GIT_AUTHOR_NAME=Turnlog", "GIT_AUTHOR_EMAIL=turnlog@localhost",
	"GIT_COMMITTER_NAME=Turnlog", "GIT_COMMITTER_EMAIL=turnlog@localhost",
}

// git is a way to run the program.
type git struct {
	dir      string
	env      []string
	settings []setting
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

// run returns a command's output, less the end of its last line.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	out, _, err := g.exchange(ctx, "", maxOutputBytes, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// exchange is run with an input and the command's warnings. Past limit it gives the output so far and errTooMuchOutput.
func (g git) exchange(ctx context.Context, input string, limit int, args ...string) (out, warnings string, err error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	stdout, stderr := &head{limit: limit, whenFull: cancel}, &head{limit: maxStderrBytes, whenFull: func() {}}
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.environ(), strings.NewReader(input), stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) } // so that it removes its lock files
	cmd.WaitDelay = 5 * time.Second

	err = cmd.Run()
	out, warnings = stdout.kept.String(), strings.TrimSpace(stderr.kept.String())
	switch {
	case stdout.full:
		err = errTooMuchOutput
	case err == nil:
	case errors.Is(err, exec.ErrNotFound):
		err = &Problem{Reason: "a worktree needs the program git, which is not on the server's PATH", Cause: err}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = &Problem{Reason: "git did not finish in time", Cause: fmt.Errorf("git %s: %w", args[0], ctx.Err())}
	default:
		err = fmt.Errorf("git %s: %w: %s", args[0], errors.Join(ctx.Err(), err), warnings)
	}
	return out, warnings, err
}

func (g git) environ() (env []string) {
	for _, name := range inherited {
		if value, isSet := os.LookupEnv(name); isSet {
			env = append(env, name+"="+value)
		}
	}
	settings := slices.Concat(g.settings, guards)
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return slices.Concat(env, []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}, fixedEnv, g.env)
}

// saidNo reports whether git ran and answered with the exit code 1, as its queries do for "there is none".
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// fields splits the output of a command that was given -z.
func fields(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}

// nulEnded is the input of such a command.
func nulEnded(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }

// head is a writer that keeps only the start of what it is given.
type head struct {
	limit    int
	whenFull func()
	kept     bytes.Buffer
	full     bool
}

func (h *head) Write(p []byte) (int, error) {
	room := h.limit - h.kept.Len()
	h.kept.Write(p[:min(len(p), room)])
	if len(p) > room {
		h.full = true
		h.whenFull()
	}
	return len(p), nil
}
