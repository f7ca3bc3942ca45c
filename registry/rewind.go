package registry

import (
	"context"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Rewind says where to go back to.
type Rewind struct {
	TurnID uuid.UUID     // the first turn to set aside
	Blocks []event.Block // the new input; that turn's own if there are none
}

// Rewind sets a turn and all later ones aside and starts another, in one commit, and returns
// that turn's command id. It restores a session that is stored. Tools are not undone.
func (r *Registry) Rewind(ctx context.Context, id uuid.UUID, to Rewind, origin Origin) (uuid.UUID, error) {
	receipt, err := r.once(origin, "rewind "+id.String(), func(c claim) (Receipt, error) {
		receipt := Receipt{id, uuid.New()}
		return receipt, r.with(ctx, id, func(s *session) error { return s.rewind(ctx, to, c, receipt) })
	})
	return receipt.CommandID, err
}

func (s *session) rewind(ctx context.Context, to Rewind, c claim, receipt Receipt) error {
	switch err := s.load(); {
	case err != nil:
		return err
	case s.agent == nil:
		return ErrAgentGone
	case s.state.Unfinished():
		return ErrTurnRunning
	}
	seq, err := s.registry.findTurn(s.id, s.tip, s.state, to.TurnID)
	if err != nil {
		return err
	}
	input := event.Message{Blocks: to.Blocks}
	if len(to.Blocks) == 0 {
		started, err := s.registry.reader.Event(s.id, seq)
		if err != nil {
			return err
		}
		if input = messageOf(&started); len(input.Blocks) == 0 {
			return FieldError{"blocks", "are needed, since this turn had no input of its own"}
		}
	}
	if err := s.admit(input.Blocks); err != nil {
		return err
	}

	b := s.batch()
	if !s.live.Load() {
		b.addRestore()
	}
	s.addRewind(b, to.TurnID, seq, len(to.Blocks) > 0)
	next := s.addInput(b, receipt.CommandID, input)
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.goLive()
	s.launch(next)
	return nil
}

// addRewind sets aside the turn that starts at seq. If its input is edited, a title that was made from that goes too.
func (s *session) addRewind(b *batch, turn uuid.UUID, seq uint64, edited bool) {
	b.add(event.Event{Type: event.Rewound, LoopID: s.state.LoopID, TurnID: turn, FromJournalSeq: seq})
	if edited && s.hasTitleFrom(seq) {
		b.add(event.Event{Type: event.SessionUpdated, Title: new("")})
	}
}

// hasTitleFrom reports whether the turn that starts at seq is the conversation's first, and the title is the one made from it.
func (s *session) hasTitleFrom(seq uint64) (has bool) {
	// After a failed read the title stays.
	_, _ = s.registry.journal.ScanBack(reader.Stream(s.id), seq+1, func(r journal.Record) bool {
		switch {
		case r.Seq == seq:
			alone, _ := new(reader.State).Next([]journal.Record{r})
			state, _ := alone.(*reader.State)
			has = state != nil && state.Title == s.state.Title
		case r.Tag == event.TurnStarted.Tag() && s.state.SetAsideFrom(r.Seq) == 0:
			has = false
		}
		return has
	})
	return has
}

// findTurn returns the number of the TurnStarted of a turn that is not set aside.
func (r *Registry) findTurn(session uuid.UUID, tip uint64, state *reader.State, id uuid.UUID) (uint64, error) {
	seq, err := history.Session{Journal: r.journal, Stream: reader.Stream(session)}.FindTurn(tip, id)
	if err == nil && (seq == 0 || state.SetAsideFrom(seq) != 0) {
		err = ErrTurnNotFound
	}
	return seq, err
}
