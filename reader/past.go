package reader

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Past is [Reader.Turns] for the built-in agents: images stay in the journal until they are asked for.
func (r *Reader) Past(session uuid.UUID) iter.Seq2[[]turns.Message, error] {
	return func(yield func([]turns.Message, error) bool) {
		for before := uint64(math.MaxUint64); ; {
			messages, start, err := r.pastTurn(session, before)
			if start == 0 && err == nil || !yield(messages, err) || err != nil {
				return
			}
			before = start
		}
	}
}

func (r *Reader) pastTurn(session uuid.UUID, before uint64) (messages []turns.Message, start uint64, err error) {
	var (
		input    turns.Message
		inputErr error
		steps    [][]byte
	)
	_, err = r.journal.ScanBack(Stream(session), before, func(record journal.Record) bool {
		switch event.TypeOf(record.Tag) {
		case event.TurnStarted:
			start = record.Seq
			input, inputErr = r.pastInput(session, record)
		case event.StepDone:
			steps = append(steps, bytes.Clone(record.Data))
		}
		return start == 0
	})
	if err = cmp.Or(named(session, err), inputErr); err != nil {
		return nil, 0, err
	}
	messages = []turns.Message{input}
	for _, data := range slices.Backward(steps) {
		var e event.Event
		if err := json.Unmarshal(data, &e); err != nil {
			return nil, 0, err
		}
		for _, m := range e.Messages {
			messages = append(messages, turns.Message{Message: m})
		}
	}
	return messages, start, nil
}

// pastInput decodes a TurnStarted's message, all but its images.
func (r *Reader) pastInput(session uuid.UUID, record journal.Record) (turns.Message, error) {
	m := turns.Message{Message: event.Message{Role: event.RoleUser}, Images: map[int]turns.Image{}}
	for stored := range jsonscan.Items(jsonscan.Get(record.Data, "message", "blocks")) {
		var b event.Block
		if err := json.Unmarshal(jsonscan.Without(stored, "Source"), &b); err != nil {
			return m, err
		}
		source := jsonscan.Get(stored, "Source")
		if err := json.Unmarshal(jsonscan.Without(source, "Data"), &b.Source); err != nil {
			return m, err
		}
		if quoted := jsonscan.Get(source, "Data"); len(quoted) > len(`""`) && string(quoted) != "null" {
			image, err := r.storedImage(session, record, quoted)
			if err != nil {
				return m, err
			}
			m.Images[len(m.Blocks)] = image
		}
		m.Blocks = append(m.Blocks, b)
	}
	return m, nil
}

// storedImage refers to quoted, which is a part of the record's data.
func (r *Reader) storedImage(session uuid.UUID, record journal.Record, quoted []byte) (turns.Image, error) {
	if quoted[0] != '"' || bytes.IndexByte(quoted, '\\') >= 0 { // An import can keep another program's spelling.
		var data []byte
		err := json.Unmarshal(quoted, &data)
		return turns.ImageOf(data), err
	}
	text := quoted[1 : len(quoted)-1]
	seq, offset, size := record.Seq, cap(record.Data)-cap(text), len(text)
	start, err := base64.StdEncoding.AppendDecode(nil, text[:min(size, base64.StdEncoding.EncodedLen(turns.StartBytes))])
	return turns.Image{Size: size, Start: start, Base64: func() (text []byte, err error) {
		_, err = r.journal.Scan(Stream(session), seq, func(found journal.Record) bool {
			if found.Seq == seq && offset+size <= len(found.Data) {
				text = bytes.Clone(found.Data[offset : offset+size])
			}
			return false
		})
		if text == nil {
			err = cmp.Or(err, journal.ErrNotFound)
		}
		return text, named(session, err)
	}}, err
}
