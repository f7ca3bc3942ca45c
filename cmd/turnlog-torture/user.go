package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const (
	pause = 5 * time.Millisecond
	// interruptWait is when an interrupt may return before the turn's end is stored.
	interruptWait = 2 * time.Second
)

var (
	prompts = []string{"hello", "héllo, wörld", "/tool", "/tool", "/ask", "/call " + clientTool, "/slow 6", "/burst 200", "/fail"}
	bulk    = strings.Repeat("ballast ", 12_000)
)

// user works through one session after another. It repeats each keyed request until
// that is acknowledged, so it knows exactly what its sessions must hold.
type user struct {
	*torture
	random *rand.Rand
	// A bulky user sends large input and files, and deletes each session and fork after the next session, which starts a round of filing.
	bulky   bool
	ledgers []*ledger
}

func (u *user) run(ctx context.Context) error {
	for !u.ending.Load() {
		l, earlier := newLedger(), u.ledgers
		if err := u.session(ctx, l); err != nil {
			return fmt.Errorf("session %s: %w", l.session, err)
		}
		if u.ledgers = append(u.ledgers, l); u.bulky {
			if err := u.deleteAll(ctx, earlier); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteAll deletes the newest first, so that a fork is checked once more after its source has gone.
func (u *user) deleteAll(ctx context.Context, ledgers []*ledger) error {
	for _, l := range slices.Backward(ledgers) {
		if l.deleted {
			break
		}
		if _, err := u.audit(ctx, l); err != nil {
			return fmt.Errorf("session %s: %w", l.session, err)
		}
		if err := u.delete(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// persist repeats a request until a server answers it.
func persist(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(pause) {
		err := request()
		if _, refused := errors.AsType[*client.Error](err); err == nil || refused || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// control is persist for a request that needs its session live.
func (u *user) control(ctx context.Context, l *ledger, request func() error) error {
	for {
		if err := persist(ctx, request); client.Code(err) != "session_not_found" {
			return err
		}
		if err := persist(ctx, func() error { return u.api.Restore(ctx, l.session) }); err != nil {
			return fmt.Errorf("restoring: %w", err)
		}
	}
}

func newKey() client.RequestOption { return client.IdempotencyKey(uuid.NewString()) }

func (u *user) prompt() string {
	if u.bulky {
		return bulk
	}
	return prompts[u.random.IntN(len(prompts))]
}

func blocks(text string) []event.Block { return []event.Block{event.Text(text)} }

func (u *user) session(ctx context.Context, l *ledger) error {
	text, key := u.prompt(), newKey()
	var receipt client.Receipt
	if err := persist(ctx, func() (err error) { receipt, err = u.api.Create(ctx, "", blocks(text), key); return err }); err != nil {
		return fmt.Errorf("creating: %w", err)
	}
	l.session = receipt.SessionID
	l.addInput(receipt.CommandID, text)
	if err := u.update(ctx, l); err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	last := make(chan uint64, 1)
	group.Go(func() error { return u.subscribe(groupCtx, l, last) })
	group.Go(func() error {
		seq, err := u.work(groupCtx, l)
		last <- seq
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := u.audit(ctx, l)
	return err
}

// work returns the number of the session's last event, once it has no work left.
func (u *user) work(ctx context.Context, l *ledger) (uint64, error) {
	type step = func(context.Context, *ledger) error
	usual := []step{u.send, u.send, u.look, u.look, u.look, u.interrupt}
	steps, count := slices.Concat(usual, usual, usual, []step{u.update, u.upload, u.rewind, u.fork}), 24
	if u.bulky {
		steps, count = []step{u.send, u.send, u.upload, u.fork, u.fork}, 5
	}
	for range count {
		if err := steps[u.random.IntN(len(steps))](ctx, l); err != nil {
			return 0, err
		}
		time.Sleep(time.Duration(u.random.IntN(3)) * pause)
	}
	return u.settle(ctx, l)
}

func (u *user) send(ctx context.Context, l *ledger) error { return u.submit(ctx, l, u.prompt()) }

func (u *user) submit(ctx context.Context, l *ledger, text string, more ...event.Block) error {
	all, key := append(blocks(text), more...), newKey()
	commands := make([]uuid.UUID, 1+u.random.IntN(2)) // A repeat must get the first reply.
	for i := range commands {
		err := u.control(ctx, l, func() (err error) { commands[i], err = u.api.Input(ctx, l.session, all, key); return err })
		if err != nil {
			return fmt.Errorf("sending input: %w", err)
		}
		if commands[i] != commands[0] {
			return fmt.Errorf("one key gave the commands %v", commands)
		}
	}
	l.addInput(commands[0], text)
	return nil
}

func (u *user) interrupt(ctx context.Context, l *ledger) error {
	return u.control(ctx, l, func() error {
		began := time.Now()
		stopped, err := u.api.Interrupt(ctx, l.session, false)
		if err == nil && stopped && time.Since(began) < interruptWait {
			l.interrupts++
		}
		return err
	})
}

// look reads the new part of the journal, and answers a gate that it finds there.
func (u *user) look(ctx context.Context, l *ledger) error {
	var page client.Page
	if err := persist(ctx, func() (err error) { page, err = u.api.Journal(ctx, l.session, l.paged.next(), 1000); return err }); err != nil {
		return fmt.Errorf("reading the journal: %w", err)
	}
	for _, entry := range page.Events {
		l.paged = append(l.paged, sightingOf(entry.JournalSeq, entry.Event))
		e, err := decode(entry)
		if err == nil && e.Type == event.GateOpened {
			err = u.answer(ctx, l, e.Gate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *user) answer(ctx context.Context, l *ledger, gate *event.Gate) error {
	response, key := event.GateResponse{Action: event.ActionApprove}, newKey()
	switch {
	case gate.Kind == event.AskUserGate:
		response = event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": "red"}}
	case u.random.IntN(4) == 0:
		response.Action = event.ActionDeny
	case gate.Kind == event.ClientToolGate:
		response = event.GateResponse{Action: event.ActionResult, Values: map[string]any{"output": outputFor(gate.ID)}}
	}
	for {
		switch err := u.control(ctx, l, func() error { return u.api.Answer(ctx, l.session, gate.ID, response, key) }); {
		case err == nil:
			l.answers[gate.ID] = response.Action
			return nil
		case client.Code(err) == "gate_not_found": // An interrupt closed it.
			return nil
		case client.Code(err) != "gate_not_ready":
			return fmt.Errorf("answering a gate: %w", err)
		}
	}
}

func (u *user) settle(ctx context.Context, l *ledger) (uint64, error) {
	for deadline := time.Now().Add(3 * harness.Patience); time.Now().Before(deadline); time.Sleep(2 * pause) {
		var waiting []reader.WaitingInput
		var status reader.Status
		err := persist(ctx, func() (err error) {
			if waiting, err = u.api.Queue(ctx, l.session); err == nil {
				status, err = u.api.Status(ctx, l.session)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		if len(waiting) == 0 && status.ActiveTurnID == uuid.Nil {
			return status.LastJournalSeq, nil
		}
		if err := errors.Join(persist(ctx, func() error { return u.api.Restore(ctx, l.session) }), u.look(ctx, l)); err != nil {
			return 0, err
		}
	}
	return 0, errors.New("its work never ended")
}

// subscribe records the session's stream, until it has the event whose number comes on last.
func (u *user) subscribe(ctx context.Context, l *ledger, last <-chan uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames, failed := make(chan client.Frame), make(chan error, 1)
	go func() { failed <- u.follow(ctx, l.session, frames) }()
	var giveUp <-chan time.Time
	for end := ^uint64(0); l.streamed.next() <= end; {
		select {
		case f := <-frames:
			l.streamed = append(l.streamed, sightingOf(f.Seq, f.Data))
		case end = <-last:
			giveUp = time.After(harness.Patience)
		case err := <-failed:
			return fmt.Errorf("following its stream: %w", err)
		case <-giveUp:
			return fmt.Errorf("its stream stopped before event %d", end)
		}
	}
	return nil
}

// follow reconnects by itself, since the client's pauses would outlast most of the servers.
func (u *user) follow(ctx context.Context, session uuid.UUID, frames chan<- client.Frame) error {
	for next := uint64(0); ctx.Err() == nil; time.Sleep(pause) {
		for f, err := range u.api.Follow(ctx, fmt.Sprintf("/v1/sessions/%s/events?from_journal_seq=%d", session, next), client.StreamOptions{}) {
			if client.Code(err) != "" {
				return err
			}
			if err != nil || f.Name == client.Lost {
				break
			}
			if f.Name == client.Enduring {
				select {
				case frames <- f:
					next = f.Seq + 1
				case <-ctx.Done():
				}
			}
		}
	}
	return ctx.Err()
}

func (u *user) delete(ctx context.Context, l *ledger) error {
	err := persist(ctx, func() error { return u.api.Delete(ctx, l.session) })
	if err != nil && client.Code(err) != "session_not_found" { // as after a lost reply
		return fmt.Errorf("deleting %s: %w", l.session, err)
	}
	l.deleted = true
	select {
	case u.filing <- struct{}{}:
	default:
	}
	return nil
}
