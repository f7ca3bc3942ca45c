package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const scratchPrefix = "scratch-"

// scratch is a git folder of our own, made for one job on a worktree's files. It shares the repository's
// objects and reads no config but ours. So there is no filter, diff driver or remote for a file's attributes
// to name, whatever an agent has written to the repository or to the user's config, and whenever it does.
type scratch struct {
	git
	path string
}

// newScratch works on the files in dir. What it stores is gone with it, unless [scratch.keeping] says otherwise.
func (w *Worktrees) newScratch(r *repository, dir string) (*scratch, error) {
	path, err := os.MkdirTemp(w.root, scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := &scratch{path: path, git: git{
		dir: cmp.Or(dir, path),
		env: []string{"GIT_DIR=" + path, "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"},
		settings: slices.Concat(r.fileSettings, []setting{
			{"core.quotePath", "false"}, {"core.safecrlf", "false"}, {"core.fsyncMethod", "batch"}, {"core.bigFileThreshold", "8m"},
		}),
	}}
	for _, folder := range []string{"refs", "info", "objects/info"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(path, folder), 0o700))
	}
	for name, content := range map[string]string{
		"HEAD":                    "ref: refs/heads/none\n",
		"config":                  "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = " + r.objectFormat + "\n",
		"objects/info/alternates": filepath.Join(r.dir, "objects") + "\n",
		"info/attributes":         "* !diff\n", // so that no attribute hides a text's changes as binary
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(path, name), []byte(content), 0o600))
	}
	if err = errors.Join(err, s.copyIn(filepath.Join(r.dir, "info", "exclude"), "info/exclude")); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *scratch) close() { _ = os.RemoveAll(s.path) } // The next start removes what is left.

// keeping makes s store its objects in the repository.
func (s *scratch) keeping(r *repository) {
	s.git = s.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(r.dir, "objects"))
}

// copyIndex gives s a worktree's index, which says what is tracked and spares it reading the files that are unchanged.
func (s *scratch) copyIndex(gitDir string) error {
	entries, err := os.ReadDir(gitDir)
	for _, entry := range entries {
		if isPart, _ := filepath.Match("sharedindex.*", entry.Name()); isPart || entry.Name() == "index" {
			err = errors.Join(err, s.copyIn(filepath.Join(gitDir, entry.Name()), entry.Name()))
		}
	}
	return err
}

// copyIn copies a file, if it exists, with its time: by that of the index, git knows which entries to doubt.
func (s *scratch) copyIn(from, name string) error {
	source, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A pipe in its place must not hang us.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxOutputBytes {
		return cmp.Or(err, fmt.Errorf("%s is no plain file of up to 128 MiB", from))
	}
	copied, err := os.Create(filepath.Join(s.path, name))
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chtimes(copied.Name(), info.ModTime(), info.ModTime()))
}

// commit stores a tree as the child of parent, and returns parent itself if that has the same files.
func (s *scratch) commit(ctx context.Context, tree, parent, message string) (string, error) {
	if before, err := s.run(ctx, "rev-parse", "--verify", parent+"^{tree}"); err != nil || before == tree {
		return parent, err
	}
	return s.run(ctx, "commit-tree", "-p", parent, "-m", message, tree)
}
