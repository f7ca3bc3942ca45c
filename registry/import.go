package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Import stores the session in an export, with its instructions and files, under its own id and numbers, all or nothing,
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
	im := &importer{session: id, line: 1, gates: map[uuid.UUID]*gate{}, fileSizes: map[uuid.UUID]int64{}}
	change := r.files.Begin(id)
	defer change.Settle()
	im.putFile = func(file uuid.UUID, content io.Reader) error {
		_, err := change.Put(ctx, file, stoppable{content, r.stopped(ctx)})
		return err
	}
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
	session     uuid.UUID
	line        int    // of the last event
	seq         uint64 // of the last event
	endsPrivate bool   // the last line was the instructions
	machine     reader.Machine
	gates       map[uuid.UUID]*gate // the open ones

	fileSizes map[uuid.UUID]int64
	putFile   func(id uuid.UUID, content io.Reader) error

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
	im.line, im.endsPrivate = e.Line, e.Private
	if broken := cmp.Or(im.checkEnvelope(e), im.checkFiles(&e.Event)); broken != "" {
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
	if e.File != nil {
		im.fileSizes[e.Event.FileID], record.Key = e.Event.Size, files.Key(im.session, e.Event.FileID)
		if err = im.putFile(e.Event.FileID, e.File); errors.Is(err, files.ErrOtherBytes) {
			err = im.refuse(err.Error())
		}
	}
	return record, err
}

// checkFiles holds an event to what is demanded of an upload, and of input that names one.
func (im *importer) checkFiles(e *event.Event) string {
	if e.Type == event.FileAdded && im.fileSizes[e.FileID] != 0 {
		return "the session has this file already"
	}
	var total int64
	for _, b := range e.Blocks() {
		size := im.fileSizes[b.File()]
		if total += size; files.NamesFile(b) && size == 0 {
			return "a block names a file that the session does not have"
		}
	}
	if total > files.MaxBytes {
		return files.ErrTooLarge.Error()
	}
	return ""
}

// checkEnvelope checks what the registry fills in itself for a live event.
func (im *importer) checkEnvelope(line *reader.Exported) string {
	e := &line.Event
	_, zoneOffset := e.CreatedAt.Zone()
	switch {
	case line.JournalSeq <= im.seq:
		return "journal_seq must rise, from 1 on"
	case line.Private && len(line.Data) > maxInstructionsBytes:
		return "instructions may have 64 KiB"
	case line.Private:
		return ""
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
	if im.endsPrivate {
		return nil, im.refuse("instructions must be followed by their SessionUpdated")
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
		s.turn.output.step.addCutOff(g)
	}
	b := s.batch()
	s.turn.addEnd(b, nil)
	b.addIdle()
	return b.records, b.err
}

// addCutOff adds the call that an imported gate asks about, which is all that an export has of a running step.
// It leaves out one that no live step could have held, or of which the gate says too little.
func (s *step) addCutOff(g *gate) {
	asked := g.told.Call
	c := &call{savedCall: newCall(agent.ToolCall{ID: asked.ID, Name: asked.Name, Input: asked.Input})}
	c.Execution, c.Started = g.Subject.ToolExecutionID, g.Kind != event.PermissionGate
	c.Result = new(savedResult(c.cutOffResult()))
	isKnown := slices.ContainsFunc(s.parts, func(p *part) bool { return p.call.Execution == c.Execution })
	if !isKnown && c.ID != "" && depth(c.Input) <= maxInputDepth && s.size+c.size() <= maxStepBytes {
		s.addCall(c)
	}
}
