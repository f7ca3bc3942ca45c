package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Import stores the session in an export under its own id and numbers, all or nothing,
// and leaves it not live. A turn that was open is ended in the same step: the private
// records that it needs to go on are not exported. A bad file is a [reader.ExportError],
// an id that is taken is [journal.ErrExists], and a name [ErrSessionExists].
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
	im := &importer{session: id, line: 1, gates: map[uuid.UUID]*gate{}}
	im.takeName = func() (err error) {
		im.releaseName, err = r.takeName(ctx, &im.machine.State)
		return err
	}
	_, err = r.journal.Import(reader.Stream(id), im.records(events, r.stopped(ctx)))
	if im.releaseName != nil {
		im.releaseName()
	}
	if errors.Is(err, journal.ErrInvalid) {
		err = im.refuse("the event is over 64 MiB, or its number is over 2^52")
	}
	if err != nil {
		return uuid.Nil, err
	}
	return id, nil
}

// stopped returns what tells long work for a request that it is to give up.
func (r *Registry) stopped(ctx context.Context) func() error {
	return func() error {
		if r.isClosing() {
			return ErrClosed
		}
		return ctx.Err()
	}
}

// importer holds an export's events to the state machine that live ones are held to.
type importer struct {
	session uuid.UUID
	line    int    // of the last event
	seq     uint64 // of the last event
	machine reader.Machine
	gates   map[uuid.UUID]*gate // the open ones

	takeName    func() error // once the upload is whole, so that a slow one holds up no rival
	releaseName func()
}

func (im *importer) refuse(reason string) error {
	return reader.ExportError{Line: im.line, Reason: reason}
}

// records yields what to store for events, until stopped gives an error.
func (im *importer) records(events iter.Seq2[reader.Exported, error], stopped func() error) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for e, err := range events {
			var record journal.Record
			if err = cmp.Or(stopped(), err); err == nil {
				record, err = im.take(&e)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
		ending, err := im.ending()
		if err = cmp.Or(stopped(), err); err == nil {
			err = im.takeName()
		}
		if err != nil {
			yield(journal.Record{}, err)
			return
		}
		for _, record := range ending {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (im *importer) take(e *reader.Exported) (journal.Record, error) {
	im.line = e.Line
	if broken := im.checkEnvelope(e.JournalSeq, &e.Event); broken != "" {
		return journal.Record{}, im.refuse(broken)
	}
	record, err := im.machine.Take(e.JournalSeq, &e.Event)
	if err != nil {
		return record, im.refuse(err.Error())
	}
	if gates := im.machine.Gates; len(gates) > len(im.gates) {
		im.gates[gates[len(gates)-1].ID] = newGate(&e.Event)
	} else if len(gates) < len(im.gates) {
		delete(im.gates, e.Event.GateID)
	}
	im.seq, record.Data = e.JournalSeq, e.Data
	return record, nil
}

// checkEnvelope checks what the registry fills in itself for a live event.
func (im *importer) checkEnvelope(seq uint64, e *event.Event) string {
	_, zoneOffset := e.CreatedAt.Zone()
	switch {
	case seq <= im.seq:
		return "journal_seq must rise, from 1 on"
	case e.Type.Tag() == 0 || e.Type.Private() || e.V != 1:
		return "this server does not know the event's type or version; it may need a newer Turnlog"
	case e.SessionID != im.session:
		return "the event belongs to another session"
	case e.EventID == uuid.Nil || e.CreatedAt.IsZero():
		return "an event needs event_id and created_at"
	case zoneOffset != 0: // In UTC, such a time can lie outside the years that the list can spell.
		return "created_at must be in UTC"
	case len(e.AgentName) > maxNameBytes || len(e.ToolName) > maxNameBytes:
		return "the name of an agent or a tool may have 256 bytes"
	}
	return ""
}

// ending returns the records with which a shutdown would have closed the turn that the export leaves open.
func (im *importer) ending() ([]journal.Record, error) {
	state := &im.machine.State
	if state.LoopID == uuid.Nil {
		return nil, im.refuse("the export ends before its session has started")
	}
	if state.OpenTurn == 0 {
		return nil, nil
	}
	s := &session{id: im.session, tip: im.seq, state: state}
	s.turn = s.newTurn(im.machine.TurnID, state.Turns, nil)
	defer s.turn.cancel()
	s.turn.stopped = event.ReasonShutdown
	for _, open := range state.Gates {
		g := im.gates[open.ID]
		s.turn.gates.open, s.turn.output.step.id = append(s.turn.gates.open, g), g.Subject.StepID
	}
	b := s.batch()
	s.turn.addEnd(b, nil)
	b.addIdle()
	return b.records, b.err
}
