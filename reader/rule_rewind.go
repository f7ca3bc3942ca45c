package reader

import (
	"cmp"
	"sort"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

func init() { define(rule{check: checkRewind, apply: rewind}, event.Rewound) }

// span is the records from the start of a turn to the Rewound that set it aside.
type span struct{ from, rewound uint64 }

func checkRewind(m *Machine, e *event.Event) string {
	return cmp.Or(
		unless(!m.Unfinished(), "a session is rewound only while no turn is open and no input waits"),
		unless(e.TurnID != uuid.Nil && e.FromJournalSeq > 0 && e.FromJournalSeq < m.LastTurn && m.SetAsideFrom(e.FromJournalSeq) == 0,
			"Rewound needs the turn_id and the from_journal_seq of a turn that is not set aside yet"))
}

func rewind(s *State, seq uint64, e *event.Event) error {
	s.revise(func(r *revisions) {
		earlier := sort.Search(len(r.setAside), func(i int) bool { return r.setAside[i].rewound >= e.FromJournalSeq })
		r.setAside = with(r.setAside[:earlier], span{e.FromJournalSeq, seq})
	})
	return nil
}

// SetAsideFrom returns 0 if the record seq is part of the conversation as it stands.
// Otherwise it returns where the turns begin that a rewind has set aside with it.
func (s *State) SetAsideFrom(seq uint64) uint64 {
	spans := s.revisions().setAside
	i := sort.Search(len(spans), func(i int) bool { return spans[i].rewound >= seq })
	if i == len(spans) || spans[i].from > seq {
		return 0
	}
	return spans[i].from
}

// LastRewind is the number of the latest Rewound, or 0.
func (s *State) LastRewind() uint64 {
	spans := s.revisions().setAside
	if len(spans) == 0 {
		return 0
	}
	return spans[len(spans)-1].rewound
}
