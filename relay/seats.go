package relay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// Sessions is what hosted seats need of the server's sessions.
type Sessions interface {
	// Agents names the agents that can fill a seat.
	Agents() []string
	// Create makes a session with no input.
	Create(ctx context.Context, agent string) (uuid.UUID, error)
	// AwaitIdle restores a session, and returns when it has no open turn and no
	// waiting input. For one that was deleted it returns [ErrSessionGone].
	AwaitIdle(ctx context.Context, session uuid.UUID) error
	// Send stores input. The session is not idle again until it has been answered.
	Send(ctx context.Context, session uuid.UUID, text string) error
}

// ErrSessionGone makes the relay give the seat a new session.
var ErrSessionGone = errors.New("the seat's session no longer exists")

// seatRetry is the pause after a seat could neither be woken nor its relay paused.
const seatRetry = 10 * time.Second

// seats is the state of hosting. A seat has a goroutine only while it owes something or its session is busy with that.
type seats struct {
	mu       sync.Mutex // taken after a room's
	sessions Sessions   // nil before Host
	closed   bool
	driven   map[seatKey]bool // the seats with a goroutine; true if it is to look again
	lent     map[string]seat  // by the hash of the token
	listener *seatListener
	workers  sync.WaitGroup
}

type seatKey struct {
	relay uuid.UUID
	role  string
}

// Host lets relays have hosted seats, and takes up those that were at work when
// the server last stopped. The sessions' agents must get their tools from [Service.Lend].
func (s *Service) Host(sessions Sessions) error {
	s.seats.mu.Lock()
	s.seats.sessions = sessions
	s.seats.mu.Unlock()

	heads, err := s.journal.Unfinished(event.RelayStream)
	for _, head := range heads {
		err := s.inRoom(head.Stream.ID, func(r *room) error {
			for _, role := range r.state.Roles {
				if r.state.Member(role).Agent != "" {
					s.drive(seatKey{r.id, role})
				}
			}
			return nil
		})
		if err != nil {
			s.opts.Log.Error().Err(err).Stringer("relay", head.Stream.ID).Msg("a relay's seats were not restored")
		}
	}
	return err
}

// checkAgents refuses seats that cannot be filled.
func (ss *seats) checkAgents(wanted map[string]string) error {
	ss.mu.Lock()
	sessions := ss.sessions
	ss.mu.Unlock()
	for _, agent := range wanted {
		if sessions == nil || len(sessions.Agents()) == 0 {
			return rules.Refuse(rules.InvalidRequest, "This server has no agent that can fill a seat. That takes one that can use MCP tools.")
		}
		if agents := sessions.Agents(); !slices.Contains(agents, agent) {
			return rules.Refuse(rules.InvalidRequest, "The agents that can fill a seat are: %s.", strings.Join(agents, ", "))
		}
	}
	return nil
}

func (ss *seats) close() {
	ss.mu.Lock()
	ss.closed = true
	listener := ss.listener
	ss.mu.Unlock()
	if listener != nil {
		listener.close()
	}
	ss.workers.Wait()
}

// driveSeats follows every write, under the room's lock, so no seat can come to owe something unnoticed.
func (s *Service) driveSeats(state *rules.State) {
	for _, role := range state.Roles {
		if state.SeatOwes(role) {
			s.drive(seatKey{state.ID, role})
		}
	}
}

// drive makes a seat's driver look at what the seat owes, and starts one if none is running.
func (s *Service) drive(key seatKey) {
	ss := &s.seats
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.closed || ss.sessions == nil {
		return
	}
	if _, running := ss.driven[key]; !running {
		d := driver{s, key, ss.sessions}
		ss.workers.Go(d.run)
	}
	ss.driven[key] = true
}

// again reports whether a seat was driven since it last asked. If not, its goroutine must end.
func (ss *seats) again(key seatKey) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.driven[key] && !ss.closed {
		ss.driven[key] = false
		return true
	}
	delete(ss.driven, key)
	return false
}

// driver wakes one seat.
type driver struct {
	*Service
	seatKey
	sessions Sessions
}

func (d driver) run() {
	for d.seats.again(d.seatKey) {
		err := d.wakeWhenIdle(d.closing)
		if err == nil || d.closing.Err() != nil || errors.Is(err, journal.ErrNotFound) {
			continue
		}
		_, pauseErr := d.command(rules.FailSeat{Role: d.role})
		d.opts.Log.Error().Err(errors.Join(err, pauseErr)).Stringer("relay", d.relay).Str("role", d.role).Msg("a hosted seat could not be woken")
		if pauseErr != nil { // The store takes no writes, so nothing else would drive the seat.
			select {
			case <-time.After(seatRetry):
				d.drive(d.seatKey)
			case <-d.closing.Done():
			}
		}
	}
}

// wakeWhenIdle waits until the seat's session is idle, and wakes it if it still owes something.
// The record of a wake-up drives the seat again, so its outcome is always looked at.
func (d driver) wakeWhenIdle(ctx context.Context) error {
	session, err := d.idleSession(ctx)
	if err != nil || session == uuid.Nil {
		return err
	}
	res, err := d.command(rules.WakeSeat{Role: d.role})
	if err != nil || len(res.events) == 0 || res.events[0].Type != rules.SeatWoken {
		return err
	}
	if err := d.sessions.Send(ctx, session, text("wake", map[string]any{"Role": d.role})); !errors.Is(err, ErrSessionGone) {
		return err
	}
	return nil
}

// idleSession returns the seat's session once it is idle. It starts one only for a seat that owes something.
func (d driver) idleSession(ctx context.Context) (session uuid.UUID, err error) {
	seat, owes, err := d.look()
	if err == nil && seat.Session != uuid.Nil {
		if err := d.sessions.AwaitIdle(ctx, seat.Session); !errors.Is(err, ErrSessionGone) {
			return seat.Session, err
		}
		seat, owes, err = d.look()
	}
	if err != nil || !owes {
		return uuid.Nil, err
	}
	return d.newSession(ctx, seat.Agent)
}

func (d driver) newSession(ctx context.Context, agent string) (session uuid.UUID, err error) {
	if session, err = d.sessions.Create(ctx, agent); err == nil {
		_, err = d.command(rules.StartSeat{Role: d.role, Session: session})
	}
	return session, err
}

func (d driver) look() (seat rules.Member, owes bool, err error) {
	err = d.inRoom(d.relay, func(r *room) error {
		seat, owes = r.state.Member(d.role), r.state.SeatOwes(d.role)
		return nil
	})
	return seat, owes, err
}

func (d driver) command(cmd rules.Command) (res result, err error) {
	err = d.inRoom(d.relay, func(r *room) (err error) {
		res, err = d.execute(r, rules.Server, cmd)
		return err
	})
	return res, err
}
