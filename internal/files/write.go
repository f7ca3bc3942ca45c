package files

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/journal"
)

// ErrOtherBytes refuses a file whose id the store has, with other content.
var ErrOtherBytes = errors.New("the store has another file with this id")

// shareWidth is how many files are shared at once, so that they share commits.
const shareWidth = 64

// Put stores a file for the session to take, and returns its size. If the store has
// the file, as when a session and its fork are both imported, the session gets to share it.
func (c *Change) Put(ctx context.Context, id uuid.UUID, content io.Reader) (size int64, err error) {
	if err := c.Note(ctx, File{ID: id}); err != nil {
		return 0, err
	}
	switch _, err := c.store.Journal.Head(streamOf(id)); {
	case err == nil:
		return c.shareIfSame(ctx, id, content)
	case !errors.Is(err, journal.ErrNotFound):
		return 0, err
	}
	_, err = c.store.Journal.Import(streamOf(id), func(yield func(journal.Record, error) bool) {
		var seq uint64
		put := func(tag uint8, data []byte) bool {
			seq++
			return yield(journal.Record{Seq: seq, Tag: tag, Private: true, Data: data}, nil)
		}
		chunk := make([]byte, chunkBytes)
		for more := put(secretTag, []byte(rand.Text())); more; {
			n, err := fill(chunk, content)
			if size += int64(n); err != nil {
				yield(journal.Record{}, err)
				return
			}
			if more = n == 0 || put(chunkTag, chunk[:n]); more && n < len(chunk) {
				put(uploaderTag, c.session[:])
				return
			}
		}
	})
	if errors.Is(err, journal.ErrExists) {
		err = fmt.Errorf("%w: another import is bringing the file %s", journal.ErrBusy, id)
	}
	return size, err
}

// fill reads until buf is full or r ends. [io.ReadFull] would not tell that end from a body that was cut off.
func fill(buf []byte, r io.Reader) (n int, err error) {
	for n < len(buf) && err == nil {
		var read int
		read, err = r.Read(buf[n:])
		n += read
	}
	if err == io.EOF { // A reader's own end is never wrapped, and a wrapped one is a failure.
		err = nil
	}
	return n, err
}

func (c *Change) shareIfSame(ctx context.Context, id uuid.UUID, content io.Reader) (size int64, err error) {
	offered, stored := sha256.New(), sha256.New()
	if size, err = io.Copy(offered, content); err != nil {
		return 0, err
	}
	if _, err := io.Copy(stored, c.store.content(id)); err != nil {
		return 0, err
	}
	if !bytes.Equal(offered.Sum(nil), stored.Sum(nil)) {
		return 0, ErrOtherBytes
	}
	return size, c.share(ctx, id)
}

// Share readies stored files for the session to take. It passes over any that is lost, or went with
// its last session: if the session that has them still exists afterwards, none went that way.
func (c *Change) Share(ctx context.Context, list []File) error {
	if err := c.Note(ctx, list...); err != nil {
		return err
	}
	var sharing errgroup.Group
	sharing.SetLimit(shareWidth)
	for _, f := range list {
		sharing.Go(func() error {
			if err := c.share(ctx, f.ID); !IsLost(err) {
				return err
			}
			return nil
		})
	}
	return sharing.Wait()
}

// share takes a file that is noted, so it cannot go between the look and the append, which would start it anew.
func (c *Change) share(ctx context.Context, id uuid.UUID) error {
	_, err := c.store.Journal.Head(streamOf(id))
	if err == nil {
		_, err = c.store.Journal.Append(ctx, streamOf(id), journal.Record{Tag: sharerTag, Private: true, Data: c.session[:]})
	}
	return named(err)
}
