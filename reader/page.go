package reader

import (
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// maxPageBytes ends a page, unless it has no event yet.
const maxPageBytes = 8 << 20

func entryOf(r journal.Record) Entry {
	return Entry{JournalSeq: r.Seq, Event: r.Data, Type: event.TypeOf(r.Tag)}
}

// PageEnd says how to go on after a page.
type PageEnd struct {
	Next uint64 // the cursor for the next page, also when Done
	Done bool   // nothing remains
}

// Journal visits up to limit of a session's events, from the number from on. An
// entry's Event lasts for the call, and visit must be quick: it should copy, not send.
func (r *Reader) Journal(session uuid.UUID, from uint64, limit int, visit func(Entry)) (PageEnd, error) {
	end, last, err := page(r.journal.Scan, session, from, limit, visit)
	if last != 0 {
		end.Next = last + 1
	}
	return end, err
}

// History is [Reader.Journal] backwards: it visits the events below the number before, newest first.
func (r *Reader) History(session uuid.UUID, before uint64, limit int, visit func(Entry)) (PageEnd, error) {
	end, last, err := page(r.journal.ScanBack, session, before, limit, visit)
	if last != 0 {
		end.Next = last
	}
	return end, err
}

type scanner func(journal.Stream, uint64, func(journal.Record) bool) (journal.Head, error)

func page(scan scanner, session uuid.UUID, cursor uint64, limit int, visit func(Entry)) (end PageEnd, last uint64, err error) {
	end = PageEnd{Next: cursor, Done: true}
	count, size := 0, 0
	_, err = scan(Stream(session), cursor, func(r journal.Record) bool {
		if r.Private {
			return true
		}
		size += len(r.Data) + len(`{"journal_seq":18446744073709551615,"event":},`)
		if count == limit || (count > 0 && size > maxPageBytes) {
			end.Done = false
			return false
		}
		visit(entryOf(r))
		count, last = count+1, r.Seq
		return true
	})
	return end, last, named(session, err)
}

// peek shows look a stored event where it lies. look must be quick, and must not keep it.
func (r *Reader) peek(session uuid.UUID, seq uint64, look func(data []byte)) error {
	found := false
	_, err := r.journal.Scan(Stream(session), seq, func(record journal.Record) bool {
		if found = record.Seq == seq; found {
			look(record.Data)
		}
		return false
	})
	if err == nil && !found {
		err = journal.ErrNotFound
	}
	return named(session, err)
}
