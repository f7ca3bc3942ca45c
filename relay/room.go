package relay

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

const (
	// idleAfter is when a role shows as idle. An unused room is kept that long, so that dropping it forgets no presence.
	idleAfter = 3 * time.Minute
	// queueWait bounds a write's wait for a place in the journal's queue.
	queueWait = 5 * time.Second
)

// rooms holds the relays that are in use, or lately were.
type rooms struct {
	mu    sync.Mutex
	byID  map[uuid.UUID]*room
	swept time.Time
}

// room is one relay in memory.
type room struct {
	id uuid.UUID

	users int // guarded by rooms.mu, as is used
	used  time.Time

	startMu sync.Mutex // held while seats are told to build; taken before mu

	// mu is held from a decision until its events are applied, so whoever saw them on the stream reads them here too.
	mu       sync.Mutex
	state    *rules.State  // nil until it is loaded, and once it is deleted
	changed  chan struct{} // closed and replaced at each public event
	lastCall map[string]time.Time
	polls    map[string]int
}

// enter returns a relay's room, which stays the only one until leave.
func (rs *rooms) enter(id uuid.UUID) *room {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if now := time.Now(); now.Sub(rs.swept) > idleAfter {
		rs.swept = now
		maps.DeleteFunc(rs.byID, func(_ uuid.UUID, r *room) bool { return r.users == 0 && now.Sub(r.used) > idleAfter })
	}
	r := rs.byID[id]
	if r == nil {
		r = &room{id: id, changed: make(chan struct{}), lastCall: map[string]time.Time{}, polls: map[string]int{}}
		rs.byID[id] = r
	}
	r.users++
	return r
}

// leave undoes enter. A room with no relay in it is not kept.
func (rs *rooms) leave(r *room) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.users, r.used = r.users-1, time.Now()
	if r.users == 0 && r.state == nil { // With no users, nobody can be writing state.
		delete(rs.byID, r.id)
	}
}

// inRoom runs fn with a relay loaded and locked.
func (s *Service) inRoom(id uuid.UUID, fn func(*room) error) error {
	r := s.rooms.enter(id)
	defer s.rooms.leave(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		state, err := s.load(id)
		if err != nil {
			return err
		}
		r.state = state
	}
	return fn(r)
}

// load folds a relay's stream. It reads in batches, to keep the journal's read transactions short.
func (s *Service) load(id uuid.UUID) (*rules.State, error) {
	const batchBytes = 1 << 20
	state := rules.New(id)
	for next := uint64(1); ; {
		var (
			size      int
			decodeErr error
		)
		head, err := s.journal.Scan(streamOf(id), next, func(r journal.Record) bool {
			var e rules.Event
			if e, decodeErr = decode(r); decodeErr == nil {
				state.Apply(e, len(r.Data))
			}
			next, size = r.Seq+1, size+len(r.Data)
			return decodeErr == nil && size < batchBytes
		})
		if err = errors.Join(err, decodeErr); err != nil || next > head.Tip {
			return state, err
		}
	}
}

// result is what a command stored, now or at its first sending.
type result struct {
	events    []rules.Event // only the first, for a duplicate
	duplicate bool
	status    rules.Status
}

// execute decides a command and stores its events. The caller holds the room's lock.
func (s *Service) execute(r *room, by string, cmd rules.Command) (result, error) {
	outcome, err := rules.Decide(r.state, by, time.Now().UTC(), cmd)
	switch {
	case err != nil:
		return result{}, err
	case outcome.Duplicate != 0:
		e, err := s.event(r.id, outcome.Duplicate)
		return result{[]rules.Event{e}, true, r.state.Status}, err
	case len(outcome.Events) == 0:
		return result{status: r.state.Status}, nil
	}
	if isNewWork(cmd) {
		if err := s.journal.Room(); err != nil {
			return result{}, err
		}
	}
	events, err := s.commit(r, outcome.Events)
	if err != nil {
		return result{}, err
	}
	s.driveSeats(r.state)
	return result{events: events, status: r.state.Status}, nil
}

// isNewWork is false for the commands that stop things or note what has happened, which a full store still takes.
func isNewWork(cmd rules.Command) bool {
	switch cmd.(type) {
	case rules.Pause, rules.Close, rules.StopModerator, rules.FailSeat, rules.HoldSeats, rules.StartWork:
		return false
	}
	return true
}

// commit stores events, and then shows them. It returns them with their numbers.
func (s *Service) commit(r *room, events []rules.Event) (_ []rules.Event, err error) {
	records := make([]journal.Record, len(events))
	for i, e := range events {
		if records[i], err = encode(e); err != nil {
			return nil, err
		}
	}
	if notice, fills := r.state.Filled(events, func(i int) int { return len(records[i].Data) }); fills {
		record, err := encode(notice)
		if err != nil {
			return nil, err
		}
		events, records = append(events, notice), append(records, record)
	}
	ctx, cancel := context.WithTimeout(context.Background(), queueWait)
	defer cancel()
	if _, err := s.journal.Append(ctx, streamOf(r.id), records...); err != nil {
		return nil, err
	}
	cursor := r.state.Cursor
	for i := range events {
		events[i].Seq = records[i].Seq
		r.state.Apply(events[i], len(records[i].Data))
	}
	if r.state.Cursor != cursor {
		r.announce()
	}
	return events, nil
}

func (r *room) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (s *Service) event(id uuid.UUID, seq uint64) (rules.Event, error) {
	record, err := s.journal.Get(streamOf(id), seq)
	if err != nil {
		return rules.Event{}, err
	}
	return decode(record)
}

// remove deletes a closed relay. It does not load it, so that one with a damaged record can go too.
func (s *Service) remove(by caller, id uuid.UUID) error {
	r := s.rooms.enter(id)
	defer s.rooms.leave(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	if by.isRevoked() {
		return unauthorized()
	}
	head, err := s.journal.Head(streamOf(id))
	if err != nil {
		return err
	}
	if sum, _ := head.Summary.(summary); sum.Status != rules.Closed {
		return rules.Refuse(rules.SessionNotActive, "Only a closed relay can be deleted. Close it first.").With("status", sum.Status)
	}
	if err := s.journal.Delete(head.Stream); err != nil {
		return err
	}
	r.state = nil
	r.announce()
	return nil
}

// isIdle reports whether a role has made no call for a while. The server's start counts as one.
func (s *Service) isIdle(r *room, role string) bool {
	return r.polls[role] == 0 && time.Since(r.lastCall[role]) > idleAfter && time.Since(s.started) > idleAfter
}
