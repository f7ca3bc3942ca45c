package files

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// MaxTextBytes bounds the text documents of one input together, since they are copied on their way to a model.
const MaxTextBytes = 32 << 20

const (
	sniffBytes   = 512 // as much as [http.DetectContentType] looks at
	loadingBytes = 64 << 20
)

// NamesFile reports whether a block has a file in place of its content.
func NamesFile(b event.Block) bool { return b.File() != uuid.Nil }

// Inline returns the bytes that an image, audio or document block holds itself.
func Inline(b event.Block) []byte {
	switch {
	case b.Type == event.ImageBlock:
		return b.Source.Data
	case b.Type == event.DocumentBlock && len(b.Data) == 0:
		return []byte(b.Text)
	}
	return b.Data
}

// Label gives a block that names f the media type and the name that it lacks.
func Label(b event.Block, f File) event.Block {
	if b.MediaType = cmp.Or(b.MediaType, f.MediaType); b.Type == event.DocumentBlock {
		b.Name = cmp.Or(b.Name, f.Name)
	}
	return b
}

// loading bounds the bytes of the whole files that are being read at once. Memory is the process's, and so is this.
// Nothing is held while an agent runs, so a turn that waits at a gate keeps no other from its files.
var loading = semaphore.NewWeighted(loadingBytes)

// startLoading waits for room to read size bytes.
func startLoading(size int64) (done func()) {
	size = min(size, loadingBytes)
	_ = loading.Acquire(context.Background(), size) // It fails only when its context ends.
	return func() { loading.Release(size) }
}

// Load returns one input's blocks with the content of their files, as if it had come inline. It changes
// none of them, and reads a file once however often it is named.
func (r Reader) Load(session uuid.UUID, blocks []event.Block) ([]event.Block, error) {
	if !slices.ContainsFunc(blocks, NamesFile) {
		return blocks, nil
	}
	named, total := map[int]File{}, int64(0)
	for i, b := range blocks {
		if NamesFile(b) {
			f, err := r.Find(session, b.File())
			if err != nil {
				return nil, err
			}
			named[i], total = f, total+f.Size
		}
	}
	if total > MaxBytes {
		return nil, ErrTooLarge
	}
	defer startLoading(total)()
	loaded, contents := slices.Clone(blocks), map[uuid.UUID][]byte{}
	for i, f := range named {
		if contents[f.ID] == nil {
			data, err := r.Read(f, f.Size)
			if err != nil {
				return nil, err
			}
			contents[f.ID] = data
		}
		loaded[i] = withContent(blocks[i], contents[f.ID])
	}
	return loaded, nil
}

// Sample shows look a block that names f with enough of it to judge it by: its first bytes,
// or all of a document that begins like text, since its rest decides. look must be quick.
func (r Reader) Sample(b event.Block, f File, look func(event.Block)) error {
	data, err := r.Read(f, sniffBytes)
	if err == nil && b.Type == event.DocumentBlock && beginsLikeText(data) {
		defer startLoading(f.Size)()
		data, err = r.Read(f, f.Size)
	}
	if err == nil {
		look(withContent(b, data))
	}
	return err
}

// IsLost reports whether err says that a file is damaged, or was left out by a salvage.
func IsLost(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, journal.ErrDamaged) }

// Absent stands for a file of an earlier turn that an agent does not get.
func Absent(b event.Block) event.Block {
	return event.Text("[A file of the type " + string(b.Type) + " was here. It is not available.]")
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
