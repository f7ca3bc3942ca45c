package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// The limits of a diff. Past any but the last it says that it is truncated.
const (
	maxPatchBytes    = 1 << 20
	maxDiffFiles     = 3000
	maxNewFileBytes  = 8 << 20   // a larger new file is listed, but not read
	maxNewFilesBytes = 128 << 20 // likewise for those that come after so much
	diffTimeout      = time.Minute
)

// ErrNoWorktree refuses the diff of a session that has no worktree.
var ErrNoWorktree = errors.New("the session has no worktree")

// Diff compares a session's files with its base. It changes neither the worktree, its index nor the repository.
// Any error but [ErrNoWorktree] is a [Problem].
func (w *Worktrees) Diff(ctx context.Context, session uuid.UUID) (view.Diff, error) {
	n, err := w.readNote(session)
	if err == nil && n == nil {
		return view.Diff{}, ErrNoWorktree
	}
	var diff view.Diff
	if err == nil {
		diff, err = w.diff(ctx, session, n)
	}
	return diff, explain(err, "", "git could not compare the worktree's files; the server's log has the cause")
}

func (w *Worktrees) diff(ctx context.Context, session uuid.UUID, n *note) (diff view.Diff, err error) {
	if err := w.snapshots.Acquire(ctx, 1); err != nil {
		return diff, err
	}
	defer w.snapshots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()

	var dir string
	if n.Stage != planned {
		if dir, err = w.folderIn(session, ""); err != nil {
			return diff, err
		}
	}
	r, err := openRepository(ctx, n.Repository)
	if err != nil {
		return diff, err
	}
	s, err := w.newScratch(r, dir)
	if err != nil {
		return diff, err
	}
	defer s.close()
	files, added := snapshot{tree: n.start()}, newFiles{dir: dir}
	if n.Stage != planned {
		if files, err = s.takeSnapshot(ctx, n.GitDir, added.pick); err != nil {
			return diff, err
		}
	}

	compare := func(format ...string) []string {
		return slices.Concat([]string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"}, format, []string{n.Base, files.tree})
	}
	list, err := s.run(ctx, compare("-z", "--raw", "--numstat")...)
	if err != nil {
		return diff, err
	}
	diff = view.Diff{Base: n.Base, Branch: n.Branch, Files: append(parseChanges(fields(list)), added.unread...)}
	slices.SortStableFunc(diff.Files, func(a, b view.ChangedFile) int { return strings.Compare(a.Path, b.Path) })
	diff.Truncated = len(diff.Files) > maxDiffFiles || len(added.unread) > 0 || added.tooMany
	diff.Files = diff.Files[:min(len(diff.Files), maxDiffFiles)]

	if diff.Patch, _, err = s.exchange(ctx, "", maxPatchBytes, compare("--patch")...); errors.Is(err, errTooMuchOutput) {
		diff.Patch, diff.Truncated, err = diff.Patch[:strings.LastIndexByte(diff.Patch, '\n')+1], true, nil
	}
	return diff, err
}

// newFiles bounds the work of a diff, whatever an agent has put into its worktree.
type newFiles struct {
	dir     string
	unread  []view.ChangedFile
	tooMany bool
}

func (f *newFiles) pick(added []string) (picked []string) {
	f.tooMany = len(added) > maxDiffFiles
	var total int64
	for _, path := range added[:min(len(added), maxDiffFiles)] {
		switch info, err := os.Lstat(filepath.Join(f.dir, path)); {
		case err != nil: // The agent is at work, and has removed it.
		case info.Size() > maxNewFileBytes || total+info.Size() > maxNewFilesBytes:
			f.unread = append(f.unread, view.ChangedFile{Path: path, Status: view.FileAdded, Binary: true})
		default:
			picked, total = append(picked, path), total+info.Size()
		}
	}
	return picked
}

// parseChanges reads what --raw says of each file, and then what --numstat says of each, in the same order.
func parseChanges(rest []string) []view.ChangedFile {
	files := []view.ChangedFile{}
	for len(rest) >= 2 && strings.HasPrefix(rest[0], ":") { // ":MODE MODE OBJECT OBJECT STATUS", and one or two paths
		status := rest[0][strings.LastIndexByte(rest[0], ' ')+1:]
		file := view.ChangedFile{Path: rest[1], Status: view.FileModified}
		switch rest = rest[2:]; {
		case status == "A":
			file.Status = view.FileAdded
		case status == "D":
			file.Status = view.FileDeleted
		case strings.HasPrefix(status, "R") && len(rest) > 0:
			file.Status, file.OldPath, file.Path, rest = view.FileRenamed, file.Path, rest[0], rest[1:]
		}
		files = append(files, file)
	}
	for i := 0; i < len(files) && len(rest) > 0; i++ { // "ADDED\tREMOVED\tPATH", or with no path and then two
		file := &files[i]
		added, counts, _ := strings.Cut(rest[0], "\t")
		removed, path, _ := strings.Cut(counts, "\t")
		file.Added, _ = strconv.Atoi(added) // A binary file has "-" for both.
		file.Removed, _ = strconv.Atoi(removed)
		if file.Binary, rest = added == "-", rest[1:]; path == "" {
			rest = rest[min(2, len(rest)):]
		}
	}
	return files
}
