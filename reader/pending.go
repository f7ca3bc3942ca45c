package reader

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Gates returns the open gates of all sessions, live or stored, oldest first.
func (r *Reader) Gates() ([]OpenGate, error) {
	heads, err := r.journal.Unfinished(event.SessionStream)
	if err != nil {
		return nil, err
	}
	gates := []OpenGate{}
	for _, head := range heads {
		state, err := StateOf(head)
		if err != nil {
			return nil, err
		}
		for _, gate := range state.Gates {
			if gates, _, err = r.appendGate(gates, head, gate.Seq); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(gates, func(a, b OpenGate) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return gates, nil
}

// CountGates returns how many gates are open. It reads an index, and no session.
func (r *Reader) CountGates() (int, error) {
	return r.journal.Count(event.SessionStream, gateList.label())
}

// GateQuery asks for a page of open gates.
type GateQuery struct {
	Owner   string    // if set, only this owner's
	Session uuid.UUID // if set, only this session's
	Cursor  string    // from the page before; one of another list gives [ErrCursor]
	Limit   int       // 0 for all, whatever their size
}

// GatePage returns open gates, oldest first, and the cursor of the next page, which is
// empty at the end. Over all pages, a gate that stays open comes exactly once.
func (r *Reader) GatePage(q GateQuery) (gates []OpenGate, next string, err error) {
	l := journal.Listing{Kind: event.SessionStream, Label: gateList.label(), Order: journal.OldestFirst}
	if q.Owner != "" {
		l.Label = ownedGateList.label(q.Owner)
	}
	if err := resume(&l, q.Cursor); err != nil {
		return nil, "", err
	}
	gates, size := []OpenGate{}, 0
	walkErr := r.journal.Walk(l, func(head journal.Head, at journal.Place) bool {
		if q.Session != uuid.Nil && q.Session != at.ID {
			return true
		}
		if q.Limit > 0 && (len(gates) >= q.Limit || size > maxPageBytes) {
			next = cursorAt(l.Order, at)
			return false
		}
		var read int
		gates, read, err = r.appendGate(gates, head, at.Seq)
		size += read
		return err == nil
	})
	return gates, next, cmp.Or(walkErr, err)
}

// appendGate reads the GateOpened with the number seq, unless its session is lost. It also returns that event's size.
func (r *Reader) appendGate(gates []OpenGate, head journal.Head, seq uint64) (_ []OpenGate, size int, err error) {
	state, err := StateOf(head)
	if err != nil {
		return nil, 0, err
	}
	entry, err := r.entry(head.Stream.ID, seq)
	if isLost(err) {
		return gates, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	var opened event.Event
	if err := json.Unmarshal(entry.Event, &opened); err != nil {
		return nil, 0, fmt.Errorf("event %d of session %s: %w", seq, head.Stream.ID, err)
	}
	return append(gates, OpenGate{
		SessionID: head.Stream.ID, Title: state.Title, Agent: state.Agent, Owner: state.Owner,
		JournalSeq: seq, OpenedAt: opened.CreatedAt, Gate: *opened.Gate, ToolUseID: opened.ToolUseID, Input: opened.Input,
	}), len(entry.Event), nil
}

// Queue returns a session's waiting input, in the order in which it will run.
func (r *Reader) Queue(session uuid.UUID) ([]WaitingInput, error) {
	_, state, err := r.State(session)
	if err != nil {
		return nil, err
	}
	queue := make([]WaitingInput, len(state.Queue))
	for i, input := range state.Queue {
		if queue[i], err = r.Input(session, input); err != nil {
			return nil, err
		}
	}
	return queue, nil
}

// Input reads one entry of [State.Queue].
func (r *Reader) Input(session uuid.UUID, input Pending) (WaitingInput, error) {
	queued, err := r.Event(session, input.Seq)
	return WaitingInput{CommandID: input.ID, JournalSeq: input.Seq, QueuedAt: queued.CreatedAt, Blocks: queued.Blocks()}, err
}

// AppendInput appends the JSON of what [Reader.Input] returns. It copies the stored blocks, and decodes nothing.
func (r *Reader) AppendInput(buf []byte, session uuid.UUID, input Pending) ([]byte, error) {
	err := r.peek(session, input.Seq, func(queued []byte) {
		blocks := jsonscan.Get(queued, "message", "blocks")
		if blocks == nil {
			blocks = []byte("[]")
		}
		buf = fmt.Appendf(slices.Grow(buf, len(queued)), `{"command_id":"%s","journal_seq":%d,"queued_at":%s,"blocks":`,
			input.ID, input.Seq, jsonscan.Get(queued, "created_at"))
		buf = append(append(buf, blocks...), '}')
	})
	return buf, err
}
