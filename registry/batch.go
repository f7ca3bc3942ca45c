package registry

import (
	"cmp"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// batch gathers the records of one commit, and holds each to the session's state machine.
type batch struct {
	session uuid.UUID
	now     time.Time
	tip     uint64         // of the stream, before the batch
	after   reader.Machine // where the records so far leave the session
	records []journal.Record
	err     error // the first; a batch that has one is not stored
}

func (s *session) batch() *batch {
	b := &batch{session: s.id, now: time.Now().UTC(), tip: s.tip, records: make([]journal.Record, 0, 4)}
	if b.after.State = *s.state; s.turn != nil {
		b.after.TurnID = s.turn.id
	}
	return b
}

func (b *batch) add(e event.Event) {
	e.V, e.SessionID, e.EventID, e.CreatedAt = 1, b.session, uuid.New(), b.now
	b.put(&e, "", b.encode(&e))
}

func (b *batch) addPrivate(t event.Type, key string, data []byte) {
	b.put(&event.Event{Type: t}, key, data)
}

func (b *batch) encode(content any) []byte {
	data, err := event.Marshal(content)
	b.err = cmp.Or(b.err, err)
	return data
}

// brokenRule is the state machine's refusal of a record.
type brokenRule struct {
	refused event.Type
	rule    error
}

func (e brokenRule) Error() string { return fmt.Sprintf("%s cannot be stored: %v", e.refused, e.rule) }

// nextSeq is the number of the next record, unless a backup was put back since the last.
func (b *batch) nextSeq() uint64 { return b.tip + uint64(len(b.records)) + 1 }

func (b *batch) put(e *event.Event, key string, data []byte) {
	record, err := b.after.Take(b.nextSeq(), e)
	if err != nil && b.err == nil {
		b.err = brokenRule{e.Type, err}
	}
	record.Key, record.Data = cmp.Or(record.Key, key), data
	b.records = append(b.records, record)
}

func (b *batch) addRestore() {
	b.add(event.Event{Type: event.RestoreStarted})
	b.add(event.Event{Type: event.RestoreDone})
}

// addIdle follows the end of a turn that no other follows at once.
func (b *batch) addIdle() {
	b.add(event.Event{Type: event.LoopIdle, LoopID: b.after.LoopID, AgentName: b.after.Agent})
	b.add(event.Event{Type: event.SessionIdle})
}

// endHold makes sure that no restart gives the open turn's input, or the answers to its gates, to its agent again.
func (b *batch) endHold() {
	if b.after.Held() || b.after.AnswersHeld() {
		b.addPrivate(event.TurnDelivered, "", nil)
	}
}

// inputEvent is about the input that command names or, if that is nil, about a follow-up.
func (b *batch) inputEvent(t event.Type, command uuid.UUID, input event.Message) event.Event {
	input.Role = event.RoleUser
	e := event.Event{Type: t, LoopID: b.after.LoopID, Message: &input}
	if command != uuid.Nil {
		e.Cause = event.Cause{CommandID: command, Agency: 1}
	}
	return e
}

// messageOf is the input in an event, if it has one.
func messageOf(e *event.Event) event.Message { return *cmp.Or(e.Message, &event.Message{}) }
