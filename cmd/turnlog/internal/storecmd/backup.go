package storecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/journal"
)

// Backup is "turnlog backup".
type Backup struct {
	cli.Remote
	File string `arg:"" type:"path" help:"Write the copy here. An older file is replaced only by a whole one."`
}

// Run downloads a copy of the server's store, checks it, and only then gives it its name.
func (c *Backup) Run(ctx context.Context) error {
	if err := c.checkTarget(); err != nil {
		return err
	}
	parent := filepath.Dir(c.File)
	dir, err := os.MkdirTemp(parent, ".turnlog-backup-")
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", parent, errors.Unwrap(err))
	}
	defer os.RemoveAll(dir)

	draft, progress := Folder{dir}, newProgress()
	err = c.download(ctx, draft.path(), progress)
	if progress.clear(); err == nil {
		progress.show("checking the copy")
		if err = journal.Verify(dir, options()); err != nil {
			err = fmt.Errorf("what arrived is not a whole store: %s", cli.SafeLine(err.Error()))
		}
		progress.clear()
	}
	if err != nil {
		return fmt.Errorf("%w; %s was not written", err, c.File)
	}
	size := draft.size()
	if err := os.Rename(draft.path(), c.File); err != nil {
		return err
	}
	if err := syncDir(parent); err != nil {
		return err
	}
	fmt.Printf("wrote %s (%s)\n", c.File, mebibytes(size))
	return nil
}

// checkTarget refuses to replace anything but a plain file that no server is writing to.
func (c *Backup) checkTarget() error {
	if c.File == "-" {
		return errors.New("a backup is checked before it is kept, so it needs a file; GET /v1/backup streams one")
	}
	info, err := os.Stat(c.File)
	if err != nil {
		return nil // If it is not just missing, writing beside it says why.
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name the file to write", c.File)
	}
	if filepath.Base(c.File) != journal.FileName {
		return nil
	}
	j, err := journal.Open(filepath.Dir(c.File), journal.Options{ReadOnly: true})
	if errors.Is(err, journal.ErrLocked) {
		return fmt.Errorf("%s is a running server's store; name another file", c.File)
	}
	if err != nil {
		return nil
	}
	return j.Close()
}

func (c *Backup) download(ctx context.Context, path string, progress *progress) error {
	client, err := c.Client()
	if err != nil {
		return err
	}
	progress.show("waiting for the server to make a copy")
	body, size, err := client.Backup(ctx)
	if err != nil {
		return c.Explain(err)
	}
	defer body.Close()
	progress.clear()

	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	received, err := io.Copy(f, io.TeeReader(body, &meter{progress: progress, total: size}))
	if err != nil {
		return fmt.Errorf("the download stopped after %s: %w", mebibytes(received), err)
	}
	return f.Sync()
}

// meter counts the bytes that are written to it.
type meter struct {
	progress    *progress
	done, total int64 // total is -1 if a proxy has hidden it
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	m.progress.show("received %s of %s", mebibytes(m.done), mebibytes(max(m.total, m.done)))
	return len(p), nil
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
