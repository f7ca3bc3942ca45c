package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
)

// create makes a session's worktree. earlier is its note, if it has one.
func (w *Worktrees) create(ctx context.Context, req Request, earlier *note) (n *note, err error) {
	if err := w.builds.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.builds.Release(1)

	if earlier == nil {
		if exists(w.path(req.Session)) {
			return nil, &Problem{Reason: "a folder that the server has no note of is in its worktree's place", Cause: errors.New(w.path(req.Session))}
		}
		n = &note{}
		if n.origin, err = req.Policy.findOrigin(ctx, req.Choice); err != nil {
			return nil, err
		}
	} else {
		n = earlier
	}
	r, err := openRepository(ctx, n.Repository)
	if err != nil {
		return nil, err
	}
	resume := req.HasPast || earlier != nil
	if resume { // Git may still list a worktree that was lost with its data folder.
		if err := w.makeRoot(); err != nil {
			return nil, err
		}
		if err := w.removeFolder(ctx, r, req.Session); err != nil {
			return nil, err
		}
	}
	isPlanned, err := w.planHolds(ctx, r, n)
	if err == nil && !isPlanned {
		err = w.plan(ctx, r, req.Session, n, resume)
	}
	if err != nil {
		return nil, err
	}
	if err := w.build(ctx, r, req, n); err != nil {
		return nil, errors.Join(err, w.undo(context.WithoutCancel(ctx), r, req.Session, n))
	}
	n.Stage, n.Seed = ready, nil
	return n, w.writeNote(req.Session, n)
}

// branchNames are those that a session's branch may have. A longer one is for when the shorter are taken.
func branchNames(session uuid.UUID) []string {
	id := session.String()
	return []string{"turnlog/" + id[:8], "turnlog/" + id[:13], "turnlog/" + id}
}

// latestOf returns the one of a session's branch names that it got last, or "" if it has none.
func latestOf(names []string, taken map[string]branch) string {
	for _, name := range slices.Backward(names) {
		if _, found := taken[name]; found {
			return name
		}
	}
	return ""
}

// planHolds reports whether n has a branch that waits for it, which nobody has moved or checked out meanwhile.
func (w *Worktrees) planHolds(ctx context.Context, r *repository, n *note) (holds bool, err error) {
	if n.Stage != planned {
		return false, nil
	}
	err = w.withList(ctx, r, func() error {
		found, err := r.branches(ctx, n.Branch)
		own := found[n.Branch]
		if holds = own.worktree == "" && n.expects(own.tip); holds && own.tip != n.start() {
			return r.moveBranch(ctx, n.Branch, own.tip, n.start())
		}
		return err
	})
	return holds, err
}

// expects reports whether a planned worktree's branch is where its plan, or the last step of its build, has put it.
func (n *note) expects(tip string) bool {
	return tip == n.start() || n.Seed != nil && tip == n.Seed.Head
}

// plan gives n a branch, and stores it. With resume, it goes on from the branch that the session had before, if that is there.
func (w *Worktrees) plan(ctx context.Context, r *repository, session uuid.UUID, n *note, resume bool) error {
	if err := w.makeRoot(); err != nil {
		return err
	}
	names := branchNames(session)
	err := w.withList(ctx, r, func() error {
		taken, err := r.branches(ctx, names...)
		if err != nil {
			return err
		}
		if name := latestOf(names, taken); name != "" && resume {
			// If someone has it checked out, the session goes on beside it.
			if err := n.resumeFrom(ctx, r, taken[name].tip); err != nil || taken[name].worktree == "" {
				n.Branch = name
				return err
			}
		}
		i := slices.IndexFunc(names, func(name string) bool { return taken[name].tip == "" })
		if i < 0 {
			return &Problem{Reason: "every name that its branch could have is taken; if by worktrees that are gone, 'git worktree prune' frees them"}
		}
		n.Branch = names[i]
		return explain(r.moveBranch(ctx, n.Branch, "", n.start()), "", `git could not make its branch, as when the repository has one named "turnlog"`)
	})
	if n.Stage = planned; err != nil {
		return err
	}
	return w.writeNote(session, n)
}

// start is where a planned worktree's branch is.
func (n *note) start() string {
	if n.Seed != nil {
		return n.Seed.Files
	}
	return n.Base
}

// resumeFrom makes a commit the seed, and the base the place where that left it.
func (n *note) resumeFrom(ctx context.Context, r *repository, tip string) error {
	n.Seed = &seed{Head: tip, Files: tip}
	shared, err := r.run(ctx, "merge-base", n.Base, tip)
	if err == nil {
		n.Base = shared
	} else if !saidNo(err) {
		return err
	}
	return nil
}

// build checks out the base, runs the setup, and only then brings in the seed, which an agent wrote.
func (w *Worktrees) build(ctx context.Context, r *repository, req Request, n *note) error {
	path := w.path(req.Session)
	err := w.withList(ctx, r, func() error {
		_, err := r.run(ctx, "worktree", "add", "--quiet", "--force", "--no-checkout", "--detach", path, n.Base)
		return err
	})
	if err != nil {
		return err
	}
	if n.GitDir, err = (git{dir: path}).run(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return err
	}
	s, err := w.newScratch(r, path)
	if err != nil {
		return err
	}
	defer s.close()
	files := s.with("GIT_INDEX_FILE=" + filepath.Join(n.GitDir, "index"))
	if _, err := files.run(ctx, "read-tree", "--reset", "-u", n.Base); err != nil {
		return err
	}
	attach := func() error {
		_, err := r.inWorktree(n.GitDir).run(ctx, "symbolic-ref", "HEAD", ref(n.Branch))
		return err
	}
	if n.Seed == nil {
		if err := attach(); err != nil {
			return err
		}
		return w.runSetup(ctx, req, n)
	}

	if err := w.runSetup(ctx, req, n); err != nil {
		return err
	}
	// Given both trees, it writes only the files that differ, and leaves the others as the setup has made them.
	if _, err := files.run(ctx, "read-tree", "--reset", "-u", n.Base, n.Seed.Files); err != nil {
		return err
	}
	if _, err := files.run(ctx, "read-tree", "--reset", n.Seed.Head); err != nil { // What was uncommitted is so again.
		return err
	}
	if err := attach(); err != nil {
		return err
	}
	err = r.moveBranch(ctx, n.Branch, n.Seed.Files, n.Seed.Head)
	return explain(err, "", "its branch was changed while its worktree was being made. The next input tries again")
}

// undo takes back a build that failed. Unless there is a seed to keep, the next starts afresh, from the base as it is then.
func (w *Worktrees) undo(ctx context.Context, r *repository, session uuid.UUID, n *note) error {
	if err := w.removeFolder(ctx, r, session); err != nil || n.Seed != nil {
		return err
	}
	return errors.Join(w.removeNote(session), r.deleteBranch(ctx, n.Branch, n.Base))
}
