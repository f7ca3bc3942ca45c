package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Import stores the session in an export under its own id and numbers, all or nothing,
// and leaves it not live. A turn that was open is ended in the same step: the private
// records that it needs to go on are not exported. A bad file is a [reader.ExportError],
// and an id that is taken is [journal.ErrExists].
//
// It takes no session's lock, so a slow upload delays nobody: the journal reserves
// the id, and no other request can find the session before it is whole.
func (r *Registry) Import(ctx context.Context, export io.Reader) (uuid.UUID, error) {
	id, events, err := reader.ReadExport(export)
	if err != nil {
		return uuid.Nil, err
	}
	if err := r.journal.Room(); err != nil {
		return uuid.Nil, err
	}
	story := &story{session: id, line: 1, granted: map[string]bool{}}
	_, err = r.journal.Import(reader.Stream(id), r.importedRecords(ctx, story, events))
	if errors.Is(err, journal.ErrInvalid) {
		err = reader.ExportError{Line: story.line, Reason: "the event is over 64 MiB, or its number is over 2^52"}
	}
	if err != nil {
		return uuid.Nil, err
	}
	return id, nil
}

func (r *Registry) importedRecords(ctx context.Context, s *story, events iter.Seq2[reader.Exported, error]) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for e, err := range events {
			if r.isClosing() {
				err = ErrClosed
			}
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = s.follow(&e)
			}
			record := journal.Record{Seq: e.JournalSeq, Tag: e.Event.Type.Tag(), Quiet: isQuiet(e.Event.Type), Data: e.Data}
			if !yield(record, err) || err != nil {
				return
			}
		}
		ending, err := s.ending()
		if err != nil {
			yield(journal.Record{}, err)
			return
		}
		for i, record := range ending {
			if record.Seq = s.seq + 1 + uint64(i); !yield(record, nil) {
				return
			}
		}
	}
}

// ending returns the records that close the turn that the story leaves open, if it does.
func (s *story) ending() ([]journal.Record, error) {
	if s.loop == nil {
		return nil, reader.ExportError{Line: s.line, Reason: "the export ends before its session has started"}
	}
	if s.turn == nil {
		return nil, nil
	}
	b := &batch{session: s.session, now: time.Now().UTC()}
	for _, opened := range s.gates {
		b.add(event.Event{
			Type: event.GateResolved, LoopID: s.loop.LoopID, TurnID: s.turn.TurnID, StepID: opened.StepID,
			GateID: opened.Gate.ID, Resolver: opened.Gate.Resolver, ToolName: opened.ToolName, Reason: event.ReasonRestoreUnavailable,
		})
	}
	b.add(event.Event{
		Type: event.TurnInterrupted, LoopID: s.loop.LoopID, TurnID: s.turn.TurnID, TurnIndex: s.turns, Reason: event.ReasonShutdown,
	})
	b.add(event.Event{Type: event.LoopIdle, LoopID: s.loop.LoopID, AgentName: s.loop.AgentName})
	b.add(event.Event{Type: event.SessionIdle})
	return b.records, b.err
}
