package workspace

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
)

// TestMain keeps the machine's own git config out.
func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	os.Exit(m.Run())
}

// rig is a repository with one commit, and worktrees of it.
type rig struct {
	*testing.T
	*Worktrees
	home, repo string
	policy     *Policy
	logged     bytes.Buffer
}

func newRig(t *testing.T) *rig {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("git is not installed")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	r := &rig{T: t, home: home, repo: filepath.Join(home, "src", "my shop")}
	r.must(err)
	r.must(os.MkdirAll(r.repo, 0o700))
	r.sh(r.repo, `git init -q -b main --template=; mkdir web; seq 100 > web/page.txt; echo one > a.txt; echo two > b.txt; echo deps/ > .gitignore
		git add .; git commit -qm first`)
	r.policy = &Policy{Dir: r.repo, Dirs: []string{filepath.Join(home, "src")}, Worktree: true}
	r.restart()
	return r
}

func (r *rig) restart() {
	var err error
	r.Worktrees, err = New(filepath.Join(r.home, "data", "worktrees"), zerolog.New(zerolog.SyncWriter(&r.logged)))
	r.must(err)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// refused wants a problem that blames a setting, or none, and whose reason has a phrase.
func (r *rig) refused(err error, setting, phrase string) {
	r.Helper()
	problem, ok := errors.AsType[*Problem](err)
	if !ok || problem.Setting != setting || !strings.Contains(problem.Reason, phrase) || strings.Contains(problem.Reason, r.home) {
		r.Errorf("the error is %v, want a problem of the setting %q that says %q", err, setting, phrase)
	}
}

// sh acts as a person or an agent would, with git as it comes.
func (r *rig) sh(dir, script string) string {
	r.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "TOP="+r.home, "REPO="+r.repo,
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (r *rig) request(session uuid.UUID, choice Choice) Request {
	return Request{Session: session, Policy: r.policy, Choice: choice}
}

func (r *rig) open(session uuid.UUID) Place {
	r.Helper()
	place, err := r.Open(r.Context(), r.request(session, Choice{}))
	r.must(err)
	return place
}

func (r *rig) start() (uuid.UUID, Place) {
	r.Helper()
	session := uuid.New()
	return session, r.open(session)
}

func (r *rig) fork(source uuid.UUID) uuid.UUID {
	r.Helper()
	fork := uuid.New()
	_, err := r.Fork(r.Context(), source, r.request(fork, Choice{}))
	r.must(err)
	return fork
}

func (r *rig) delete(session uuid.UUID) { r.Retire(r.Context(), session, func() bool { return true }) }

// contents has the name and bytes of every file that the test has.
func (r *rig) contents() string {
	var all strings.Builder
	r.must(filepath.WalkDir(r.home, func(path string, entry fs.DirEntry, err error) error {
		if all.WriteString(path); err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			all.Write(data)
		}
		return err
	}))
	return all.String()
}
