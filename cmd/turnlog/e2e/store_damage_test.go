//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

func storeFile(data string) string { return filepath.Join(data, journal.FileName) }

func storeRead(t *testing.T, data string) []byte {
	t.Helper()
	content, err := os.ReadFile(storeFile(data))
	harness.Must(t, err)
	return content
}

func storeWrite(t *testing.T, data string, content []byte) string {
	t.Helper()
	harness.Must(t, os.WriteFile(storeFile(data), content, 0o600))
	return data
}

// storeFirstBlock returns a session's first filed records, as they lie in the file.
func storeFirstBlock(t *testing.T, data string, session uuid.UUID) (block []byte) {
	t.Helper()
	db, err := bbolt.Open(storeFile(data), 0, &bbolt.Options{ReadOnly: true})
	harness.Must(t, err)
	harness.Must(t, errors.Join(db.View(func(tx *bbolt.Tx) error {
		_, value := tx.Bucket([]byte("rows")).Cursor().Seek(append([]byte{byte(event.SessionStream)}, session[:]...))
		block = bytes.Clone(value)
		return nil
	}), db.Close()))
	return block
}

// storeWantResult checks a command's exit code and words, and that it did not panic.
func storeWantResult(t *testing.T, result harness.Result, code int, words ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Code != code || strings.Contains(output, "goroutine ") ||
		slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(output, word) }) {
		t.Fatalf("want the exit code %d and %q, got %d and:\n%s", code, words, result.Code, output)
	}
}

func TestDamagedRowCostsOnlyItsSession(t *testing.T) {
	for _, where := range []string{"filed", "in the log"} {
		t.Run(where, func(t *testing.T) {
			s := harness.Start(t, harness.Options{})
			u := newDemoUser(t, s)
			victim, other := u.start("/tool victim-text", event.GateOpened), u.start("other", event.SessionIdle)
			if where == "filed" {
				harness.Must(t, s.Stop())
				block := storeFirstBlock(t, s.Data, victim)
				storeWrite(t, s.Data, bytes.ReplaceAll(storeRead(t, s.Data), block, slices.Concat(block[:40], []byte{^block[40]}, block[41:])))
			} else {
				s.Kill()
				storeWrite(t, s.Data, bytes.ReplaceAll(storeRead(t, s.Data), []byte(`victim-text"`), []byte(`victim-teXt"`)))
			}
			storeWantResult(t, harness.Run(t, "verify", "--data", s.Data), 1, victim.String(), "checksum", "--salvage")

			harness.Must(t, s.Restart())
			harness.Eventually(t, "the scrub to find it before any read", func() bool {
				metrics, err := s.Metrics()
				return err == nil && metrics["turnlog_scrub_damaged"] == 1 && strings.Contains(s.Log(), "the scrub found damage")
			})
			_, err := u.Journal(u.ctx, victim, 0, 1000)
			storeWantStatus(t, err, http.StatusInternalServerError)
			harness.Eventually(t, "the cause in the log", func() bool { return strings.Contains(s.Log(), victim.String()+" fails its checksum") })
			_, listErr := u.List(u.ctx, 0, 10)
			_, gatesErr := u.Gates(u.ctx)
			harness.Must(t, errors.Join(listErr, gatesErr, u.Ready(u.ctx), u.Restore(u.ctx, other)))
			u.say(other, "goes on")
			harness.Eventually(t, "search to go on past the damage", func() bool {
				return strings.Contains(s.Run(t, "search", "goes on").Stdout, "goes on")
			})

			// Once it is deleted, the store is whole again, as the clean-up verifies.
			harness.Must(t, u.Delete(u.ctx, victim))
			harness.Eventually(t, "its rows to go", func() bool {
				harness.Must(t, s.Stop())
				err := s.Verify(s.Data)
				harness.Must(t, s.Restart())
				return err == nil
			})
		})
	}
}

func TestStartNamesDamageAndTheNextStep(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	var spared []uuid.UUID // by the damage below
	for range 24 {
		spared = append(spared, u.start("filler", event.SessionIdle))
	}
	victim := u.start("victim-text", event.SessionIdle)
	serve := func(data string) harness.Result {
		return harness.Run(t, "serve", "--addr", "127.0.0.1:0", "--data", data)
	}
	for _, result := range []harness.Result{serve(s.Data), harness.Run(t, "verify", "--data", s.Data), harness.Run(t, "compact", "--data", s.Data)} {
		storeWantResult(t, result, 1, "in use by another process", "stop that one")
	}
	harness.Must(t, errors.Join(s.Stop(), s.Restart()))
	u.start("after filing", event.SessionIdle) // It is lost too if its id sorts into the damaged page, where it may have had rows.
	s.Kill()
	whole, block := storeRead(t, s.Data), storeFirstBlock(t, s.Data, victim)

	newer := storeWrite(t, t.TempDir(), whole)
	db, err := bbolt.Open(storeFile(newer), 0o600, nil)
	harness.Must(t, err)
	harness.Must(t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("turnlog-format"), []byte{7: 3})
	}), db.Close()))
	storeWantResult(t, serve(newer), 1, "newer Turnlog", "format 3", "upgrade")
	storeWantResult(t, serve(storeWrite(t, t.TempDir(), nil)), 1, "is empty", "backup")
	storeWantResult(t, serve(storeWrite(t, t.TempDir(), whole[:5*os.Getpagesize()])), 1, "truncated", "backup")
	storeWantResult(t, serve(storeWrite(t, t.TempDir(), []byte("SQLite format 3\x00"))), 1, "not a Turnlog store", "another folder")

	for page := range slices.Chunk(whole, os.Getpagesize()) {
		if bytes.Contains(page, block[:40]) {
			spared = slices.DeleteFunc(spared, func(id uuid.UUID) bool { return bytes.Contains(page, id[:]) })
			clear(page)
		}
	}
	storeWantResult(t, serve(storeWrite(t, s.Data, whole)), 1, "damaged", "page", "turnlog compact --salvage")
	storeWantResult(t, harness.Run(t, "compact", "--data", s.Data), 1, "damaged", "--salvage")
	storeWantResult(t, harness.Run(t, "compact", "--salvage", "--data", s.Data), 0, "passed over", "old file is kept")
	harness.Must(t, s.Restart())
	list, err := u.List(u.ctx, 0, 100)
	if harness.Must(t, err); len(spared) == 0 || len(list.Sessions) < len(spared) {
		t.Errorf("%d sessions were salvaged, and %d had no part in a damaged page", len(list.Sessions), len(spared))
	}
	for _, session := range spared {
		u.await(session, event.SessionIdle)
	}
}
