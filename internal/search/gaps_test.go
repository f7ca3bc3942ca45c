package search

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// spoilRecords flips a bit in the first row of a session, in a closed store.
func spoilRecords(store string, session uuid.UUID) error {
	db, err := bbolt.Open(store, 0o600, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bbolt.Tx) error {
		rows := tx.Bucket([]byte("rows"))
		key, value := rows.Cursor().Seek(append([]byte{byte(reader.Stream(session).Kind)}, session[:]...))
		value = bytes.Clone(value)
		value[len(value)/2] ^= 1
		return rows.Put(key, value)
	}), db.Close())
}

func TestADamagedRecordCostsOnlyItsSession(t *testing.T) {
	for _, remedy := range []string{"a backup", "a deletion"} {
		t.Run(remedy, func(t *testing.T) {
			r := newRig(t)
			victim := r.start(registry.NewSession{Owner: "alice"}, "otter of alice")
			bystander := r.start(registry.NewSession{Owner: "bob"}, "otter of bob")
			r.close()
			store := filepath.Join(r.opts.Dir, journal.FileName)
			backup, err := os.ReadFile(store)
			r.must(err)
			r.must(spoilRecords(store, victim))
			r.must(Remove(r.opts.Dir))
			log, warnings := counting("damaged part")
			r.opts.Log = log
			r.open()

			for range 2 { // The second time, the index is the saved one.
				for _, q := range []Query{{Text: "otter", Session: bystander}, {Text: "otter", Filter: reader.Filter{Owner: "bob"}}} {
					if got := fmt.Sprint(shown(r.find(q))); got != "[[otter] of bob]" {
						t.Errorf("%+v finds %s", q, got)
					}
				}
				for _, q := range []Query{{Text: "otter"}, {Text: "otter", Session: victim}, {Text: "otter", Filter: reader.Filter{Owner: "alice"}}} {
					if r.findNow(q).Complete {
						t.Errorf("%+v is complete", q)
					}
				}
				r.reopen(func() {})
			}
			if warnings.Load() != 1 {
				t.Errorf("it warned %d times", warnings.Load())
			}

			if remedy == "a deletion" {
				r.must(r.live.Delete(t.Context(), victim))
				r.finds("otter", "[otter] of bob")
				return
			}
			r.close()
			r.must(os.WriteFile(store, backup, 0o600))
			r.open()
			r.finds("otter", "[otter] of bob", "[otter] of alice")
		})
	}
}
