package remote

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/internal/jsonbody"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// partBytes stands for the keys and ids around a part of a message.
const partBytes = 64

// encode builds a request, and the reader of its reply. The files stay in the journal until they are sent.
func (r run) encode(answers []*piece.Gate) (*jsonbody.Body, dialect.Reader, error) {
	conversation, isTrimmed, err := r.conversation()
	if err == nil && isTrimmed && answers == nil {
		err = r.turn.Notice(event.ContextTrimmed, "The conversation is over max_request_bytes, so its oldest files or turns were not sent.")
	}
	if err != nil {
		return nil, nil, err
	}
	body := &jsonbody.Body{}
	var contentErr error
	value, reader, err := r.dialect.Request(r.turn, dialect.Request{Turns: conversation, Answers: answers, Base64: func(b event.Block) string {
		content, err := r.turn.Content(b)
		if contentErr = cmp.Or(contentErr, err); err != nil || content.Size == 0 {
			return ""
		}
		return body.File(content.Size, content.Base64)
	}})
	if err = cmp.Or(err, contentErr); err != nil {
		return nil, nil, err
	}
	return body, reader, body.Encode(value)
}

// conversation returns the latest turns that fit in a request, oldest first, with the latest
// files for which there is room beside them. This turn is whole, whatever its size.
func (r run) conversation() (kept []*piece.Turn, isTrimmed bool, err error) {
	room, inlineRoom := r.opts.MaxRequestBytes, r.opts.MaxRequestBytes
	for turn, err := range r.turn.Replay() {
		if err != nil {
			return nil, false, err
		}
		size := textBytes(turn)
		if size > room && len(kept) > 0 {
			isTrimmed = true
			break
		}
		turn.Input.Blocks = slices.Clone(turn.Input.Blocks)
		for i, b := range turn.Input.Blocks { // Bytes that came inline are in memory, so too many are dropped at once.
			if inline := base64.StdEncoding.EncodedLen(len(b.Data) + len(b.Source.Data)); inline > 0 {
				if inlineRoom -= inline; inlineRoom < 0 && len(kept) > 0 {
					turn.Input.Blocks[i], isTrimmed = absent(b), true
				}
			}
		}
		kept, room = append(kept, turn), room-size
	}
	for age, turn := range kept {
		for i, b := range turn.Input.Blocks {
			content, err := r.turn.Content(b)
			if err != nil {
				return nil, false, err
			}
			if room -= content.Size; content.Size > 0 && room < 0 && age > 0 {
				turn.Input.Blocks[i], isTrimmed = absent(b), true
			} else if content.Size == 0 && b.File() != uuid.Nil {
				turn.Input.Blocks[i] = absent(b)
			}
		}
	}
	slices.Reverse(kept)
	return kept, isTrimmed, nil
}

func absent(file event.Block) event.Block {
	return event.Text("[A file of the type " + string(file.Type) + " was here. It is left out.]")
}

// textBytes is about what a turn adds to a request, without its files.
func textBytes(turn *piece.Turn) (size int) {
	for _, b := range turn.Input.Blocks {
		size += partBytes + len(b.Text)
	}
	for _, extra := range turn.Input.Extras {
		size += len(extra.Data)
	}
	for _, p := range turn.Pieces {
		if size += len(p.Text); p.Extra != nil {
			size += len(p.Extra.Data)
		}
		switch p.Kind {
		case piece.Called:
			size += partBytes + len(p.Call.Input)
		case piece.Finished:
			size += len(p.Call.Result.Text)
		}
	}
	return size
}
