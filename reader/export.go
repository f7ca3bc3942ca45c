package reader

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// An export is JSON Lines: a header, a line for each public event, and an end mark. Version 2
// adds a line for the session's instructions, and lines for the bytes of its files.
// docs/cli.md has the format. Every later Turnlog reads every earlier version of it.
const (
	exportVersion = 2
	checkKey      = "check"
	checkBytes    = 8
	exportPage    = 256
)

// Export writes a session's public events, up to the last one that is stored now, with its instructions
// and its files, in the form that [ReadExport] reads. It writes nothing if the session is not found.
func (r *Reader) Export(session uuid.UUID, w io.Writer) error {
	head, state, err := r.State(session)
	if err != nil {
		return err
	}
	return r.export(session, head.LastPublic, state.revisions().settings.instructions, w)
}

// ExportForEndUser is [Reader.Export] without the instructions.
func (r *Reader) ExportForEndUser(session uuid.UUID, w io.Writer) error {
	head, _, err := r.State(session)
	if err != nil {
		return err
	}
	return r.export(session, head.LastPublic, 0, w)
}

// export writes the events up to last and, unless it is 0, the record instructions, which an event always follows.
func (r *Reader) export(session uuid.UUID, last, instructions uint64, w io.Writer) error {
	out := exportWriter{w: w}
	if err := out.line(fmt.Appendf(nil, `{"turnlog_export":%d,"session_id":"%s"}`, exportVersion, session)); err != nil {
		return err
	}
	for entry, err := range r.entriesUpTo(session, last) {
		if err == nil && 0 < instructions && instructions < entry.JournalSeq {
			err, instructions = r.exportInstructions(session, instructions, &out), 0
		}
		if err == nil {
			err = out.line(bytes.ToValidUTF8(entry.AppendJSON(nil), []byte("\ufffd")))
		}
		if err == nil && entry.Type == event.FileAdded {
			err = r.exportFile(session, entry.Event, &out)
		}
		if err != nil {
			return err
		}
	}
	return out.line([]byte(`{"end":true}`))
}

func (r *Reader) exportInstructions(session uuid.UUID, seq uint64, out *exportWriter) error {
	saved, err := r.journal.Get(Stream(session), seq)
	if err != nil {
		return named(session, err)
	}
	text, err := event.Marshal(string(saved.Data))
	if err != nil {
		return err
	}
	return out.line(fmt.Appendf(nil, `{"journal_seq":%d,"instructions":%s}`, seq, text))
}

// entriesUpTo copies a page at a time, so that a slow caller holds no transaction open.
func (r *Reader) entriesUpTo(session uuid.UUID, last uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for end := (PageEnd{}); !end.Done && end.Next <= last; {
			var page []Entry
			var err error
			end, err = r.Journal(session, end.Next, exportPage, func(e Entry) {
				e.Event = bytes.Clone(e.Event)
				page = append(page, e)
			})
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range page {
				if e.JournalSeq > last || !yield(e, nil) {
					return
				}
			}
		}
	}
}

type exportWriter struct {
	w     io.Writer
	check string // of the last line
}

// line writes a JSON object with its check added.
func (e *exportWriter) line(object []byte) error {
	fields, err := fieldsOf(object)
	if err != nil {
		return err
	}
	e.check = nextCheck(e.check, fields)
	_, err = fmt.Fprintf(e.w, "%s,%q:%q}\n", object[:len(object)-1], checkKey, e.check)
	return err
}

func fieldsOf(object []byte) (fields map[string]any, err error) {
	dec := json.NewDecoder(bytes.NewReader(object))
	dec.UseNumber()
	err = dec.Decode(&fields)
	return fields, err
}

// nextCheck covers a line's values and, through the check before it, every earlier
// line. Spacing, the order of keys and the spelling of escapes do not change it.
func nextCheck(previous string, fields map[string]any) string {
	sum := sha256.Sum256(appendValue([]byte(previous), fields))
	return hex.EncodeToString(sum[:checkBytes])
}

// appendValue spells a decoded JSON value in one way, which no change to a JSON encoder can affect.
func appendValue(buf []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		buf = append(buf, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			buf = appendValue(appendValue(buf, key), v[key])
		}
		return append(buf, '}')
	case []any:
		buf = append(buf, '[')
		for _, item := range v {
			buf = appendValue(buf, item)
		}
		return append(buf, ']')
	case string:
		return fmt.Appendf(buf, "%d:%s", len(v), v)
	case nil:
		return append(buf, "null;"...)
	}
	return fmt.Appendf(buf, "%v;", value) // true, false, or a number as it was written
}
