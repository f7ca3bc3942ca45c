package registry

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Chats is the registry as the HTTP API's routes for stock chat clients use it.
func (r *Registry) Chats() chats.Sessions { return chatSessions{r} }

// chatSessions reads in this file, and writes in chats_send.go and chats_answer.go.
type chatSessions struct{ registry *Registry }

func (c chatSessions) Named(owner, agent, name string) (uuid.UUID, error) {
	return c.registry.reader.Chats().Named(owner, agent, name)
}

func (c chatSessions) Postponed(id uuid.UUID) iter.Seq2[*event.Message, error] {
	return c.registry.reader.Chats().Postponed(id)
}

func (c chatSessions) Find(id uuid.UUID, message string) (*chats.Input, error) {
	// The state comes first: input that has left its queue has its TurnStarted by then, unless it was withdrawn.
	head, state, err := c.registry.reader.State(id)
	if err != nil {
		return nil, err
	}
	_, record, err := c.registry.journal.Find(event.SessionStream, reader.MessageKey(id, message))
	if errors.Is(err, journal.ErrNotFound) {
		turn, made := strings.CutPrefix(message, piece.InputPrefix)
		turnID, malformed := uuid.Parse(turn)
		if !made || malformed != nil {
			return nil, nil
		}
		record.Seq, err = c.stored(id).history().FindTurn(head.Tip, turnID)
	}
	if err != nil || record.Seq == 0 {
		return nil, err
	}
	input, err := c.input(id, state, record.Seq)
	if err == nil && input.Waiting && input.Seq <= head.Tip && !slices.Contains(state.Queue, reader.Pending{Seq: input.Seq, ID: input.Command}) {
		return nil, nil
	}
	return input, err
}

// stored stands for a session of which only the journal is read.
func (c chatSessions) stored(id uuid.UUID) *session { return &session{registry: c.registry, id: id} }

func (c chatSessions) input(id uuid.UUID, state *reader.State, seq uint64) (*chats.Input, error) {
	e, err := c.registry.reader.Event(id, seq)
	return &chats.Input{
		Seq: seq, Turn: e.TurnID, Command: e.Cause.CommandID, Message: messageOf(&e),
		Waiting: e.Type == event.InputQueued, SetAside: state.SetAsideFrom(seq) != 0,
	}, err
}

func (c chatSessions) Next(id uuid.UUID, after uint64) (next uint64, err error) {
	_, state, err := c.registry.reader.State(id)
	if err != nil {
		return 0, err
	}
	_, err = c.registry.journal.Scan(reader.Stream(id), after+1, func(r journal.Record) bool {
		if r.Tag == event.TurnStarted.Tag() && state.SetAsideFrom(r.Seq) == 0 && isUsers(r.Data) {
			next = r.Seq
		}
		return next == 0
	})
	return next, err
}

// isUsers reports whether a TurnStarted is for a message of the user's, and does not just go on from the turn before.
func isUsers(started []byte) bool {
	_, goesOn := piece.GoesOnFrom(jsonscan.Unquote(jsonscan.Get(started, "message", "id")))
	return !goesOn && jsonscan.Get(started, "cause") != nil
}

func (c chatSessions) Last(id uuid.UUID) (last *chats.Input, ended time.Time, err error) {
	head, state, err := c.registry.reader.State(id)
	if err != nil {
		return nil, ended, err
	}
	c.takeUp(id)
	start := state.OpenTurn
	if start == 0 {
		_, err = c.registry.journal.ScanBack(reader.Stream(id), head.Tip+1, func(r journal.Record) bool {
			switch kind := event.TypeOf(r.Tag); {
			case state.SetAsideFrom(r.Seq) != 0:
			case kind == event.TurnDone, kind == event.TurnFailed, kind == event.TurnInterrupted:
				ended = r.Time
			case kind == event.TurnStarted:
				start = r.Seq
			}
			return start == 0
		})
	}
	if err != nil || start == 0 {
		return nil, ended, err
	}
	last, err = c.input(id, state, start)
	return last, ended, err
}

func (c chatSessions) Replay(id uuid.UUID, before uint64) iter.Seq2[*piece.Turn, error] {
	if before != 0 {
		return c.registry.reader.Chats().Replay(id, before)
	}
	c.takeUp(id)
	c.registry.mu.RLock()
	defer c.registry.mu.RUnlock()
	return cmp.Or(c.registry.sessions[id], c.stored(id)).replay()
}

// takeUp brings a turn that is parked at a gate into memory, with its running step, if the start has yet to. If that fails, only the step is missing.
func (c chatSessions) takeUp(id uuid.UUID) {
	if _, state, err := c.registry.reader.State(id); err == nil && len(state.Gates) > 0 && !c.registry.Live(id) {
		_ = c.registry.with(context.Background(), id, (*session).load)
	}
}
