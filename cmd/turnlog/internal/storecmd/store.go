// Package storecmd holds the subcommands that look after a store: verify, compact, backup and restore.
package storecmd

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/term"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/journal"
)

func options() journal.Options { return journal.Options{Folds: turnlog.Folds()} }

// Folder is the flag that finds a store.
type Folder struct {
	Data string `default:"data" type:"path" placeholder:"DIR" help:"The store's folder (${default}). No server may be writing to it."`
}

func (f Folder) path() string { return filepath.Join(f.Data, journal.FileName) }

// check explains a folder that is a file, such as a backup.
func (f Folder) check() error {
	if info, err := os.Stat(f.Data); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; give --data a folder that holds the store as %s", f.Data, journal.FileName)
	}
	return nil
}

// size is 0 if there is no store, which the journal then explains.
func (f Folder) size() int64 {
	info, err := os.Stat(f.path())
	if err != nil {
		return 0
	}
	return info.Size()
}

func mebibytes(n int64) string { return fmt.Sprintf("%.2f MiB", float64(n)/(1<<20)) }

// progress reports on standard error: in place on a terminal, and a line a second elsewhere.
type progress struct {
	last    time.Time
	inPlace bool
}

func newProgress() *progress { return &progress{inPlace: term.IsTerminal(int(os.Stderr.Fd()))} }

const clearLine = "\r\x1b[K"

func (p *progress) show(format string, args ...any) {
	pause, layout := time.Second, format+"\n"
	if p.inPlace {
		pause, layout = pause/10, clearLine+format
	}
	if time.Since(p.last) >= pause {
		p.last = time.Now()
		fmt.Fprintf(os.Stderr, layout, args...)
	}
}

// clear makes way for other output.
func (p *progress) clear() {
	if p.last = (time.Time{}); p.inPlace {
		fmt.Fprint(os.Stderr, clearLine)
	}
}
