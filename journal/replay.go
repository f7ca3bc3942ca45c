package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

// replayFolder is where a store is replayed, inside the folder that it is for.
const replayFolder = FileName + ".restoring"

// Replay builds a store from another's feed, for the server's own parts. Its types are internal and may change
// in any release. Every commit keeps its numbers, its time and its place in the order, and one that breaks off is
// left out. Then the numbers jump as a backup's do, finish gets the store, and the store is verified.
//
// It appears in dir whole and on disk, or not at all. If dir has a store, Replay returns [fs.ErrExist].
// An error of the source or of finish is returned as it is.
func Replay(dir string, opts Options, from commits.Source, finish func(*Journal) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := lockFolder(dir, alone)
	if err != nil {
		return explain(dir, err)
	}
	defer lock.Close()
	if _, err := os.Lstat(filepath.Join(dir, FileName)); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s: %w", filepath.Join(dir, FileName), fs.ErrExist))
	}
	draft := filepath.Join(dir, replayFolder)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer os.RemoveAll(draft)

	j, err := Open(draft, opts)
	if err != nil {
		return err
	}
	if err = j.replay(from); err == nil {
		err = finish(j)
	}
	if err := cmp.Or(err, j.Close()); err != nil {
		return err
	}
	file := filepath.Join(draft, FileName)
	if err := cmp.Or(orFull(syncPath(file)), Verify(draft, opts)); err != nil {
		return err
	}
	if err := os.Rename(file, filepath.Join(dir, FileName)); err != nil {
		return err
	}
	_ = syncPath(filepath.Dir(dir)) // which need not be readable
	return syncPath(dir)
}

func (j *Journal) replay(from commits.Source) error {
	st := j.store
	st.disk.betweenWrites(func() { st.disk.db.NoSync, st.disk.db.NoGrowSync = true, true }) // Nothing relies on it until it is whole.
	if err := st.order.adopt(from.StoreID, from.Forgotten); err != nil {
		return advise(err)
	}
	next, stop := iter.Pull2(from.Entries)
	defer stop()
	r := replayer{Journal: j, next: next, deleted: map[Stream]bool{}}
	var err error
	for r.advance(); r.more && err == nil; {
		err = r.commit()
	}
	if err := cmp.Or(r.sourceErr, err, r.flush()); err != nil {
		return err
	}
	st.disk.betweenWrites(func() { st.clock.script = nil; st.order.beginEra(rand.Uint64()) })
	return advise(st.disk.write(st.clock.raiseFloor, nil))
}

// replayer makes another store's commits again, by the journal's usual ways and with a clock that follows a script.
type replayer struct {
	*Journal
	next      func() (commits.Entry, error, bool)
	entry     commits.Entry // the next that is not used yet
	more      bool
	sourceErr error

	era     *uint64
	deleted map[Stream]bool // so far, and not made again

	group      []*request // appends that are to share a commit
	moments    []moment
	groupBytes int
}

func (r *replayer) advance() {
	if r.entry, r.sourceErr, r.more = r.next(); r.sourceErr != nil {
		r.more = false
	}
}

var errBrokenOff = errors.New("the commit broke off")

// record returns the next record of the commit at a time.
func (r *replayer) record(at int64) (_ Record, last bool, err error) {
	e := r.entry
	if !r.more || e.At != at {
		return Record{}, false, errBrokenOff
	}
	r.advance()
	return Record(e.Record), e.Last, nil
}

func (r *replayer) commit() error {
	e := r.entry
	s := Stream{Kind(e.Kind), e.ID}
	if r.era == nil || *r.era != e.Era {
		if err := r.flush(); err != nil {
			return err
		}
		r.era = new(e.Era)
		r.store.disk.betweenWrites(func() { r.store.order.beginEra(e.Era) })
	}
	if e.Action == commits.Deleted {
		r.advance()
		return r.delete(s, e.At)
	}
	err := r.write(s, e)
	if errors.Is(err, errBrokenOff) {
		return nil
	}
	return err
}

// write makes an import also of what only an import can have been, as an order that was
// derived from the records calls it an append: a stream's first commit, if it is large or skips numbers.
func (r *replayer) write(s Stream, first commits.Entry) error {
	req := &request{stream: s}
	for last, mayBeNew := false, true; !last; {
		var record Record
		var err error
		if record, last, err = r.record(first.At); err != nil {
			return err
		}
		skips := record.Seq != first.Record.Seq+uint64(len(req.records))
		req.records, req.size = append(req.records, record), req.size+entrySize(record)
		if skips || first.Action == commits.Imported || r.deleted[s] {
			return r.importRest(s, first.At, req.records, last)
		}
		if mayBeNew && req.size >= r.store.tuning.commitBytes {
			if err := r.flush(); err != nil {
				return err
			}
			if _, err := r.Head(s); errors.Is(err, ErrNotFound) {
				return r.importRest(s, first.At, req.records, last)
			}
			mayBeNew = false
		}
	}
	r.group, r.moments = append(r.group, req), append(r.moments, moment{first.At, first.Record.Seq})
	if r.groupBytes += req.size; r.groupBytes < r.store.tuning.commitBytes {
		return nil
	}
	return r.flush()
}

func (r *replayer) flush() error {
	group := r.group
	if len(group) == 0 {
		return nil
	}
	// A replay outruns the filer, and the file would keep the room that so long a log has taken.
	if err := r.filer.awaitBacklogBelow(r.store.tuning.fileAt / 2); err != nil {
		return advise(err)
	}
	r.setScript(r.moments...)
	r.group, r.moments, r.groupBytes = nil, nil, 0
	r.committer.finish(group) // Its goroutine has nothing to do.
	for _, req := range group {
		if req.err != nil {
			return advise(req.err)
		}
	}
	return nil
}

func (r *replayer) setScript(moments ...moment) {
	r.store.disk.betweenWrites(func() { r.store.clock.script = moments })
}

// importRest imports the records that have been read of a commit and, unless those were all, the rest.
func (r *replayer) importRest(s Stream, at int64, read []Record, last bool) error {
	if err := r.flush(); err != nil {
		return err
	}
	r.setScript(moment{at: read[0].Time.UnixNano()}, moment{at: at})
	_, err := r.Import(s, func(yield func(Record, error) bool) {
		for _, record := range read {
			if !yield(record, nil) {
				return
			}
		}
		for !last {
			var record Record
			var err error
			if record, last, err = r.record(at); !yield(record, err) || err != nil {
				return
			}
		}
	})
	if err == nil {
		delete(r.deleted, s)
	}
	return err
}

// delete also keeps the deletion of a stream that has never shown, since followers may have seen it.
func (r *replayer) delete(s Stream, at int64) error {
	if err := r.flush(); err != nil {
		return err
	}
	r.setScript(moment{at: at})
	switch err := r.Delete(s); {
	case err == nil:
		r.deleted[s] = true
		return nil
	case !errors.Is(err, ErrNotFound):
		return err
	}
	o := r.store.order
	return advise(o.write(func(tx *bbolt.Tx, v *orderView) error { return o.addDeletion(tx, v, s, 0) }, nil))
}
