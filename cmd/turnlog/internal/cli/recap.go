package cli

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// recap is where a display joins a session, and what it must pass over from there on.
type recap struct {
	from     uint64
	setAside []span
}

// span is the events that a rewind has set aside, and its own.
type span struct{ first, last uint64 }

func (r *recap) skips(seq uint64) bool {
	return slices.ContainsFunc(r.setAside, func(s span) bool { return s.first <= seq && seq <= s.last })
}

// recap goes back through a session's last turns, or all of them for 0, but not below the number from.
func (s server) recap(ctx context.Context, session uuid.UUID, turns uint, from uint64) (r recap, err error) {
	var passed uint
	r.from, err = s.searchBack(ctx, session, func(seq uint64, e *event.Event) bool {
		switch {
		case r.skips(seq):
		case e.Type == event.Rewound:
			r.setAside = append(r.setAside, span{e.FromJournalSeq, seq})
		case e.Type == event.TurnStarted:
			passed++
		}
		return seq <= from || (turns != 0 && passed == turns)
	})
	r.from = max(r.from, from)
	return r, err
}
