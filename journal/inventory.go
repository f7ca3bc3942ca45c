package journal

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"go.etcd.io/bbolt"
)

// inspection is a store that was opened in spite of any damage, to be checked or copied.
type inspection struct {
	reader
	numbers  numbers
	problems []error // damage that is not just one stream's
}

// note adds a problem, unless it is nil or reads like one that is known.
func (in *inspection) note(err error) {
	if err != nil && !slices.ContainsFunc(in.problems, func(known error) bool { return known.Error() == err.Error() }) {
		in.problems = append(in.problems, err)
	}
}

// inspect opens the store in dir for reading, by [survey.open] or [survey.openDefused].
func inspect(dir string, opts Options, mode lockMode, open func(survey) (*bbolt.DB, error)) (*inspection, error) {
	lock, err := lockFolder(dir, mode)
	if err != nil {
		return nil, err
	}
	var db *bbolt.DB
	s, err := surveyStore(dir)
	if err == nil {
		db, err = open(s)
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	opts.ReadOnly = true
	in := &inspection{reader: newJournal(db, lock, opts, defaultTuning).reader}
	in.note(s.damage)
	stored, problems := loader{in.store}.load()
	in.numbers = stored
	for _, problem := range problems {
		if errors.Is(problem, errPanicked) { // Memory is incomplete, and nothing could be concluded from it.
			return nil, errors.Join(problem, in.disk.close())
		}
		in.note(problem)
	}
	return in, nil
}

// inventory returns every stream as it stood at one moment, in the order of their
// keys. After an error, which is damage, some may be missing.
func (rd reader) inventory() ([]tail, error) { return rd.inventoryAt(func() {}) }

// inventoryAt is inventory, and calls moment at that moment, under disk.writeMu.
func (rd reader) inventoryAt(moment func()) (streams []tail, err error) {
	if trap := rd.disk.trap.Load(); trap != nil {
		return nil, *trap
	}
	var (
		tx     *bbolt.Tx
		found  = map[Stream]tail{}
		hidden map[Stream]hiddenStream
	)
	rd.disk.betweenWrites(func() { // so that the disk shows nothing that memory does not
		tx, err = rd.disk.db.Begin(false)
		hidden = maps.Clone(rd.memory.hidden)
		moment()
		for s, t := range rd.memory.tails {
			found[s] = *t
		}
	})
	if err != nil {
		return nil, ErrClosed
	}
	defer func() { _ = tx.Rollback() }()

	add := func(s Stream) {
		_, known := found[s]
		if _, isHidden := hidden[s]; known || isHidden {
			return
		}
		var t tail
		var whole bool
		if t.head, _, whole = storedHead(tx, s); !whole {
			t.head, t.damage = rd.folds.filedHead(tx, s)
		}
		if t.head.Stream, t.filed = s, t.head.Tip; t.filed > 0 || t.damage != nil {
			found[s] = t
		}
	}
	// Either bucket names every stream, so one makes up for damage to the other.
	err = cmp.Or(eachStream(tx, headsBucket, add), eachStream(tx, rowsBucket, add))
	return slices.SortedFunc(maps.Values(found), func(a, b tail) int { return a.head.Stream.compare(b.head.Stream) }), err
}

func (s Stream) compare(other Stream) int {
	return cmp.Or(cmp.Compare(s.Kind, other.Kind), bytes.Compare(s.ID[:], other.ID[:]))
}

// eachStream visits the streams that a bucket's keys start with.
func eachStream(tx *bbolt.Tx, bucket []byte, visit func(Stream)) error {
	return guard(func() error {
		var past []byte
		c := tx.Bucket(bucket).Cursor()
		for key, _ := c.First(); key != nil; key, _ = c.Seek(past) {
			if len(key) < streamSize || bytes.Compare(key, past) < 0 {
				return damaged("the %s have a key that is malformed or out of order", bucket)
			}
			visit(streamOf(key))
			past = append(streamOf(key).rowKey(math.MaxUint64), 0)
			if bytes.Compare(key, past) >= 0 {
				past = append(bytes.Clone(key), 0)
			}
		}
		return nil
	})
}
