package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// tally counts the work that was done.
type tally struct{ sessions, turns, reconnects, deleted, moved, expired, relays, backups atomic.Int64 }

func (t *tally) String() string {
	return fmt.Sprintf("%d sessions (%d deleted, %d exported and imported, %d watched until they expired), %d turns, %d reconnects, %d relays, %d backups",
		t.sessions.Load(), t.deleted.Load(), t.moved.Load(), t.expired.Load(), t.turns.Load(), t.reconnects.Load(), t.relays.Load(), t.backups.Load())
}

// A user has one short conversation after another with the demo agent.
type user struct {
	*soak
	group  *errgroup.Group
	random *rand.Rand

	session uuid.UUID
	seen    []uint64 // the numbers of the session's events, as its streams gave them
}

func (s *soak) newUser(group *errgroup.Group, index uint64) *user {
	return &user{soak: s, group: group, random: rand.New(rand.NewPCG(s.seed, index))}
}

// A script is an input and how its turn must end.
type script struct {
	input  string
	end    event.Type
	answer string // the whole text, if it ends well
}

var scripts = []script{
	{"hello", event.TurnDone, "hello"},
	{strings.Repeat("long ", 1000), event.TurnDone, strings.Repeat("long ", 1000)},
	{"/burst 200", event.TurnDone, chunks(200)},
	{"/slow 4", event.TurnDone, chunks(4)},
	{"/tool", event.TurnDone, "tool said: deploy ok"},
	{"/ask", event.TurnDone, "tool said: red"},
	{"/fail", event.TurnFailed, ""},
	{"/slow 100000", event.TurnInterrupted, ""},
}

func chunks(n int) (text string) {
	for i := range n {
		text += fmt.Sprintf("c%d ", i)
	}
	return text
}

func (u *user) converse(ctx context.Context) error {
	began := time.Now()
	receipt, err := u.client.Create(ctx, "", nil, client.IdempotencyKey(uuid.NewString()))
	if err != nil {
		return err
	}
	u.session, u.seen = receipt.SessionID, nil
	u.done.sessions.Add(1)

	for _, step := range []func(context.Context) error{u.turn, u.turn, u.turn, u.compareWithJournal, u.leave} {
		err := step(ctx)
		if isGone(err) && time.Since(began) >= retention {
			return nil // The machine stalled, and retention was right.
		}
		if err != nil {
			return fmt.Errorf("session %s: %w", u.session, err)
		}
	}
	return nil
}

func isGone(err error) bool { return client.Code(err) == "session_not_found" }

// turn plays a script, and drops its stream at random events on the way.
func (u *user) turn(ctx context.Context) error {
	script := scripts[u.random.IntN(len(scripts))]
	if _, err := u.client.Input(ctx, u.session, []event.Block{event.Text(script.input)}, client.IdempotencyKey(uuid.NewString())); err != nil {
		return err
	}
	u.done.turns.Add(1)
	for ; ; u.done.reconnects.Add(1) {
		for update, err := range u.client.Events(ctx, u.session, u.next(), client.StreamOptions{}) {
			if err != nil {
				return err
			}
			if update.Event == nil {
				continue
			}
			u.seen = append(u.seen, update.Seq)
			if ended, err := u.react(ctx, script, update.Event); ended || err != nil {
				return err
			}
			if u.random.IntN(5) == 0 {
				break
			}
		}
	}
}

func (u *user) next() uint64 {
	if len(u.seen) == 0 {
		return 0
	}
	return u.seen[len(u.seen)-1] + 1
}

func (u *user) react(ctx context.Context, script script, e *event.Event) (ended bool, err error) {
	switch e.Type {
	case event.TurnStarted:
		if script.end == event.TurnInterrupted {
			_, err = u.client.Interrupt(ctx, u.session, false)
		}
	case event.GateOpened:
		response := event.GateResponse{Action: event.ActionApprove}
		if e.Gate.Kind == event.AskUserGate {
			response = event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": "red"}}
		}
		err = u.client.Answer(ctx, u.session, e.Gate.ID, response)
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		if answer := event.TextOf(e.Blocks()); e.Type != script.end || e.Type == event.TurnDone && answer != script.answer {
			err = fmt.Errorf("%.20q ended in %s with %.40q", script.input, e.Type, answer)
		}
		return true, err
	}
	return false, err
}

// compareWithJournal checks that the streams gave each event once, in order.
func (u *user) compareWithJournal(ctx context.Context) error {
	page, err := u.client.Journal(ctx, u.session, 0, len(u.seen))
	if err != nil {
		return err
	}
	var stored []uint64
	for _, entry := range page.Events {
		stored = append(stored, entry.JournalSeq)
	}
	if !slices.Equal(u.seen, stored) {
		return fmt.Errorf("the streams gave %v, and the journal has %v", u.seen, stored)
	}
	return nil
}

// leave deletes the session, or leaves it to retention in one of three ways.
func (u *user) leave(ctx context.Context) error {
	switch u.random.IntN(8) {
	case 0, 1, 2:
		u.done.deleted.Add(1)
		return u.client.Delete(ctx, u.session)
	case 3:
		if u.copying.TryLock() {
			defer u.copying.Unlock()
			u.done.moved.Add(1)
			return u.move(ctx)
		}
	case 4:
		session, from := u.session, u.next()
		u.group.Go(func() error { return u.watchExpire(ctx, session, from) })
	}
	return nil
}

// move exports the session, deletes it and imports it again.
func (u *user) move(ctx context.Context) error {
	body, err := u.client.Export(ctx, u.session)
	if err != nil {
		return err
	}
	export, err := io.ReadAll(body)
	if err = errors.Join(err, body.Close(), u.client.Delete(ctx, u.session)); err != nil {
		return err
	}
	if _, err := u.client.Import(ctx, bytes.NewReader(export)); err != nil {
		return err
	}
	return u.compareWithJournal(ctx)
}

// watchExpire stays subscribed, like a forgotten tab, until retention ends the stream.
func (s *soak) watchExpire(ctx context.Context, session uuid.UUID, from uint64) error {
	for _, err := range s.client.Events(ctx, session, from, client.StreamOptions{}) {
		if err != nil && !isGone(err) {
			return fmt.Errorf("watching %s expire: %w", session, err)
		}
	}
	s.done.expired.Add(1)
	return nil
}

// holdAtGate starts a turn that waits at a gate, which retention must spare. release approves it.
func (s *soak) holdAtGate(ctx context.Context) (release func() error, err error) {
	receipt, err := s.client.Create(ctx, "", []event.Block{event.Text("/tool")})
	return func() error {
		status, err := s.client.Status(ctx, receipt.SessionID)
		if err != nil {
			return err
		}
		return s.client.Answer(ctx, receipt.SessionID, status.WaitingGateID, event.GateResponse{Action: event.ActionApprove})
	}, err
}
