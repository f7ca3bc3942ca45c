package reader

import (
	"encoding/json"
	"math"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

const (
	// Costs are added as whole numbers, so that a sum does not depend on its order.
	unitsPerDollar = 1_000_000_000
	// mostPerTurn bounds what an agent or an export can claim of one turn, in tokens and in units, so that no sum overflows.
	mostPerTurn = 100_000 * unitsPerDollar
)

// spending is what some ended turns have used.
type spending struct {
	input, output, cost uint64
	priced              uint64 // turns that have a cost
	unpriced            uint64 // turns that used tokens, and have none
	copied              uint64 // turns of a fork's source, which count there
}

// spendingOf reads the event that ends a turn.
func spendingOf(end *event.Event) spending {
	if end.ForkedFrom != uuid.Nil {
		return spending{copied: 1}
	}
	count := func(n int) uint64 { return uint64(min(max(n, 0), mostPerTurn)) }
	u := end.Usage
	s := spending{input: count(u.InputTokens) + count(u.CacheReadTokens) + count(u.CacheCreationTokens), output: count(u.OutputTokens)}
	if end.Cost != nil {
		s.cost, s.priced = uint64(min(max(math.Round(*end.Cost*unitsPerDollar), 0), mostPerTurn)), 1
	} else if s.input+s.output > 0 {
		s.unpriced = 1
	}
	return s
}

func (s spending) plus(other spending) spending {
	sum := func(a, b uint64) uint64 { return min(a+b, math.MaxInt64) }
	return spending{
		sum(s.input, other.input), sum(s.output, other.output), sum(s.cost, other.cost),
		s.priced + other.priced, s.unpriced + other.unpriced, s.copied + other.copied,
	}
}

func (s spending) view() view.Spent {
	spent := view.Spent{InputTokens: int64(s.input), OutputTokens: int64(s.output)}
	if s.priced > 0 {
		spent.Cost = new(float64(s.cost) / unitsPerDollar)
	}
	return spent
}

func (s *State) spending() spending {
	if s.spent == nil {
		return spending{}
	}
	return *s.spent
}

// Spent is what the session's ended turns have used, also those that a rewind has set aside.
func (s *State) Spent() view.Spent { return s.spending().view() }

func spend(s *State, _ uint64, end *event.Event) error {
	if more := spendingOf(end); more != (spending{}) {
		s.spent = new(s.spending().plus(more))
	}
	return nil
}

// decodeEnd reads only what a turn has used, and gives nil if its end says nothing of that.
func decodeEnd(_ *State, data []byte) (*event.Event, error) {
	fields := jsonscan.Only(data, "usage", "cost", "model", "forked_from")
	if len(fields) == len("{}") {
		return nil, nil
	}
	end := new(event.Event)
	_ = json.Unmarshal(fields, end) // An old import may have other values under the newer keys.
	return end, nil
}
