package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
)

const (
	textTurns = 30_000
	textBytes = 1000 // of one turn
)

// compression measures as it sets up, since nothing here depends on the machine's speed.
func (b *build) compression() (plan, error) {
	texts, err := goSource(b.scaled(textTurns))
	if err != nil {
		return plan{}, err
	}
	var inUse, compacted []string
	// With the many, no filing round finds more than a turn of any session.
	for _, sessions := range []int{64, 3000} {
		name := fmt.Sprintf("real text in %d sessions: file / events' JSON", sessions)
		inUse, compacted = append(inUse, name+", in use"), append(compacted, name+", compacted")
		if err := b.sizesOf(name, b.scaled(sessions), texts); err != nil {
			return plan{}, err
		}
	}
	return plan{judge: func() {
		for i := range inUse {
			b.atMost(b.figure(inUse[i]), 0.6)
			b.atMost(b.figure(compacted[i]), 0.4)
		}
	}}, nil
}

// sizesOf has sessions take the texts in turn, and measures the whole file under the running server and after compact.
func (b *build) sizesOf(name string, sessions int, texts []string) error {
	defer b.cleanUpTo(len(b.cleanups))
	server, err := b.serve(store{})
	if err != nil {
		return err
	}
	talkers, err := b.talkers(server, sessions)
	if err != nil {
		return err
	}
	for ; len(texts) >= sessions; texts = texts[sessions:] {
		if err := load.InParallel(sessions, 64, func(i int) error { return talkers[i].turn(texts[i]) }); err != nil {
			return err
		}
	}
	path := filepath.Join(server.Data, journal.FileName)
	inUse, err := os.Stat(path)
	if err := errors.Join(err, server.Stop()); err != nil {
		return err
	}
	if _, err := outputOf("", b.binary, "compact", "--data", server.Data); err != nil {
		return err
	}
	compacted, err := os.Stat(path)
	if err != nil {
		return err
	}
	content, err := b.contentOf(server.Data)
	b.record(name+", in use", "", float64(inUse.Size())/content.Public)
	b.record(name+", compacted", "", float64(compacted.Size())/content.Public)
	return err
}

// goSource returns consecutive pieces of the toolchain's source, escaped for JSON.
// It leaves out generated files, whose tables would flatter the figures.
func goSource(count int) (texts []string, err error) {
	root, err := outputOf("", "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	err = fs.WalkDir(source, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !strings.HasSuffix(path, ".go") || len(texts) >= count {
			return err
		}
		content, err := fs.ReadFile(source, path)
		if text := string(content); !strings.Contains(text, "DO NOT EDIT") {
			for ; len(text) >= textBytes; text = text[textBytes:] {
				// The space keeps the demo agent from taking a comment's slash for a command.
				quoted, _ := json.Marshal(" " + text[:textBytes-1])
				texts = append(texts, string(quoted[1:len(quoted)-1]))
			}
		}
		return err
	})
	if err == nil && len(texts) < count {
		err = fmt.Errorf("the Go toolchain has %d kB of source, and %d are needed", len(texts), count)
	}
	return texts[:min(count, len(texts))], err
}

// coldReads reads the long session twice after a start. The first time, every block has to be decompressed.
func (b *build) coldReads() (plan, error) {
	const pages, backfill = "pages of 1,000 events through a session", "SSE backfill after a start"
	server, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	pageRate := func() (float64, error) {
		start, count := time.Now(), b.scaled(100)
		for i := range count {
			if err := send(server, http.MethodGet, fmt.Sprintf("%s/journal?limit=1000&from_journal_seq=%d", b.large.longPath(), i*1000), nil); err != nil {
				return 0, err
			}
		}
		return float64(count) / time.Since(start).Seconds(), nil
	}
	twice := func(name, unit string, measure func() (float64, error)) meter {
		return meter{name + ", warm", unit, func() (float64, error) {
			if err := errors.Join(server.Stop(), server.Restart()); err != nil {
				return 0, err
			}
			server.Client.CloseIdleConnections()
			cold, err := measure()
			if err != nil {
				return 0, err
			}
			b.record(name+", cold", unit, cold)
			return measure()
		}}
	}
	meters := []meter{twice(pages, "/s", pageRate), twice(backfill, "events/s", func() (float64, error) { return b.backfillRate(server) })}
	return plan{meters, func() {}}, nil // The warm reads have their targets in the part "reads".
}
