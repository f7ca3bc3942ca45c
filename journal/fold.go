package journal

import (
	"cmp"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
)

// FoldState is what a fold has made of a stream's records. It is immutable, so
// that readers can share it. It has three methods:
//   - Next returns the state after records, whose Data it must not keep. It holds up all writing, so it
//     must be quick. An error refuses their append. The result must not depend on how records are grouped.
//   - Unfinished puts the stream in [Journal.Unfinished].
//   - Snapshot encodes the state. Equal states give equal bytes.
//
// It may also be a [Labeller].
type FoldState = Summary

// Summary is the earlier name of [FoldState]. It carries the declaration,
// so that the signatures of other packages stay as they were released.
//
// Deprecated: Use [FoldState].
type Summary interface {
	Next(records []Record) (FoldState, error)
	Unfinished() bool
	Snapshot() []byte
}

// Fold decodes a snapshot, which it must not keep; an empty one gives the state of no
// records. Snapshots are caches: a fold refuses those of its earlier versions with an
// error, and the journal then makes them again from the records, once, in the background.
type Fold func(snapshot []byte) (FoldState, error)

// folds gives streams their heads. No fold is called outside this file and label.go.
type folds struct {
	byKind map[Kind]Fold
	stale  signal // raised when a stored snapshot was of no use
}

func (f *folds) has(kind Kind) bool { return f.byKind[kind] != nil }

// decode calls the fold of a stream that has one.
func (f *folds) decode(s Stream, snapshot []byte) (_ FoldState, err error) {
	defer catchPanic(&err, "the fold", s)
	return f.byKind[s.Kind](snapshot)
}

// restore returns the state in a stored snapshot, or nil if that has to be made again.
func (f *folds) restore(s Stream, snapshot []byte) (FoldState, error) {
	if len(snapshot) == 0 {
		return nil, nil
	}
	state, err := f.decode(s, snapshot)
	if err == nil || errors.Is(err, errPanicked) {
		return state, err
	}
	return nil, nil
}

// restoreHead completes a stored head. Its Summary stays nil if the snapshot has to be made again.
func (f *folds) restoreHead(tx *bbolt.Tx, h Head, snapshot []byte) (_ Head, err error) {
	if h.Summary, err = f.restore(h.Stream, snapshot); err == nil && h.mayLackLabels() {
		h.labels, err = h.labelsFromRows(tx)
	}
	return h, err
}

// emptyHead is the head of a stream with no records.
func (f *folds) emptyHead(s Stream) (h Head, err error) {
	if h.Stream = s; f.has(s.Kind) {
		h.Summary, err = f.decode(s, nil)
	}
	return h, err
}

// filedHead is a stream's head as the disk has it. Its Tip is 0 if there is none.
func (f *folds) filedHead(tx *bbolt.Tx, s Stream) (h Head, err error) {
	h, snapshot, ok := storedHead(tx, s)
	if ok {
		if !f.has(s.Kind) {
			return h, nil
		}
		if h, err = f.restoreHead(tx, h, snapshot); h.Summary != nil || err != nil {
			return h, err
		}
		f.stale.raise()
	}
	err = guard(func() (err error) {
		switch {
		case ok:
			h, err = f.refold(tx, s, h.Tip)
		case isFiled(tx, s):
			h, err = f.refold(tx, s, lastRow)
		default:
			h, err = f.emptyHead(s)
		}
		return err
	})
	return h, err
}

// refold computes a stream's head from its rows up to tip.
func (f *folds) refold(tx *bbolt.Tx, s Stream, tip uint64) (Head, error) {
	h, foldErr := f.emptyHead(s)
	if foldErr != nil {
		return Head{}, foldErr
	}
	_, err := scanRows(tx, 1, tip, &visitor{stream: s, visit: func(r Record) bool {
		h, foldErr = h.with(row{r, h.Tip})
		return foldErr == nil
	}})
	return h, cmp.Or(err, foldErr)
}

// after returns h with records added, which are numbered and have one time.
func (h Head) after(records []Record) (_ Head, err error) {
	for _, r := range records {
		if h.Tip == 0 || (!r.Private && !r.Quiet) {
			h.Active = r.Time
		}
		if !r.Private {
			h.LastPublic = r.Seq
		}
		h.Tip, h.written = r.Seq, r.Time.UnixNano()
	}
	if h.Summary == nil {
		return h, nil
	}
	defer catchPanic(&err, "the fold", h.Stream)
	state, err := h.Summary.Next(records)
	if err != nil {
		return Head{}, fmt.Errorf("%w: folding %s: %w", ErrInvalid, h.Stream, err)
	}
	h.Summary, h.unfinished = state, state.Unfinished()
	if h.labels, err = h.relabel(func(uint64) int64 { return h.written }); err != nil {
		return Head{}, err
	}
	return h, nil
}

// with is after for a stored row, which has to link to h's tip and was folded once before.
func (h Head) with(r row) (Head, error) {
	if r.prev != h.Tip {
		return Head{}, missing(h.Stream, r.prev)
	}
	next, err := h.after([]Record{r.Record})
	if errors.Is(err, ErrInvalid) {
		err = damaged("record %d of %s cannot be folded again (%v)", r.Seq, h.Stream, err)
	}
	return next, err
}

// snapshot is empty for a stream with no fold.
func (h Head) snapshot() (_ []byte, err error) {
	if h.Summary == nil {
		return nil, nil
	}
	defer catchPanic(&err, "the fold", h.Stream)
	return h.Summary.Snapshot(), nil
}
