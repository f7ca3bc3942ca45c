package workspace

import (
	"context"
	"errors"

	"github.com/google/uuid"
)

// Fork promises a new session a worktree with its source's commits and files as they are now. They wait on the
// fork's branch until its first turn, so the source may go on, or go. It does nothing if the source has no
// worktree, or if the fork's agent has none or another folder. With fork.HasPast, a source that has come back without
// its worktree gives what is on its branch. discard is for a fork that was not stored.
func (w *Worktrees) Fork(ctx context.Context, source uuid.UUID, fork Request) (discard func(), err error) {
	discard = func() {}
	defer func() {
		err = explain(err, "", "git could not copy the files of the source's worktree; the server's log has the cause")
	}()
	from, err := w.readNote(source)
	if err == nil && from == nil && fork.HasPast && fork.Policy.Worktree {
		from, err = w.findLost(ctx, source, fork)
	}
	if err != nil || from == nil || !fork.Policy.Worktree {
		return discard, err
	}
	if dir, err := fork.Policy.folder(fork.Choice.Dir); err != nil || dir != from.Folder {
		return discard, err
	}
	r, err := openRepository(ctx, from.Repository)
	if err != nil {
		return discard, err
	}
	n := &note{origin: from.origin}
	if n.Seed, err = w.takeSeed(ctx, r, source, from); err != nil {
		return discard, err
	}
	if err := w.plan(ctx, r, fork.Session, n, false); err != nil {
		return discard, err
	}
	return func() {
		if err := errors.Join(w.removeNote(fork.Session), r.deleteBranch(context.WithoutCancel(ctx), n.Branch, n.start())); err != nil {
			w.log.Warn().Err(err).Str("branch", n.Branch).Msg("the branch of a fork that failed was not removed")
		}
	}, nil
}

// findLost returns the plan that a source with no note would make at its next turn, or nil if it has no branch to go on from.
func (w *Worktrees) findLost(ctx context.Context, source uuid.UUID, fork Request) (n *note, err error) {
	n = &note{Stage: planned}
	if n.origin, err = fork.Policy.findOrigin(ctx, fork.Choice); err != nil {
		return nil, nil //nolint:nilerr // The conversation can be forked all the same, and its first turn says what is wrong.
	}
	r, err := openRepository(ctx, n.Repository)
	if err != nil {
		return nil, err
	}
	names := branchNames(source)
	var taken map[string]branch
	err = w.withList(ctx, r, func() (err error) { taken, err = r.branches(ctx, names...); return err })
	if n.Branch = latestOf(names, taken); err != nil || n.Branch == "" {
		return nil, err
	}
	return n, n.resumeFrom(ctx, r, taken[n.Branch].tip)
}

// takeSeed stores a worktree's files in the repository, and changes nothing of the worktree's own.
func (w *Worktrees) takeSeed(ctx context.Context, r *repository, session uuid.UUID, n *note) (*seed, error) {
	if n.Stage == planned || !exists(w.path(session)) { // It has yet to be made, or someone has removed it.
		tip, err := r.run(ctx, "rev-parse", "--verify", ref(n.Branch)+"^{commit}")
		if n.Stage == planned && n.expects(tip) {
			return n.Seed, nil
		}
		return &seed{Head: tip, Files: tip}, err
	}
	if err := w.snapshots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.snapshots.Release(1)
	head, err := r.inWorktree(n.GitDir).run(ctx, "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return nil, err
	}
	commit, _, err := w.commitFiles(ctx, r, session, n, head)
	return &seed{Head: head, Files: commit}, err
}

// commitFiles stores a worktree's files as a child of parent, and moves no branch. omitted is the snapshot's.
func (w *Worktrees) commitFiles(ctx context.Context, r *repository, session uuid.UUID, n *note, parent string) (commit, omitted string, err error) {
	dir, err := w.folderIn(session, "")
	if err != nil {
		return "", "", err
	}
	s, err := w.newScratch(r, dir)
	if err != nil {
		return "", "", err
	}
	defer s.close()
	s.keeping(r)
	files, err := s.takeSnapshot(ctx, n.GitDir, nil)
	if err != nil {
		return "", "", err
	}
	commit, err = s.commit(ctx, files.tree, parent, "Keep the uncommitted work of session "+session.String())
	return commit, files.omitted, err
}
