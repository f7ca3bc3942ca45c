// Package chats is what the routes for stock chat clients ask of the registry.
package chats

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

var (
	// ErrNoGate says that none of a request's answers fits an open gate.
	ErrNoGate = errors.New("no open gate fits the answer")
	// ErrChanged says that a rival has set aside the turn that a message was to replace.
	ErrChanged = errors.New("the turn has been set aside")
)

// Histories is the part of [Sessions] that a read-only server has too.
type Histories interface {
	// Named returns the session with a name, or [uuid.Nil].
	Named(owner, agent, name string) (uuid.UUID, error)
	// Replay yields the turns that start below a number, newest first. For 0 it yields all, with the running step.
	Replay(session uuid.UUID, before uint64) iter.Seq2[*piece.Turn, error]
	// Postponed yields the stock clients' messages that wait though no turn is open, as in a drain or before a restore, oldest first.
	Postponed(session uuid.UUID) iter.Seq2[*event.Message, error]
}

// Sessions finds and changes conversations by the names that a stock client has for things.
type Sessions interface {
	Histories
	// Find returns the latest input with a message id, without a search. It is nil if there is none, or it was withdrawn.
	Find(session uuid.UUID, id string) (*Input, error)
	// Next returns the start of the conversation's turn that follows another, or its first for 0. It is 0 if there is none.
	Next(session uuid.UUID, after uint64) (uint64, error)
	// Last returns the conversation's last turn, or nil, and when that ended, if it has.
	Last(session uuid.UUID) (*Input, time.Time, error)

	// Send stores a message in a live session. While it waits, the open turn's gates are denied.
	// If a rival has sent one with its id meanwhile, that is returned, and is not fresh.
	Send(ctx context.Context, session uuid.UUID, send Send) (input *Input, fresh bool, err error)
	// Answer resolves, in one commit, those gates of a live session that the answers fit.
	Answer(ctx context.Context, session uuid.UUID, answers Answers) error
}

// Input is a user's message in a session.
type Input struct {
	Seq      uint64 // of its TurnStarted or, while it waits, its InputQueued
	Command  uuid.UUID
	Turn     uuid.UUID // nil while it waits
	Message  event.Message
	Waiting  bool
	SetAside bool
}

// AnswerID is the id of the assistant's message that answers the input, in a protocol that has one for each turn.
func (i *Input) AnswerID() string {
	if turn, goesOn := piece.GoesOnFrom(i.Message.ID); goesOn {
		return turn
	}
	return i.Turn.String()
}

// Send is a message to store.
type Send struct {
	Message event.Message
	Known   uuid.UUID // the command of what Find gave for its id, if anything
	Rewind  uint64    // if set, the start of a turn that is first set aside with all after it, running or not
	Fields  turns.Fields
	Caller  string
}

// Answers are those of one request.
type Answers struct {
	Turn   uint64 // the start of the turn that they are for
	List   []Answer
	Fields turns.Fields
	Caller string
	// Admit may refuse what an answer comes to, and with that all of them. It must be quick.
	Admit func(event.GateResponse) error
}

// Answer is a client's answer to a gate. What it means follows from the gate's kind.
type Answer struct {
	Gate string // a [piece.Gate]'s ID; if it is empty,
	Call string // the id of the call that the gate holds

	Approved bool            // of a permission gate
	Denied   bool            // of any gate; a permission gate takes only an answer with one of these two
	Reason   string          // of a denial
	Payload  json.RawMessage // a free-form answer, the answer to a question, or a client tool's output
	IsError  bool            // of that output
}
