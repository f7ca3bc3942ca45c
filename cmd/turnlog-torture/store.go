package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// The sizes of a stream's key, a row's key and a log entry's prefix, in the format of docs/storage.md.
const streamSize, keySize, prefixSize = 17, 25, 33

func viewStore(data string, view func(*bbolt.Tx) error) error {
	db, err := bbolt.Open(filepath.Join(data, journal.FileName), 0, &bbolt.Options{ReadOnly: true, Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(view)
}

// isInMidFiling reports whether the log holds a record that is also filed.
func isInMidFiling(data string) (found bool, err error) {
	err = viewStore(data, func(tx *bbolt.Tx) error {
		var pieces [][]byte
		err := tx.Bucket([]byte("log")).ForEach(func(_, piece []byte) error { pieces = append(pieces, piece); return nil })
		for log := bytes.Join(pieces, nil); len(log) > 0 && !found; log = log[prefixSize+binary.BigEndian.Uint32(log[keySize:]):] {
			found = tx.Bucket([]byte("rows")).Get(log[:keySize]) != nil
		}
		return err
	})
	return found, err
}

// auditLeftovers checks that no fork or upload that a kill cut off has left rows, whether or not a route would show them.
func auditLeftovers(data string, n totals) error {
	streams := map[string]bool{}
	err := viewStore(data, func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("rows")).ForEach(func(key, _ []byte) error { streams[string(key[:streamSize])] = true; return nil })
	})
	if err != nil {
		return err
	}
	return checkStreams(streams, n)
}

// checkStreams takes the keys of the streams that have rows.
func checkStreams(streams map[string]bool, n totals) error {
	counts := map[journal.Kind]int{}
	for key := range streams {
		counts[journal.Kind(key[0])]++
	}
	if sessions, files, notes := counts[event.SessionStream], counts[event.FileStream], counts[event.FileNoteStream]; sessions != n.sessions || files != n.files || notes > 0 {
		return fmt.Errorf("the store has rows of %d sessions, %d files and %d unsettled uploads, and %d sessions and %d files were acknowledged", sessions, files, notes, n.sessions, n.files)
	}
	return nil
}
