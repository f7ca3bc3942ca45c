package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// snapshot is a worktree's files as a tree, less those that git ignores.
type snapshot struct {
	tree string
	// omitted names something that a tree cannot hold, such as a repository within the worktree, if there is any.
	omitted string
}

// takeSnapshot does what "git add --all" would, in the scratch's index. That command itself would run "git status"
// in each submodule, under the submodule's own config. pick, if not nil, chooses among the new files.
func (s *scratch) takeSnapshot(ctx context.Context, gitDir string, pick func(added []string) []string) (snapshot, error) {
	if err := s.copyIndex(gitDir); err != nil {
		return snapshot{}, err
	}
	files, err := s.listFiles(ctx)
	if err != nil {
		return snapshot{}, err
	}
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if _, err := s.updateIndex(ctx, files.unwatched, flag); err != nil {
			return snapshot{}, err
		}
	}
	changed, deleted, err := s.changedFiles(ctx)
	if err != nil {
		return snapshot{}, err
	}
	if changed, err = s.withoutFetchedLFS(ctx, changed); err != nil {
		return snapshot{}, err
	}
	if pick != nil {
		files.added = pick(files.added)
	}
	if _, err := s.updateIndex(ctx, deleted, "--force-remove"); err != nil {
		return snapshot{}, err
	}
	// Git only warns of a name that it will not store, such as ".GIT".
	refused, err := s.updateIndex(ctx, append(changed, files.added...), "--add", "--remove", "--replace")
	if err != nil {
		return snapshot{}, err
	}
	tree, err := s.run(ctx, "write-tree", "--missing-ok")
	return snapshot{tree, cmp.Or(files.omitted, refused)}, err
}

// listing is what the index does not tell of a worktree.
type listing struct {
	added     []string
	unwatched []string // tracked and present, but marked so that git would miss their changes
	omitted   string
}

func (s *scratch) listFiles(ctx context.Context) (l listing, err error) {
	out, warnings, err := s.exchange(ctx, "", maxOutputBytes, "ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard")
	if l.omitted = warnings; err != nil { // such as of a folder that cannot be read
		return l, err
	}
	omitRepository := func(path string) { l.omitted = fmt.Sprintf("%q is a repository of its own", path) }
	if info, err := os.Lstat(filepath.Join(s.dir, ".git")); err == nil && info.IsDir() {
		omitRepository(".git")
	}
	seen := map[string]bool{".": true}
	for _, entry := range fields(out) {
		// An entry is "? PATH", or "TAG MODE OBJECT STAGE\tPATH".
		tag, rest := entry[0], entry[2:]
		_, tracked, _ := strings.Cut(rest, "\t")
		// Git does not tell of a repository in a folder that has tracked files.
		for folder := filepath.Dir(tracked); tag != '?' && !seen[folder]; folder = filepath.Dir(folder) {
			if info, err := os.Lstat(filepath.Join(s.dir, folder, ".git")); err == nil && info.IsDir() {
				omitRepository(folder)
			}
			seen[folder] = true
		}
		switch {
		case tag == '?' && strings.HasSuffix(rest, "/"):
			omitRepository(rest)
		case tag == '?':
			l.added = append(l.added, rest)
		case strings.HasPrefix(rest, "160000 "): // a submodule, which is an empty folder unless someone has filled it
			if entries, err := os.ReadDir(filepath.Join(s.dir, tracked)); len(entries) > 0 || err != nil && !os.IsNotExist(err) {
				omitRepository(tracked)
			}
		case tag == 'h', (tag == 'S' || tag == 's') && exists(filepath.Join(s.dir, tracked)):
			l.unwatched = append(l.unwatched, tracked)
		}
	}
	return l, nil
}

// changedFiles lists the tracked files that are gone, and those that may differ from the index.
func (s *scratch) changedFiles(ctx context.Context) (changed, deleted []string, err error) {
	out, err := s.run(ctx, "diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
	for rest := fields(out); len(rest) >= 2; rest = rest[2:] {
		if status, path := rest[0], rest[1]; status == "D" {
			deleted = append(deleted, path)
		} else {
			changed = append(changed, path)
		}
	}
	return changed, deleted, err
}

func (s *scratch) updateIndex(ctx context.Context, paths []string, flags ...string) (warnings string, err error) {
	if len(paths) == 0 {
		return "", nil
	}
	args := append(append([]string{"update-index"}, flags...), "-z", "--stdin")
	_, warnings, err = s.exchange(ctx, nulEnded(paths), maxOutputBytes, args...)
	return warnings, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !os.IsNotExist(err)
}
