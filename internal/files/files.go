// Package files keeps uploaded files in the journal.
//
// A file is a stream of its own: a secret for its links, its bytes in chunks, and the ids of the sessions
// that may have it, so that forks share it. A session has a file if it has a FileAdded event for it.
// That event is the only truth, and a file that no session has is deleted, also after a crash.
package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// MaxBytes bounds one file, and the files of one input together, since an agent may hold them all.
const MaxBytes = 256 << 20

// Errors of reading.
var (
	ErrNotFound = errors.New("the session has no such file")
	ErrTooLarge = errors.New("the files of one input may have 256 MiB together")
)

// The records of a file's stream, in their order. The tags are part of the stored format.
const (
	secretTag   = 1
	chunkTag    = 2
	uploaderTag = 3 // the session that it came with
	sharerTag   = 4 // one that it was given to later
)

// chunkBytes lets two rows fill eight pages. Larger rows would be written again with their neighbours.
const chunkBytes = 16<<10 - 128

// File describes a file of a session. Its JSON is that of the FileAdded event.
type File struct {
	ID        uuid.UUID `json:"file_id"`
	Name      string    `json:"name"`
	MediaType string    `json:"media_type"`
	Size      int64     `json:"size"`
}

// Event is the FileAdded that gives f to a session, in a record with f's [Key].
func (f File) Event() event.Event {
	return event.Event{Type: event.FileAdded, FileID: f.ID, Name: f.Name, MediaType: f.MediaType, Size: f.Size}
}

// Key is the [journal.Record.Key] of a FileAdded.
func Key(session, file uuid.UUID) string { return "file " + string(session[:]) + string(file[:]) }

func streamOf(file uuid.UUID) journal.Stream { return journal.Stream{Kind: event.FileStream, ID: file} }

// Reader reads the files in a journal. It is safe for concurrent use.
type Reader struct{ Journal *journal.Journal }

// Find describes a session's file. Another session's is [ErrNotFound], like one that does not exist.
func (r Reader) Find(session, id uuid.UUID) (f File, err error) {
	_, added, err := r.Journal.Find(event.SessionStream, Key(session, id))
	if err != nil {
		return f, named(err)
	}
	err = json.Unmarshal(added.Data, &f)
	return f, err
}

func named(err error) error {
	if errors.Is(err, journal.ErrNotFound) {
		return ErrNotFound
	}
	return err
}

// Open is Find with the file's bytes, which are read as they are asked for and hold no transaction open.
func (r Reader) Open(session, id uuid.UUID) (File, io.Reader, error) {
	f, err := r.Find(session, id)
	if err != nil {
		return f, nil, err
	}
	return f, r.content(id), nil
}

// Read returns up to limit of a file's first bytes.
func (r Reader) Read(f File, limit int64) ([]byte, error) {
	data := make([]byte, min(f.Size, limit))
	if _, err := io.ReadFull(r.content(f.ID), data); err != nil {
		return nil, fmt.Errorf("reading the file %s: %w", f.ID, err)
	}
	return data, nil
}

// List returns a session's files, the oldest first. With an error, it returns those that came before it.
func (r Reader) List(session uuid.UUID) (list []File, err error) {
	const page = 1024 // records, so that no transaction lasts long
	for from, more := uint64(1), true; more && err == nil; {
		seen := 0
		var decodeErr error
		_, err = r.Journal.Scan(journal.Stream{Kind: event.SessionStream, ID: session}, from, func(record journal.Record) bool {
			if event.TypeOf(record.Tag) == event.FileAdded {
				var f File
				decodeErr = json.Unmarshal(record.Data, &f)
				list = append(list, f)
			}
			from, seen = record.Seq+1, seen+1
			return seen < page && decodeErr == nil
		})
		more, err = seen == page, errors.Join(err, decodeErr)
	}
	return list, err
}

func (r Reader) content(id uuid.UUID) io.Reader {
	return &content{journal: r.Journal, stream: streamOf(id)}
}

// content copies a file's chunks straight into its caller's buffer.
type content struct {
	journal *journal.Journal
	stream  journal.Stream
	seq     uint64 // of the record to go on with
	offset  int    // in that record
}

func (c *content) Read(p []byte) (n int, err error) {
	var ended bool
	p = p[:min(len(p), 64*chunkBytes)]
	_, err = c.journal.Scan(c.stream, c.seq, func(record journal.Record) bool {
		if ended = record.Tag >= uploaderTag; record.Tag != chunkTag {
			return !ended
		}
		copied := copy(p[n:], record.Data[c.offset:])
		n, c.seq, c.offset = n+copied, record.Seq, c.offset+copied
		if c.offset == len(record.Data) {
			c.seq, c.offset = record.Seq+1, 0
		}
		return n < len(p)
	})
	if ended {
		return n, io.EOF
	}
	return n, named(err)
}
