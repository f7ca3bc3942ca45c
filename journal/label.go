package journal

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"

	"go.etcd.io/bbolt"
)

// Label puts a stream in a list, which [Journal.Walk] reads in time that does not depend on other streams.
type Label struct {
	Name string // the list's; 1 to MaxKeyBytes bytes
	// Seq, if set, is the record that gave the stream this label. The stream is then listed by that
	// record's time, and once for each such record. Otherwise it is listed by its time of activity.
	Seq uint64
}

// Labeller is a [FoldState] that has labels. Like Next, Labels holds up all writing. Labels are stored with
// the snapshot, so a fold that changes them has to refuse its earlier snapshots. The one exception
// is an unfinished stream that was stored with none, as in format 1: it is given its labels at each start.
type Labeller interface {
	Labels() []Label
}

// labels are a stream's labels as its head stores them. Being a string, they leave [Head] comparable.
type labels string

// timedLabel is a label, and the time of its record if it names one.
type timedLabel struct {
	Label
	nanos int64
}

func appendLabel(buf []byte, l timedLabel) []byte {
	buf = append(append(buf, byte(len(l.Name))), l.Name...)
	return binary.AppendUvarint(binary.AppendUvarint(buf, l.Seq), uint64(l.nanos))
}

// all stops at a label that is malformed.
func (ls labels) all() iter.Seq[timedLabel] {
	return func(yield func(timedLabel) bool) {
		for rest := string(ls); rest != "" && len(rest) > int(rest[0]); {
			end := 1 + int(rest[0])
			name := rest[1:end]
			seq, afterSeq, hasSeq := cutUvarint(rest[end:])
			nanos, next, hasTime := cutUvarint(afterSeq)
			if !hasSeq || !hasTime || !yield(timedLabel{Label{name, seq}, int64(nanos)}) {
				return
			}
			rest = next
		}
	}
}

func cutUvarint(text string) (n uint64, rest string, ok bool) {
	n, width := binary.Uvarint([]byte(text[:min(len(text), binary.MaxVarintLen64)]))
	return n, text[max(width, 0):], width > 0
}

// find returns the time that is stored with a label.
func (ls labels) find(wanted Label) (nanos int64, ok bool) {
	for l := range ls.all() {
		if l.Label == wanted {
			return l.nanos, true
		}
	}
	return 0, false
}

func (ls labels) count() (n int) {
	for range ls.all() {
		n++
	}
	return n
}

// relabel returns the labels of h's state. timeOf gives the time of a record that h has no label for yet.
// The caller catches a panic of the fold.
func (h Head) relabel(timeOf func(seq uint64) int64) (labels, error) {
	state, ok := h.Summary.(Labeller)
	if !ok {
		return "", nil
	}
	var buf []byte
	for _, l := range state.Labels() {
		if l.Name == "" || len(l.Name) > MaxKeyBytes {
			return "", fmt.Errorf("%w: a label of %s is empty or over %d bytes", ErrInvalid, h.Stream, MaxKeyBytes)
		}
		var nanos int64
		if l.Seq != 0 {
			if nanos, ok = h.labels.find(l); !ok {
				nanos = timeOf(l.Seq)
			}
		}
		buf = appendLabel(buf, timedLabel{l, nanos})
	}
	return labels(buf), nil
}

// mayLackLabels is true of a stored head that could be from before there were labels, and need some.
func (h Head) mayLackLabels() bool { return h.unfinished && h.labels == "" }

// labelsFromRows is relabel for a stored head, whose records are filed.
func (h Head) labelsFromRows(tx *bbolt.Tx) (_ labels, err error) {
	defer catchPanic(&err, "the fold", h.Stream)
	return h.relabel(func(seq uint64) int64 {
		// The row may be damaged, which its readers are told.
		return cmp.Or(unixNano(filedRecord(tx, h.Stream, seq).Time), h.written)
	})
}
