package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// maxFiles bounds the files of a session, and so the work of its forks and its deletion.
const maxFiles = 10_000

// Upload is a file to add to a session.
type Upload struct {
	Name      string    // may be empty
	MediaType string    // in lower case and with no parameters, such as "image/png"
	Content   io.Reader // from 1 byte to 256 MiB
}

// AddFile stores a file in a session, live or stored, all or nothing. Blocks of that session's input can then
// name it. No lock is held while the content is read, and the content stands for origin's Body.
func (r *Registry) AddFile(ctx context.Context, id uuid.UUID, upload Upload, origin Origin) (fileID uuid.UUID, size int64, err error) {
	file := files.File{ID: uuid.New(), Name: upload.Name, MediaType: upload.MediaType}
	if err := r.admitFile(id, file); err != nil {
		return uuid.Nil, 0, err
	}
	content, sum := io.LimitReader(stoppable{upload.Content, r.stopped(ctx)}, files.MaxBytes+1), sha256.New()
	if origin.Key != "" {
		content = io.TeeReader(content, sum)
	}
	change := r.files.Begin(id)
	defer change.Settle()
	if file.Size, err = change.Put(ctx, file.ID, content); err != nil {
		return uuid.Nil, 0, err
	}

	origin.Body = fmt.Appendf(sum.Sum(nil), "%q %q", file.Name, file.MediaType)
	receipt, err := r.once(origin, "file "+id.String(), func(c claim) (Receipt, error) {
		receipt := Receipt{id, file.ID}
		return receipt, r.with(ctx, id, func(s *session) error { return s.addFile(ctx, file, c, receipt) })
	})
	if err != nil {
		return uuid.Nil, 0, err
	}
	return receipt.CommandID, file.Size, nil
}

// admitFile refuses, before the content is read, what could not be stored after it.
func (r *Registry) admitFile(id uuid.UUID, file files.File) error {
	_, state, err := r.reader.State(id)
	if err != nil {
		return err
	}
	trial := (&session{id: id, state: state}).batch()
	file.Size = 1
	if trial.addFile(file); trial.err != nil {
		return asFieldError(trial.err)
	}
	if state.Files >= maxFiles {
		return FieldError{"files", "a session may have 10,000"}
	}
	return r.journal.Room()
}

// filesOf reads no records of a session that has no files.
func (r *Registry) filesOf(session uuid.UUID) ([]files.File, error) {
	if _, state, err := r.reader.State(session); err == nil && state.Files == 0 {
		return nil, nil
	}
	list, err := r.files.List(session)
	if errors.Is(err, journal.ErrNotFound) {
		err = reader.SessionNotFoundError{SessionID: session}
	}
	return list, err
}

func (s *session) addFile(ctx context.Context, file files.File, c claim, receipt Receipt) error {
	if err := s.load(); err != nil {
		return err
	}
	b := s.batch()
	b.addFile(file)
	c.record(b, receipt)
	return asFieldError(s.commit(ctx, b))
}

func (b *batch) addFile(file files.File) {
	b.add(file.Event())
	b.records[len(b.records)-1].Key = files.Key(b.session, file.ID)
}

// stoppable is a reader that fails once stopped does.
type stoppable struct {
	content io.Reader
	stopped func() error
}

func (r stoppable) Read(p []byte) (int, error) {
	if err := r.stopped(); err != nil {
		return 0, err
	}
	return r.content.Read(p)
}

// Input has the content of the files that it names. If one cannot be read, the turn fails then and there.
func (h handle) Input() []event.Block {
	t := h.turn
	blocks, err := t.session.registry.files.Load(h.SessionID(), t.input)
	if err != nil {
		failure := &agent.Failure{Kind: "file_unreadable", Message: "A file of this input cannot be read.", Cause: err}
		_ = t.do(func() error { return t.end(t.session.batch(), failure) }) // If that fails, so will the agent's writes.
		return t.input
	}
	return blocks
}

// loadWhatIsLeft is for a conversation's history, which a lost file must not end: a note takes its place.
func (r *Registry) loadWhatIsLeft(session uuid.UUID, blocks []event.Block) ([]event.Block, error) {
	loaded, err := r.files.Load(session, blocks)
	if !files.IsLost(err) {
		return loaded, err
	}
	loaded = nil
	for _, b := range blocks {
		one, err := r.files.Load(session, []event.Block{b})
		if files.IsLost(err) {
			one = []event.Block{files.Absent(b)}
		} else if err != nil {
			return nil, err
		}
		loaded = append(loaded, one...)
	}
	return loaded, nil
}
