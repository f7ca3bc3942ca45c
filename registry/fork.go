package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/credential"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Fork describes a session to make from another. It has its source's owner, and unless
// they are changed here its agent, title, metadata and settings.
type Fork struct {
	TurnID uuid.UUID // the last turn to take; the last that has ended if nil
	NewSession
}

// Fork makes a live session with a copy of another's conversation, all or nothing. What the source's
// gates approved for good, the copy's approved only once. It shares all of the source's files,
// and its worktree starts as a copy of the source's.
// The source may be stored, and may go on meanwhile.
func (r *Registry) Fork(ctx context.Context, source uuid.UUID, wanted Fork, origin Origin) (Receipt, error) {
	return r.once(origin, "fork "+source.String(), func(c claim) (Receipt, error) {
		receipt := wanted.receipt()
		if err := credential.Check(ctx); err != nil {
			return Receipt{}, err
		}
		if err := r.fork(ctx, source, wanted, c, receipt); err != nil {
			return Receipt{}, err
		}
		// The fork is stored. If it cannot go live, as in a shutdown, a restore does that later.
		if err := r.Restore(context.WithoutCancel(ctx), receipt.SessionID); err != nil {
			r.opts.Log.Warn().Err(err).Stringer("session_id", receipt.SessionID).Msg("a fork is stored, but not live")
		}
		return receipt, nil
	})
}

func (r *Registry) fork(ctx context.Context, source uuid.UUID, wanted Fork, c claim, receipt Receipt) error {
	head, state, err := r.reader.State(source)
	if err != nil {
		return err
	}
	if wanted.Owner != "" && wanted.Owner != state.Owner {
		return FieldError{"owner", "a fork has its source's owner"}
	}
	wanted.Owner, wanted.Agent = state.Owner, cmp.Or(wanted.Agent, state.Agent)
	f := &forker{registry: r, source: source, state: state, lastTurn: state.LastTurn}
	if wanted.TurnID != uuid.Nil {
		if f.lastTurn, err = r.findTurn(source, head.Tip, state, wanted.TurnID); err != nil {
			return err
		}
		if f.lastTurn == state.OpenTurn {
			return ErrTurnRunning
		}
	}

	if len(wanted.Blocks) > 0 {
		wanted.Archived = nil // Input clears it.
	}
	s := &session{registry: r, id: receipt.SessionID} // Nobody can find it before it is whole.
	if f.batch, err = s.begin(NewSession{Agent: wanted.Agent, Owner: wanted.Owner, Name: wanted.Name}, source); err != nil {
		return err
	}
	if err := s.admitWithFilesOf(source, wanted.Blocks); err != nil {
		return err
	}
	describe, err := f.describer(s, wanted.Changes)
	if err != nil {
		return err
	}
	release, err := r.takeName(ctx, &f.batch.after.State)
	if err != nil {
		return err
	}
	defer release()
	change := r.files.Begin(s.id)
	defer change.Settle()
	if err := f.shareFiles(ctx, change); err != nil {
		return err
	}
	discardFolder, err := f.forkFolder(ctx, s, wanted.Changes)
	if err != nil {
		return err
	}
	_, err = r.journal.Import(reader.Stream(s.id), f.records(r.stopped(ctx), func(b *batch) {
		for _, file := range f.files {
			b.addFile(file)
		}
		describe(b)
		if len(wanted.Blocks) > 0 {
			b.add(b.inputEvent(event.InputQueued, receipt.CommandID, event.Message{Blocks: wanted.Blocks}))
		}
		c.record(b, receipt)
	}))
	if err != nil {
		discardFolder()
		return err
	}
	// Whoever deleted the source meanwhile, as in erasing its owner, could not see the fork.
	if _, _, err := r.reader.State(source); errors.As(err, &reader.SessionNotFoundError{}) {
		return cmp.Or(r.Delete(context.WithoutCancel(ctx), s.id), err)
	}
	return nil
}

// forker copies a conversation. Its events keep their numbers and its turns their ids, which so still say where they are.
type forker struct {
	registry *Registry
	source   uuid.UUID
	state    *reader.State // of the source
	lastTurn uint64        // no turn that starts after this is taken
	batch    *batch        // of the fork: what has yet to be stored
	files    []files.File  // of the source, that the fork has yet to get
}

