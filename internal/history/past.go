package history

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"

	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
)

// Past yields the messages of each turn. Their images stay in the journal, neither decoded nor copied, until they are asked for.
// An uploaded text document has its text, and any other uploaded file only its first bytes.
func (s Session) Past() iter.Seq2[[]turns.Message, error] {
	return func(yield func([]turns.Message, error) bool) {
		var images map[int]turns.Image // of the turn that is being read
		uploads := uploads{files.Reader{Journal: s.Journal}, s.Stream.ID, earlierTextBytes}
		copyStart := func(record journal.Record) (data []byte, err error) {
			data, images, err = s.withoutImages(record)
			return data, err
		}
		for turn, err := range s.turns(copyStart) {
			if err != nil {
				yield(nil, err)
				return
			}
			var messages []turns.Message
			for _, m := range turn.Messages() {
				messages = append(messages, turns.Message{Message: m, Turn: turn.Index})
			}
			if turn.Input != nil {
				messages[0].Images = images
				err = uploads.add(&messages[0], turn.End == nil)
			}
			if !yield(messages, err) || err != nil {
				return
			}
		}
	}
}

// withoutImages copies a TurnStarted with null in place of each image's bytes, and refers to those by the index of their block.
func (s Session) withoutImages(record journal.Record) (data []byte, images map[int]turns.Image, err error) {
	images = map[int]turns.Image{}
	index, copied := 0, 0
	for block := range jsonscan.Items(jsonscan.Get(record.Data, "message", "blocks")) {
		if quoted := jsonscan.Get(block, "Source", "Data"); len(quoted) > len(`""`) && string(quoted) != "null" {
			if images[index], err = s.storedImage(record, quoted); err != nil {
				return nil, nil, err
			}
			offset := offsetIn(record, quoted)
			data = append(append(data, record.Data[copied:offset]...), "null"...)
			copied = offset + len(quoted)
		}
		index++
	}
	return append(data, record.Data[copied:]...), images, nil
}

// offsetIn is where part, a slice of the record's data, begins.
func offsetIn(record journal.Record, part []byte) int { return cap(record.Data) - cap(part) }

// storedImage refers to quoted, which is a part of the record's data.
func (s Session) storedImage(record journal.Record, quoted []byte) (turns.Image, error) {
	if quoted[0] != '"' || bytes.IndexByte(quoted, '\\') >= 0 { // An import can keep another program's spelling.
		var data []byte
		err := json.Unmarshal(quoted, &data)
		return turns.ImageOf(data), err
	}
	text := quoted[1 : len(quoted)-1]
	seq, offset, size := record.Seq, offsetIn(record, text), len(text)
	start, err := base64.StdEncoding.AppendDecode(nil, text[:min(size, base64.StdEncoding.EncodedLen(turns.StartBytes))])
	return turns.Image{Size: size, Start: start, Base64: func() (text []byte, err error) {
		_, err = s.Journal.Scan(s.Stream, seq, func(found journal.Record) bool {
			if found.Seq == seq && offset+size <= len(found.Data) {
				text = bytes.Clone(found.Data[offset : offset+size])
			}
			return false
		})
		if text == nil {
			err = cmp.Or(err, journal.ErrNotFound)
		}
		return text, err
	}}, err
}
