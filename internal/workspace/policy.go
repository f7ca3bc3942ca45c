// Package workspace gives a session the folder in which its agent works: one that the operator
// allows, or a git worktree of that. docs/workspaces.md is the guide.
//
// It guarantees that:
//   - git runs no program that a repository, its config or its files name (git.go and scratch.go say how);
//   - a worktree is removed only after all that git would track in it is on its branch;
//   - a kill at any point leaves a note from which the next start goes on.
package workspace

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/turnlog/turnlog/internal/home"
	"github.com/turnlog/turnlog/internal/proc"
)

// Agent is an agent that works in a folder. It finds a turn's in the turn's session.
type Agent interface {
	// Folders says where its sessions may work. The result must not be modified.
	Folders() *Policy
}

// Policy is what the operator has said about an agent's folders. Its paths are absolute.
type Policy struct {
	Dir      string   // for a session that chooses none
	Dirs     []string // a session may choose one of these, or a folder below
	Worktree bool

	Setup        string // a shell line for each new worktree
	SetupTimeout time.Duration
	Environment  proc.Spec // the Env and Secrets of Setup
}

// Choice is a session's settings dir and base. Either may be empty.
type Choice struct{ Dir, Base string }

// Problem is a failure with a Reason that anyone may read: it holds no path, and nothing that a caller sent.
type Problem struct {
	Setting string // that is at fault, if one is
	Reason  string
	Cause   error // for the operator
}

func (p *Problem) Error() string {
	if p.Cause == nil {
		return p.Reason
	}
	return p.Reason + ": " + p.Cause.Error()
}

func (p *Problem) Unwrap() error { return p.Cause }

// explain gives err a reason, unless it has one.
func explain(err error, setting, reason string) error {
	if _, explained := errors.AsType[*Problem](err); explained || err == nil {
		return err
	}
	return &Problem{setting, reason, err}
}

// folder returns the folder that a session has chosen, with its links resolved. A relative one is looked for under
// each of Dirs. One that is missing is refused like one that is outside, so a caller learns nothing of other folders.
func (p *Policy) folder(chosen string) (string, error) {
	if chosen == "" {
		dir, err := realFolder(p.Dir)
		return dir, explain(err, "", "the agent's folder is missing")
	}
	var roots []string
	for _, dir := range p.Dirs {
		if root, err := realFolder(dir); err == nil {
			roots = append(roots, root)
		}
	}
	for _, root := range roots {
		path := home.Expand(chosen)
		if !filepath.IsAbs(path) {
			path = root + "/" + path // Join would take "link/.." for ".".
		}
		if dir, err := realFolder(path); err == nil && slices.ContainsFunc(roots, func(root string) bool { return holds(root, dir) }) {
			return dir, nil
		}
	}
	return "", &Problem{Setting: "dir", Reason: "the folder must exist, under one of the agent's dirs"}
}

func realFolder(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", cmp.Or(err, errors.New(path+" is no folder"))
	}
	return path, nil
}

// holds reports whether path is dir or below it.
func holds(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