func (f *forker) shareFiles(ctx context.Context, change *files.Change) (err error) {
	if f.files, err = f.registry.filesOf(f.source); err == nil {
		err = change.Share(ctx, f.files)
	}
	if err == nil {
		_, _, err = f.registry.reader.State(f.source)
	}
	return err
}

// describer checks changes before anything is copied, and returns what adds the fork's description to a batch.
func (f *forker) describer(s *session, changes Changes) (func(*batch), error) {
	settings, err := f.registry.reader.Settings(f.source, f.state)
	if err != nil {
		return nil, err
	}
	// The source's description goes in as a change, so that another agent gets to refuse its settings.
	all := Changes{Title: changes.Title, Archived: changes.Archived, Metadata: map[string]*string{}}
	if err := recode(settings, &all.Settings); err != nil {
		return nil, err
	}
	for key, value := range f.state.Metadata {
		all.Metadata[key] = &value
	}
	if all.Title == nil && f.state.Title != "" {
		all.Title = &f.state.Title
	}
	maps.Copy(all.Metadata, changes.Metadata)
	maps.Copy(all.Settings, changes.Settings)

	trial := *f.batch
	trial.records = nil
	return func(b *batch) { b.err = cmp.Or(b.err, s.addChanges(b, event.Settings{}, all)) }, s.addChanges(&trial, event.Settings{}, all)
}

// records yields the fork: its start, the source's turns, and what finish adds.
func (f *forker) records(stopped func() error, finish func(*batch)) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for from, more := uint64(1), true; ; {
			b := f.batch
			if err := cmp.Or(b.err, stopped()); err != nil {
				yield(journal.Record{}, err)
				return
			}
			for _, record := range b.records {
				if b.tip = record.Seq; !yield(record, nil) {
					return
				}
			}
			if b.records = nil; !more {
				return
			}
			if from, more = f.copyNext(from); !more {
				finish(b)
			}
		}
	}
}

// copyNext adds the source's next event from a number on to the batch, and returns the number after it.
func (f *forker) copyNext(from uint64) (next uint64, more bool) {
	var found journal.Record
	b := f.batch
	if from > f.lastTurn && b.after.OpenTurn == 0 {
		return 0, false
	}
	_, err := f.registry.journal.Scan(reader.Stream(f.source), from, func(r journal.Record) bool {
		switch event.TypeOf(r.Tag) {
		// A call's gate is part of it to a stock client and a remote agent, which refuse an approval that has no answer.
		case event.TurnStarted, event.StepDone, event.GateOpened, event.GateResolved, event.TurnDone, event.TurnFailed, event.TurnInterrupted,
			event.PlanUpdated, event.FilesChanged, event.AgentChanged:
			if f.state.SetAsideFrom(r.Seq) == 0 {
				found, found.Data = r, bytes.Clone(r.Data)
			}
		case event.FileAdded:
			found = journal.Record{Seq: r.Seq, Tag: r.Tag}
		}
		return found.Seq == 0
	})
	if errors.Is(err, journal.ErrNotFound) {
		err = reader.SessionNotFoundError{SessionID: f.source}
	}
	if b.err = err; err != nil || found.Seq == 0 || found.Seq > f.lastTurn && b.after.OpenTurn == 0 {
		return 0, false
	}
	if b.tip = found.Seq - 1; found.Tag == event.FileAdded.Tag() {
		b.addFile(f.files[0])
		f.files = f.files[1:]
		return found.Seq + 1, true
	}
	var e event.Event
	if b.err = json.Unmarshal(found.Data, &e); b.err != nil {
		return 0, false
	}
	if e.Type == event.TurnStarted {
		e.TurnIndex = b.after.Turns + 1
	} else if e.TurnIndex != 0 {
		e.TurnIndex = b.after.Turns
	}
	if transcript.EndsTurn(e.Type) {
		e.ForkedFrom = cmp.Or(e.ForkedFrom, f.source) // What the turn used counts there.
	}
	if e.Action == event.ActionApproveAlways {
		e.Action, e.Command = event.ActionApprove, ""
	}
	e.SessionID, e.EventID, e.LoopID = b.session, uuid.New(), b.after.LoopID
	b.put(&e, "", b.encode(&e))
	return found.Seq + 1, true
}
