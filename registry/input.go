package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/journal/event"
)

// Submit stores input, and returns its command id. It starts a turn now, or waits for one of its own.
// A block that names a file is given, in place, the media type and the name that it lacks.
func (r *Registry) Submit(ctx context.Context, id uuid.UUID, blocks []event.Block, origin Origin) (uuid.UUID, error) {
	receipt, err := r.once(origin, "input "+id.String(), func(c claim) (Receipt, error) {
		receipt := Receipt{id, uuid.New()}
		return receipt, r.withLive(ctx, id, func(s *session) error { return s.submit(ctx, blocks, c, receipt) })
	})
	return receipt.CommandID, err
}

func (s *session) submit(ctx context.Context, blocks []event.Block, c claim, receipt Receipt) error {
	if len(blocks) == 0 {
		return BlockError{Reason: "input needs at least one block"}
	}
	if err := s.admit(blocks); err != nil {
		return err
	}
	if s.state.QueueFull() {
		return ErrQueueFull
	}
	b := s.batch()
	started := s.addInput(b, receipt.CommandID, event.Message{Blocks: blocks})
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.launch(started)
	return nil
}

// addInput adds a turn's start to b, or else the input's place in the queue. Then it returns nil.
func (s *session) addInput(b *batch, command uuid.UUID, input event.Message) *turn {
	if b.after.Archived {
		b.add(event.Event{Type: event.SessionUpdated, Archived: new(false)})
	}
	if b.after.Unfinished() || s.registry.draining.Load() {
		b.add(b.inputEvent(event.InputQueued, command, input))
		return nil
	}
	return s.openTurn(b, command, input)
}

// CheckBlocks refuses the kinds of block that no user may send, whatever the session's agent. Its error is a [BlockError].
func CheckBlocks(blocks []event.Block) error {
	if i := slices.IndexFunc(blocks, func(b event.Block) bool { return !b.Type.FromUser() }); i >= 0 {
		return BlockError{i, "type must be text, image, audio or document"}
	}
	return nil
}

// admit refuses new work that the agent cannot take or the store has no room for.
func (s *session) admit(blocks []event.Block) error { return s.admitWithFilesOf(s.id, blocks) }

func (s *session) admitWithFilesOf(holder uuid.UUID, blocks []event.Block) error {
	if err := CheckBlocks(blocks); err != nil {
		return err
	}
	accepter, choosy := s.agent.(agent.Accepter)
	var fileBytes, textBytes int64
	for i, b := range blocks {
		var taken bool
		judge := func(b event.Block) { taken = b.Type == event.TextBlock || choosy && accepter.Accepts(b) }
		if !files.NamesFile(b) {
			judge(b)
		} else {
			file, err := s.registry.findFile(holder, b, i)
			if err != nil {
				return err
			}
			if fileBytes += file.Size; fileBytes > files.MaxBytes {
				return BlockError{i, files.ErrTooLarge.Error()}
			}
			blocks[i] = files.Label(b, file)
			err = s.registry.files.Sample(blocks[i], file, func(b event.Block) { judge(b); textBytes += int64(len(b.Text)) })
			if err != nil {
				return err
			}
		}
		if textBytes > files.MaxTextBytes {
			return BlockError{i, "the text files of one input may have 32 MiB together"}
		}
		if !taken {
			return BlockError{i, "this session's agent cannot take this " + string(b.Type) + " block"}
		}
	}
	return s.registry.journal.Room()
}

// findFile returns the file that the block with an index names.
func (r *Registry) findFile(session uuid.UUID, b event.Block, index int) (files.File, error) {
	if b.Text != "" || len(b.Data) > 0 || b.Source.URL != "" || len(b.Source.Data) > 0 {
		return files.File{}, BlockError{index, "a block with a file_id has no text, data or url beside it"}
	}
	file, err := r.files.Find(session, b.File())
	if errors.Is(err, files.ErrNotFound) {
		err = BlockError{index, "file_id must name a file that was uploaded to this session"}
	}
	return file, err
}
