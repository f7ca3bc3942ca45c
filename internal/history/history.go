// Package history reads a session's transcript from the journal turn by turn, the
// newest first, and only as far back as the caller goes. It skips what a rewind has set aside.
package history

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Session is a session's stream in a journal.
type Session struct {
	Journal *journal.Journal
	Stream  journal.Stream
	Before  uint64 // if set, only the records below this number are read
}

// Turns yields whole turns, and ends after an error.
func (s Session) Turns() iter.Seq2[*transcript.Turn, error] {
	return s.turns(func(start journal.Record) ([]byte, error) { return bytes.Clone(start.Data), nil })
}

// copier takes what is to be decoded of a TurnStarted, while the journal holds it.
type copier func(start journal.Record) ([]byte, error)

func (s Session) turns(copyStart copier) iter.Seq2[*transcript.Turn, error] {
	return readTurns(s, copyStart, turnOf)
}

// readTurns yields what read makes of each turn's records.
func readTurns[T any](s Session, copyStart copier, read func([]journal.Record) (*T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for before := cmp.Or(s.Before, math.MaxUint64); ; {
			records, setAsideFrom, err := s.turnBefore(before, copyStart)
			if err == nil && 0 < setAsideFrom && setAsideFrom < before {
				before = setAsideFrom
				continue
			}
			if records == nil && err == nil {
				return
			}
			var turn *T
			if err == nil {
				turn, err = read(records)
			}
			if !yield(turn, err) || err != nil {
				return
			}
			before = records[0].Seq
		}
	}
}

// turnBefore copies the last turn that starts below before, oldest record first. It is nil if there is
// none, or if a rewind has set that turn aside: then the conversation goes on below setAsideFrom.
func (s Session) turnBefore(before uint64, copyStart copier) (records []journal.Record, setAsideFrom uint64, err error) {
	var started bool
	var copyErr error
	_, err = s.Journal.ScanBack(s.Stream, before, func(record journal.Record) bool {
		copied := journal.Record{Seq: record.Seq, Tag: record.Tag}
		switch t := event.TypeOf(record.Tag); {
		case t == event.TurnStarted:
			started = true
			copied.Data, copyErr = copyStart(record)
		case t == event.Rewound:
			setAsideFrom, copyErr = strconv.ParseUint(string(jsonscan.Get(record.Data, "from_journal_seq")), 10, 64)
			return false
		case transcript.Decodes(t):
			copied.Data = bytes.Clone(record.Data)
		case record.Private:
			return true
		}
		records = append(records, copied)
		return !started
	})
	if err = cmp.Or(err, copyErr); err != nil || !started {
		return nil, setAsideFrom, err
	}
	slices.Reverse(records)
	return records, 0, nil
}

// turnOf takes the records of one turn, from its TurnStarted on.
func turnOf(records []journal.Record) (*transcript.Turn, error) {
	var builder transcript.Builder
	var turns []*transcript.Turn
	for _, record := range records {
		changes, err := builder.Stored(event.TypeOf(record.Tag), record.Data)
		if err != nil {
			return nil, err
		}
		turns = transcript.Collect(turns, changes)
	}
	return turns[0], nil
}
