package registry

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func (c chatSessions) Send(ctx context.Context, id uuid.UUID, send chats.Send) (input *chats.Input, fresh bool, err error) {
	var stopping *turn
	attempt := func(s *session) (err error) {
		if input, err = c.Find(id, send.Message.ID); err != nil || input != nil && input.Command != send.Known {
			return err
		}
		if send.Rewind != 0 && s.state.SetAsideFrom(send.Rewind) != 0 {
			return chats.ErrChanged
		}
		if err := s.admit(send.Message.Blocks); err != nil {
			return err
		}
		if send.Rewind != 0 && s.state.Unfinished() && stopping == nil {
			if stopping, err = s.stop(ctx, true); err != nil {
				return err
			}
		}
		input, err = s.send(ctx, send)
		fresh = err == nil
		return err
	}
	if err = c.registry.withLive(ctx, id, attempt); errors.Is(err, ErrTurnRunning) && stopping != nil {
		select {
		case <-stopping.returned:
		case <-time.After(interruptWait):
		}
		err = c.registry.withLive(ctx, id, attempt)
	}
	return input, fresh, err
}

func (s *session) send(ctx context.Context, send chats.Send) (*chats.Input, error) {
	if s.state.QueueFull() {
		return nil, ErrQueueFull
	}
	b, denied := s.batch(), func() {}
	switch {
	case send.Rewind == 0 && s.turn != nil:
		denied = s.turn.gates.resolveAll(b, overtaken(send.Caller))
	case send.Rewind == 0:
	case s.state.Unfinished():
		return nil, ErrTurnRunning
	default:
		first, err := s.registry.reader.Event(s.id, send.Rewind)
		if err != nil {
			return nil, err
		}
		s.addRewind(b, first.TurnID, send.Rewind, event.TextOf(first.Blocks()) != event.TextOf(send.Message.Blocks))
	}
	stored := &chats.Input{Command: uuid.New(), Message: send.Message}
	started := s.addInput(b, stored.Command, send.Message)
	at := slices.IndexFunc(b.records, func(r journal.Record) bool { return r.Key != "" })
	if stored.Waiting = started == nil; stored.Waiting {
		s.addFields(b, event.FieldsQueued, send.Fields)
	} else {
		s.addFields(b, event.FieldsSaved, send.Fields)
	}
	if err := s.commit(ctx, b); err != nil {
		return nil, err
	}
	stored.Seq = b.records[at].Seq
	denied()
	s.launch(started)
	return stored, nil
}

// overtaken is the answer to a gate that would keep a stock client's message waiting. Such a client has moved on, and will give no other.
func overtaken(caller string) event.Event {
	return event.Event{
		Reason: event.ReasonAnswered, Action: event.ActionDeny, Detail: "The user sent a new message instead.",
		Source: &event.Source{Kind: "user", Name: caller},
	}
}

// hasStockInputWaiting reports whether any waiting input has a message id. After a failed read it says no.
func (s *session) hasStockInputWaiting() bool {
	return slices.ContainsFunc(s.state.Queue, func(p reader.Pending) (has bool) {
		_, _ = s.registry.journal.Scan(reader.Stream(s.id), p.Seq, func(r journal.Record) bool { has = r.Key != ""; return false })
		return has
	})
}

// addFields stores a request's extra fields, if the session's agent is one that reads them.
func (s *session) addFields(b *batch, as event.Type, fields turns.Fields) {
	if _, reads := s.agent.(turns.Remote); reads {
		b.addPrivate(as, "", b.encode(fields))
	}
}

// queuedFields returns the content of the FieldsQueued of waiting input, or nil if it has none.
func (s *session) queuedFields(input reader.Pending) (data []byte, err error) {
	_, err = s.registry.journal.Scan(reader.Stream(s.id), input.Seq+1, func(r journal.Record) bool {
		if r.Tag == event.FieldsQueued.Tag() {
			data = bytes.Clone(r.Data)
		}
		return false
	})
	return data, err
}
