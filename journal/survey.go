package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

// beyondSalvage is damage that leaves nothing in a file readable.
type beyondSalvage struct{ error }

func (e beyondSalvage) Unwrap() error { return e.error }

// survey is what a store's bytes say about it, before bbolt is trusted with them.
type survey struct {
	path   string
	damage error         // to its headers, its length or its pages
	traps  []pages.Patch // If there are any, bbolt must not even read the file.
}

func surveyStore(dir string) (s survey, err error) {
	s.path = filepath.Join(dir, FileName)
	f, err := os.Open(s.path)
	if err != nil {
		return s, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return s, err
	case !info.Mode().IsRegular():
		return s, ErrForeignFile
	case info.Size() == 0:
		return s, errEmpty
	}
	content, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return s, fmt.Errorf("mapping the file: %w", err)
	}
	defer func() { _ = syscall.Munmap(content) }()
	err = s.read(content)
	return s, err
}

// read guards each pass over the content, since a read error comes as a fault.
func (s *survey) read(content []byte) error {
	var file *pages.File
	s.damage = guard(func() (err error) {
		if file, err = pages.Open(content); err == nil {
			err = file.Check()
		}
		return pageError(err)
	})
	if s.damage == nil || file == nil {
		return s.damage
	}
	return guard(func() (err error) {
		if s.traps, err = file.Traps(); err != nil {
			return beyondSalvage{s.damage}
		}
		return nil
	})
}

func pageError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pages.ErrForeign):
		return ErrForeignFile
	}
	return damaged("%v", err)
}

// open opens the file for reading. Its format counts before its damage: another program's pages may be laid out otherwise.
func (s survey) open() (*bbolt.DB, error) {
	if s.traps != nil {
		return nil, s.damage
	}
	db, err := openBolt(s.path, true)
	if errors.Is(err, ErrForeignFile) || errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrLocked) {
		return nil, err
	}
	if errors.Is(err, ErrDamaged) || (err != nil && s.damage != nil) {
		return nil, beyondSalvage{cmp.Or(s.damage, err)}
	}
	return db, err
}

// openDefused is open for a file that may have traps: it then opens a patched
// copy, which has no name. The caller has the folder to itself.
func (s survey) openDefused() (*bbolt.DB, error) {
	if s.traps == nil {
		return s.open()
	}
	defused := survey{path: filepath.Join(filepath.Dir(s.path), newFileName), damage: s.damage}
	defer os.Remove(defused.path)
	if err := copyPatched(defused.path, s.path, s.traps); err != nil {
		return nil, orFull(err)
	}
	return defused.open()
}

func copyPatched(to, from string, patches []pages.Patch) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, original)
	for _, patch := range patches {
		if err == nil {
			_, err = f.WriteAt(patch.Bytes, patch.At)
		}
	}
	return errors.Join(err, f.Close())
}
