package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// draftPattern names the files that are being written. They lie beside the groups, so no list shows them.
const draftPattern = ".draft-*"

// folder keeps each object in a file that only its owner can read.
type folder struct {
	root string
	// seen is set once root has existed. If it then goes, it is absent, as an unmounted disk is, and is not made again.
	seen        atomic.Bool
	clearDrafts sync.Once
}

func openFolder(root string) (Store, error) {
	root, err := filepath.Abs(root)
	return &folder{root: root}, err
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) Secrets() []string { return nil }

// checkRoot fails if the root has gone, or is no folder.
func (f *folder) checkRoot() error {
	info, err := os.Stat(f.root)
	switch {
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is not a folder", f.root)
	case err == nil:
		f.seen.Store(true)
	case errors.Is(err, fs.ErrNotExist) && f.seen.Load():
		return fmt.Errorf("the folder %s has gone; mount it again, or create it to begin anew", f.root)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

func (f *folder) Create(ctx context.Context, name string, data []byte) error {
	file := f.path(name)
	if err := errors.Join(ctx.Err(), f.checkRoot()); err != nil {
		return err
	}
	if err := makeFolder(filepath.Dir(file)); err != nil {
		return err
	}
	f.clearDrafts.Do(func() { // A kill may have left some, with text that is to be forgotten.
		drafts, _ := fs.Glob(os.DirFS(f.root), draftPattern)
		_ = f.Delete(ctx, drafts...)
	})
	draft, err := os.CreateTemp(f.root, draftPattern)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces a file.
	if err := os.Link(draft.Name(), file); errors.Is(err, fs.ErrExist) {
		return ErrTaken
	} else if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(file))
}

// makeFolder is [os.MkdirAll] with the syncs that make it last.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (f *folder) Read(ctx context.Context, name string) ([]byte, error) {
	if err := errors.Join(ctx.Err(), f.checkRoot()); err != nil {
		return nil, err
	}
	if info, err := os.Stat(f.path(name)); err == nil && info.Size() > MaxBytes {
		return nil, ErrTooLarge
	}
	data, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	return data, err
}

func (f *folder) List(_ context.Context, group string, _ int) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		entries, err := os.ReadDir(f.path(group))
		if rootErr := f.checkRoot(); rootErr != nil || errors.Is(err, fs.ErrNotExist) {
			err = rootErr
		}
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, entry := range entries {
			switch info, err := entry.Info(); {
			case errors.Is(err, fs.ErrNotExist): // deleted since
			case err != nil:
				yield(Info{}, err)
				return
			case !yield(Info{path.Join(group, entry.Name()), info.Size()}, nil):
				return
			}
		}
	}
}

func (f *folder) Delete(ctx context.Context, names ...string) error {
	changed := map[string]bool{}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := os.Remove(f.path(name)); err == nil {
			changed[filepath.Dir(f.path(name))] = true
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for dir := range changed {
		if err := syncFolder(dir); err != nil {
			return err
		}
	}
	return nil
}
