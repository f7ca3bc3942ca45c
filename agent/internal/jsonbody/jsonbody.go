// Package jsonbody is the JSON body of a request, with files that are loaded one at a time as it is sent.
package jsonbody

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"hash/maphash"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
)

// fileMark stands on each side of a file's number in the JSON text. It never leaves
// the process, so no message can hold it.
var fileMark = rand.Text()

var bodySeed = maphash.MakeSeed()

// Body is an encoded request. It holds its text, and one file at a time while it is being sent.
type Body struct {
	Size int    // in bytes, as sent
	Held int    // the most bytes that it keeps in memory
	Sum  uint64 // the same for equal requests

	wasRead atomic.Bool

	mu      sync.Mutex // The transport may still read after the response has come.
	pieces  [][]byte   // text, a file's number, text, and so on; nil once freed
	files   []file
	loadErr error
}

type file struct {
	size int
	load func() ([]byte, error)
}

// File returns what stands for a file's base64 text, which has size bytes, until the body is read.
// It must come to be in a string of the value that is encoded.
func (b *Body) File(size int, load func() ([]byte, error)) string {
	b.files = append(b.files, file{size, load})
	return fileMark + strconv.Itoa(len(b.files)-1) + fileMark
}

// Encode makes value the body.
func (b *Body) Encode(value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	b.pieces, b.Sum = bytes.Split(text.Bytes(), []byte(fileMark)), maphash.Bytes(bodySeed, text.Bytes())
	for i, piece := range b.pieces {
		if i%2 == 0 {
			b.Size += len(piece)
		} else {
			size := b.fileAt(i).size
			b.Size, b.Held = b.Size+size, max(b.Held, size)
		}
	}
	b.Held += text.Cap()
	return nil
}

// piece returns the nth run of bytes to send.
func (b *Body) piece(n int) (piece []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case n >= len(b.pieces):
		return nil, io.ErrUnexpectedEOF
	case n%2 == 0:
		return b.pieces[n], nil
	}
	piece, b.loadErr = b.fileAt(n).load()
	return piece, b.loadErr
}

func (b *Body) fileAt(n int) file {
	number, _ := strconv.Atoi(string(b.pieces[n])) // File wrote it.
	return b.files[number]
}

// Free lets go of the text, and returns why a file could not be loaded.
func (b *Body) Free() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pieces, b.files = nil, nil
	return b.loadErr
}

// WasRead reports whether the latest reader has come to the end.
func (b *Body) WasRead() bool { return b.wasRead.Load() }

// Open returns a reader from the start.
func (b *Body) Open() io.ReadCloser {
	b.wasRead.Store(false)
	return io.NopCloser(&bodyReader{body: b, left: b.Size})
}

type bodyReader struct {
	body *Body
	next int
	rest []byte
	left int // A quick server may answer, and so free the body, before the transport has seen its end.
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	for ; len(r.rest) == 0; r.next++ {
		if r.rest, err = r.body.piece(r.next); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.rest)
	if r.rest, r.left = r.rest[n:], r.left-n; r.left == 0 {
		r.rest = nil
		r.body.wasRead.Store(true)
	}
	return n, nil
}
