package files

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// sniffBytes is as much as [http.DetectContentType] looks at.
const sniffBytes = 512

// NamesFile reports whether a block has a file in place of its content.
func NamesFile(b event.Block) bool { return b.File() != uuid.Nil }

// Label gives a block that names f the media type and the name that it lacks.
func Label(b event.Block, f File) event.Block {
	if b.MediaType = cmp.Or(b.MediaType, f.MediaType); b.Type == event.DocumentBlock {
		b.Name = cmp.Or(b.Name, f.Name)
	}
	return b
}

// Load returns one input's blocks with the content of their files, as if it had come inline. It changes none of them.
func (r Reader) Load(session uuid.UUID, blocks []event.Block) ([]event.Block, error) {
	if !slices.ContainsFunc(blocks, NamesFile) {
		return blocks, nil
	}
	loaded, total := slices.Clone(blocks), int64(0)
	for i, b := range blocks {
		if !NamesFile(b) {
			continue
		}
		f, err := r.Find(session, b.File())
		if err != nil {
			return nil, err
		}
		if total += f.Size; total > MaxBytes {
			return nil, ErrTooLarge
		}
		data, err := r.Read(f, f.Size)
		if err != nil {
			return nil, err
		}
		loaded[i] = withContent(b, data)
	}
	return loaded, nil
}

// Sample returns a block that names f with enough of it for an agent to judge:
// its first bytes, or all of a document that begins like text, since its rest decides.
func (r Reader) Sample(b event.Block, f File) (event.Block, error) {
	data, err := r.Read(f, sniffBytes)
	if err == nil && b.Type == event.DocumentBlock && beginsLikeText(data) {
		data, err = r.Read(f, f.Size)
	}
	return withContent(b, data), err
}

func beginsLikeText(data []byte) bool {
	return strings.HasPrefix(http.DetectContentType(data), "text/")
}

func withContent(b event.Block, data []byte) event.Block {
	switch {
	case b.Type == event.ImageBlock:
		b.Source.Data = data
	case b.Type == event.DocumentBlock && beginsLikeText(data) && utf8.Valid(data):
		b.Text = string(data)
	default:
		b.Data = data
	}
	return b
}
