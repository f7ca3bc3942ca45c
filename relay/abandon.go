package relay

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// Abandon is for a store that may lack its last commits, and that no service has open. A hosted seat
// that owes something may have run already, so it pauses each relay that has one, and counts them.
func Abandon(j *journal.Journal) (paused int, err error) {
	heads, err := j.Unfinished(event.RelayStream)
	if err != nil {
		return 0, err
	}
	s := &Service{journal: j, rooms: rooms{byID: map[uuid.UUID]*room{}}}
	for _, head := range heads {
		err := s.inRoom(head.Stream.ID, func(r *room) error {
			res, err := s.execute(r, rules.Server, rules.HoldSeats{})
			paused += len(res.events)
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("pausing relay %s: %w", head.Stream.ID, err)
		}
	}
	return paused, nil
}
