package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
)

// Recover removes what a kill has left of jobs, follows a move of the data folder, and lists the sessions that have a
// worktree. It must come before any other call. Those that are no longer stored are to be given to [Worktrees.Retire].
func (w *Worktrees) Recover() (sessions []uuid.UUID, err error) {
	entries, err := os.ReadDir(w.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name, isNote := strings.CutSuffix(entry.Name(), noteSuffix)
		if session, parseErr := uuid.Parse(name); isNote && parseErr == nil {
			sessions, err = append(sessions, session), errors.Join(err, w.followMove(session))
		} else if strings.HasPrefix(name, scratchPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(w.root, entry.Name())))
		}
	}
	return sessions, err
}

// followMove tells git where a worktree is now, if it is no longer where git thinks. Git would otherwise prune its HEAD
// and index. "git worktree repair" does the same, but goes by the worktree's .git file, which an agent can write.
func (w *Worktrees) followMove(session uuid.UUID) error {
	n, err := w.readNote(session)
	if err != nil || n == nil || n.GitDir == "" || !exists(w.path(session)) {
		return err
	}
	record := filepath.Join(n.GitDir, "gitdir")
	if info, err := os.Lstat(record); err != nil || !info.Mode().IsRegular() || info.Size() > maxRecordBytes {
		return nil //nolint:nilerr // Whatever needs the record will report it.
	}
	known, err := os.ReadFile(record)
	if before := filepath.Dir(string(known)); err != nil || !filepath.IsAbs(before) || exists(before) {
		return err
	}
	dir, err := w.folderIn(session, "")
	if err != nil {
		return err
	}
	return os.WriteFile(record, []byte(filepath.Join(dir, ".git")+"\n"), 0o600)
}

const maxRecordBytes = 8 << 10 // It has one path.

// Retire commits what is uncommitted in a deleted session's worktree, and removes the worktree. The branch stays. If
// anything would be lost, the worktree stays too and the log says where. The session's agent must have stopped.
// isGone is asked at the last moment, as an import can bring a session back.
func (w *Worktrees) Retire(ctx context.Context, session uuid.UUID, isGone func() bool) {
	if w.root == "" {
		return
	}
	_ = os.Remove(w.path(session) + setupLogSuffix) // There seldom is one.
	if !w.Has(session) || w.retirements.Acquire(ctx, 1) != nil {
		return
	}
	defer w.retirements.Release(1)
	unlock, err := w.locks.lock(ctx, session)
	if err != nil {
		return
	}
	defer unlock()
	if !isGone() {
		return
	}
	log := w.log.With().Stringer("session_id", session).Str("dir", w.path(session)).Logger()
	switch why, err := w.retire(ctx, session); {
	case ctx.Err() != nil: // The next start goes on.
	case err != nil:
		log.Warn().Err(err).Msg("a deleted session's worktree stays, since it could not be committed and removed; the next start tries again")
	case why != "":
		log.Warn().Str("why", why).Msg("a deleted session's worktree stays, since its branch cannot hold all of its work; remove it when you have what you need")
	}
}

// retire says why, if it leaves the worktree to a person.
func (w *Worktrees) retire(ctx context.Context, session uuid.UUID) (why string, err error) {
	n, err := w.readNote(session)
	if err != nil || n == nil {
		return "", err
	}
	isThere := exists(w.path(session))
	if n.Stage == left && isThere {
		return "", nil
	} else if !isThere && !exists(n.Repository) {
		return "", w.removeNote(session)
	}
	r, err := openRepository(ctx, n.Repository)
	if err != nil {
		return "", err
	}
	if n.Stage == ready && isThere {
		if why, err = w.save(ctx, r, session, n); err != nil {
			return "", err
		}
		// Without this note, a folder that a kill left half removed would be committed as so many deletions.
		if n.Stage = saved; why != "" {
			n.Stage = left
		}
		if err := w.writeNote(session, n); err != nil || why != "" {
			return why, err
		}
	}
	if err := w.removeFolder(ctx, r, session); err != nil {
		return "", err
	}
	return "", w.removeNote(session)
}

// save commits a worktree's files to its branch. why is what keeps that from being all of its work.
func (w *Worktrees) save(ctx context.Context, r *repository, session uuid.UUID, n *note) (why string, err error) {
	if head, err := r.inWorktree(n.GitDir).run(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil && !saidNo(err) {
		return "", err
	} else if head != ref(n.Branch) {
		return "HEAD has left the branch " + n.Branch, nil
	}
	tip, inner, err := w.ownTip(ctx, r, session, n.Branch)
	if err != nil {
		return "", err
	}
	commit, omitted, err := w.commitFiles(ctx, r, session, n, tip)
	if inner != "" {
		omitted = fmt.Sprintf("%q is another worktree", inner)
	}
	if err != nil || commit == tip {
		return omitted, err
	}
	if err := r.moveBranch(ctx, n.Branch, tip, commit); err != nil || omitted == "" {
		return "", err
	}
	// The worktree stays, so its index is to match its new HEAD.
	s, err := w.newScratch(r, w.path(session))
	if err != nil {
		return "", err
	}
	defer s.close()
	_, err = s.with("GIT_INDEX_FILE="+filepath.Join(n.GitDir, "index")).run(ctx, "read-tree", commit)
	return omitted, err
}

// ownTip returns a branch's commit if the branch is this worktree's. In a copy of the data folder, it is the original's.
// inner is a worktree within this one, such as agents make in an ignored folder, if there is any.
func (w *Worktrees) ownTip(ctx context.Context, r *repository, session uuid.UUID, name string) (tip, inner string, err error) {
	dir, err := w.folderIn(session, "")
	if err != nil {
		return "", "", err
	}
	err = w.withList(ctx, r, func() error {
		found, err := r.branches(ctx, name)
		if known, _ := realFolder(found[name].worktree); err == nil && known != dir {
			return fmt.Errorf("git knows the worktree of %s as %q, and not as this one", name, found[name].worktree)
		}
		if tip = found[name].tip; err == nil {
			inner, err = r.worktreeBelow(ctx, dir)
		}
		return err
	})
	return tip, inner, err
}

// removeFolder removes a worktree's files, and then git's record of it. Git itself would look into the files first.
func (w *Worktrees) removeFolder(ctx context.Context, r *repository, session uuid.UUID) error {
	path := w.path(session)
	if os.RemoveAll(path) != nil { // Some caches, such as Go's, have read-only folders.
		_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return w.withList(ctx, r, func() error {
		_, err := r.run(ctx, "worktree", "remove", "--force", "--force", path)
		if err != nil && strings.Contains(err.Error(), "is not a working tree") {
			return nil
		}
		return err
	})
}
