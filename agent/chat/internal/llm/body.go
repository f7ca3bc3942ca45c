package llm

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

// imageMark stands on each side of an image's number in the JSON text. It never leaves
// the process, so no message can hold it.
var imageMark = rand.Text()

var bodySeed = maphash.MakeSeed()

// Body is an encoded request. It holds its text, and one image at a time while it is being sent.
type Body struct {
	Size int    // in bytes, as sent
	Held int    // the most bytes that it keeps in memory
	Sum  uint64 // the same for equal requests

	wasRead atomic.Bool // to its end, by the latest reader

	mu      sync.Mutex // The transport may still read after the response has come.
	pieces  [][]byte   // text, an image's number, text, and so on; nil once freed
	images  []*Image
	loadErr error
}

// base64 returns what stands for the image's text until the body is read.
func (b *Body) base64(image *Image) string {
	b.images = append(b.images, image)
	return imageMark + strconv.Itoa(len(b.images)-1) + imageMark
}

func (b *Body) url(image *Image) string {
	if image.Load == nil {
		return image.URL
	}
	return "data:" + image.MediaType + ";base64," + b.base64(image)
}

func (b *Body) encode(all object) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(all); err != nil {
		return err
	}
	b.pieces, b.Sum = bytes.Split(text.Bytes(), []byte(imageMark)), maphash.Bytes(bodySeed, text.Bytes())
	for i := 0; i < len(b.pieces); i += 2 {
		b.Size += len(b.pieces[i])
	}
	for _, image := range b.images {
		b.Size, b.Held = b.Size+image.Size, max(b.Held, image.Size)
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
	number, _ := strconv.Atoi(string(b.pieces[n])) // base64 wrote it.
	piece, b.loadErr = b.images[number].Load()
	return piece, b.loadErr
}

// free lets go of the text, and returns why an image could not be loaded.
func (b *Body) free() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pieces, b.images = nil, nil
	return b.loadErr
}

func (b *Body) open() io.ReadCloser {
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
