package history

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// earlierTextBytes bounds what one pass over a conversation reads of the documents of turns that have ended.
const earlierTextBytes = 16 << 20

// uploads gives the inputs of one pass their files.
type uploads struct {
	stored   files.Reader
	session  uuid.UUID
	textLeft int64
}

// add puts a note in the place of an ended turn's file that is lost, or is text for which there is no room.
func (u *uploads) add(input *turns.Message, isOpen bool) error {
	for i, b := range input.Blocks {
		if !files.NamesFile(b) {
			continue
		}
		file, err := u.stored.Find(u.session, b.File())
		switch {
		case err != nil:
		case b.Type == event.ImageBlock:
			input.Images[i], err = u.image(file)
		case b.Type == event.DocumentBlock && !isOpen && file.Size > u.textLeft:
			input.Blocks[i] = files.Absent(b)
		default:
			err = u.stored.Sample(b, file, func(sample event.Block) { input.Blocks[i] = sample })
			if loaded := input.Blocks[i]; !isOpen {
				u.textLeft -= int64(len(loaded.Text) + len(loaded.Data))
			}
		}
		if files.IsLost(err) && !isOpen {
			input.Blocks[i] = files.Absent(b)
			delete(input.Images, i)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (u *uploads) image(file files.File) (turns.Image, error) {
	size := base64.StdEncoding.EncodedLen(int(file.Size))
	start, err := u.stored.Read(file, turns.StartBytes)
	return turns.Image{Size: size, Start: start, Base64: func() ([]byte, error) {
		_, content, err := u.stored.Open(u.session, file.ID)
		if err != nil {
			return nil, err
		}
		text := bytes.NewBuffer(make([]byte, 0, size))
		encoder := base64.NewEncoder(base64.StdEncoding, text)
		_, err = io.Copy(encoder, content)
		err = cmp.Or(err, encoder.Close())
		return text.Bytes(), err
	}}, err
}

// Content refers to the bytes of a block of an input, and is zero if it has none or its file is lost.
func (s Session) Content(b event.Block) (turns.Image, error) {
	if !files.NamesFile(b) {
		return turns.ImageOf(files.Inline(b)), nil
	}
	u := uploads{stored: files.Reader{Journal: s.Journal}, session: s.Stream.ID}
	var content turns.Image
	file, err := u.stored.Find(u.session, b.File())
	if err == nil {
		content, err = u.image(file)
	}
	if files.IsLost(err) {
		return turns.Image{}, nil
	}
	return content, err
}
