package reader

import (
	"cmp"
	"mime"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/journal/event"
)

func init() {
	define(rule{check: checkFile, note: func(s *State, _ uint64, _ event.Type) { s.Files++ }}, event.FileAdded)
}

func checkFile(_ *Machine, e *event.Event) string {
	bare, _, err := mime.ParseMediaType(e.MediaType)
	return cmp.Or(
		unless(e.FileID != uuid.Nil, "FileAdded needs file_id"),
		unless(isText(e.Name, maxIDBytes), "name: it may have 255 bytes of text"),
		unless(err == nil && bare == e.MediaType && len(bare) <= maxIDBytes, "media_type: it must be like image/png, in up to 255 bytes"),
		unless(e.Size > 0 && e.Size <= files.MaxBytes, "size: a file has from 1 byte to 256 MiB"))
}

// Files reads the sessions' uploaded files.
func (r *Reader) Files() files.Reader { return files.Reader{Journal: r.journal} }
