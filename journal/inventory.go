package journal

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"go.etcd.io/bbolt"
)

// inspection is a store that was opened in spite of any damage, to be checked or copied.
type inspection struct {
	*Journal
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
	in := &inspection{Journal: newJournal(db, lock, opts, defaultTuning)}
	in.note(s.damage)
	stored, problems := in.load()
	in.numbers = stored
	for _, problem := range problems {
		in.note(problem)
	}
	return in, nil
}

// inventory returns every stream as it stood at one moment, in the order of their
// keys. After an error, which is damage, some may be missing.
func (j *Journal) inventory() (streams []tail, err error) {
	j.writeMu.Lock() // so that the disk shows nothing that memory does not
	tx, err := j.db.Begin(false)
	found, hidden := make(map[Stream]tail, len(j.tails)), maps.Clone(j.hidden)
	for s, t := range j.tails {
		found[s] = *t
	}
	j.writeMu.Unlock()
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
			t.head, t.damage = j.filedHead(tx, s)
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

// reread checks and folds a stream from its first record, and returns the head that
// this gives. It passes each run of entries to keep, outside any transaction.
func (j *Journal) reread(t *tail, keep func(run []byte) error) (Head, error) {
	s := t.head.Stream
	h, err := j.emptyHead(s)
	for err = cmp.Or(t.damage, err); err == nil && h.Tip < t.head.Tip; {
		var run []byte
		var foldErr error
		err = j.scan(t, h.Tip+1, func(r Record) bool {
			run = appendEntry(run, s, h.Tip, r)
			h, foldErr = h.with(row{r, h.Tip})
			return foldErr == nil && len(run) < j.tuning.txBytes
		})
		if err = cmp.Or(err, foldErr); err == nil {
			err = keep(run)
		}
	}
	return h, err
}
