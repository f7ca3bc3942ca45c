package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// audit reads a session's conversation, its files and its whole journal, and checks them against the ledger.
func (t *torture) audit(ctx context.Context, l *ledger) (*history, error) {
	if _, err := t.conversation(ctx, l); err != nil {
		return nil, err
	}
	if err := t.auditFiles(ctx, l); err != nil || l.isFork() {
		return &history{}, err
	}
	var entries []reader.Entry
	for page := (client.Page{}); !page.Done; {
		from := page.Next
		if err := persist(ctx, func() (err error) { page, err = t.api.Journal(ctx, l.session, from, 1000); return err }); err != nil {
			return nil, err
		}
		entries = append(entries, page.Events...)
	}
	return l.check(entries)
}

type totals struct {
	sessions, deleted, events, inputs, answers, interrupts, crashed, toolStarts int
	forks, rewinds, updates, clientCalls, files                                 int
}

func (n totals) String() string {
	return fmt.Sprintf("%d sessions and %d deleted, %d events, %d inputs, %d answers, %d interrupts, %d turns cut off, %d tool starts, "+
		"%d forks, %d rewinds, %d changes of settings, %d client tool results, %d files",
		n.sessions, n.deleted, n.events, n.inputs, n.answers, n.interrupts, n.crashed, n.toolStarts,
		n.forks, n.rewinds, n.updates, n.clientCalls, n.files)
}

// finalAudit checks every session again, after all the kills that it has lived through, and stops the server.
func (t *torture) finalAudit(ctx context.Context, ledgers []*ledger) (n totals, err error) {
	var ran []uuid.UUID
	files := map[uuid.UUID][sha256.Size]byte{} // which forks share
	for _, l := range ledgers {
		h, err := t.audit(ctx, l)
		if err == nil && !l.deleted {
			err = t.auditSettings(ctx, l)
		}
		switch {
		case l.deleted && client.Code(err) == "session_not_found":
			n.deleted++
		case l.deleted:
			return n, errors.Join(fmt.Errorf("the deleted session %s is back", l.session), err)
		case err != nil:
			return n, fmt.Errorf("session %s: %w", l.session, err)
		default:
			n.sessions, n.events, n.inputs = n.sessions+1, n.events+len(l.streamed), n.inputs+len(l.inputs)
			n.answers, n.interrupts, n.crashed = n.answers+len(l.answers), n.interrupts+l.interrupts, n.crashed+h.crashed
			n.rewinds, n.updates, n.clientCalls = n.rewinds+len(l.rewinds), n.updates+len(l.models), n.clientCalls+h.clientCalls
			maps.Copy(files, l.files)
			if ran = append(ran, h.ran...); l.isFork() {
				n.forks++
			}
		}
	}
	n.files = len(files)
	if err := t.server.Stop(); err != nil {
		return n, err
	}
	if err := t.server.Verify(t.server.Data); err != nil {
		return n, err
	}
	if err := auditStore(t.server.Data, ran, &n); err != nil {
		return n, err
	}
	return n, auditLeftovers(t.server.Data, n)
}

// auditStore checks what no route shows: the private records in which a tool's start is stored before it runs.
func auditStore(data string, ran []uuid.UUID, n *totals) error {
	j, err := journal.Open(data, journal.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer j.Close()
	heads, _, err := j.Recent(event.SessionStream, 0, 2*n.sessions)
	if err == nil && len(heads) != n.sessions {
		return fmt.Errorf("the store has %d sessions, and %d were acknowledged", len(heads), n.sessions)
	}
	started := map[uuid.UUID]bool{}
	for _, head := range heads {
		_, scanErr := j.Scan(head.Stream, 1, func(r journal.Record) bool {
			if event.TypeOf(r.Tag) == event.StepSaved {
				err = errors.Join(err, noteStarts(r.Data, started))
			}
			return true
		})
		err = errors.Join(err, scanErr)
	}
	if n.toolStarts = len(started); n.toolStarts == 0 && n.answers > 50 {
		return errors.New("no tool's start was found, so that check is out of date")
	}
	return errors.Join(err, checkStarted(ran, started))
}

// checkStarted is what makes a second start visible: no tool runs without a stored one.
func checkStarted(ran []uuid.UUID, started map[uuid.UUID]bool) error {
	for _, execution := range ran {
		if !started[execution] {
			return fmt.Errorf("the tool call %s ran, and its start is not stored", execution)
		}
	}
	return nil
}

func noteStarts(stepSaved []byte, started map[uuid.UUID]bool) error {
	var step struct {
		Parts []struct {
			Call struct {
				Execution uuid.UUID `json:"tool_execution_id"`
				Started   bool
				Result    json.RawMessage
			}
		}
	}
	err := json.Unmarshal(stepSaved, &step)
	for _, part := range step.Parts {
		if call := part.Call; call.Started && call.Result == nil {
			if started[call.Execution] {
				return fmt.Errorf("the tool call %s was started twice", call.Execution)
			}
			started[call.Execution] = true
		}
	}
	return err
}
