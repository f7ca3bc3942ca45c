package registry

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Budget says what an agent's tokens cost, and how much each of its sessions may use.
type Budget struct {
	// Prices are by model. Those under "" are for any other. They price a turn whose agent reports no cost.
	Prices map[string]Prices
	// MaxCost, in US dollars, and MaxTokens, in and out together, fail the turn that passes them, and all later ones. 0 is no limit.
	MaxCost   float64
	MaxTokens int64
}

// Prices are in US dollars for a million tokens.
type Prices struct{ Input, Output, CacheRead, CacheWrite float64 }

// maxDollars is above any real price, limit or charge.
const maxDollars = 1e6

func isAmount(dollars float64) bool { return dollars >= 0 && dollars <= maxDollars }

// Check refuses amounts that are negative, over a million or no numbers.
func (b *Budget) Check() error {
	if b == nil {
		return nil
	}
	sound := isAmount(b.MaxCost) && b.MaxTokens >= 0
	for _, p := range b.Prices {
		sound = sound && isAmount(p.Input) && isAmount(p.Output) && isAmount(p.CacheRead) && isAmount(p.CacheWrite)
	}
	if !sound {
		return errors.New("a price or a limit is negative, or over a million dollars")
	}
	return nil
}

// meter keeps a turn's cost, and holds it to its session's budget.
// Its exported methods take the session's lock, and the others need it held.
type meter struct {
	turn *turn
	reading
	estimated int            // tokens that the agent has yet to report
	overrun   *agent.Failure // set once the budget is passed
	stoppedAt int            // the turn's tokens, with the estimate, if they passed it
}

// reading is what a meter has been told. It is saved with the running step.
type reading struct {
	Model   string  `json:"model,omitzero"`
	Charged float64 `json:"charged,omitzero"`
}

func (m *meter) UseModel(name string) { m.note(func() { m.Model = cut(name, maxNameBytes) }) }
func (m *meter) Estimate(tokens int) {
	m.note(func() { m.estimated += min(max(tokens, 0), math.MaxInt32) })
}

func (m *meter) Charge(dollars float64) {
	if isAmount(dollars) {
		m.note(func() { m.Charged += dollars })
	}
}

func (m *meter) note(change func()) {
	_ = m.turn.do(func() error { // After its end, a turn has nothing to add to.
		change()
		m.enforce()
		return nil
	})
}

// budget is the zero one for an agent that has none, and in an import, which has no registry.
func (m *meter) budget() Budget {
	if s := m.turn.session; s.registry != nil {
		if b := s.registry.configured(s.state.Agent).Budget; b != nil {
			return *b
		}
	}
	return Budget{}
}

// cost is that of the turn so far, or nil if it is not known.
func (m *meter) cost() *float64 {
	u, all := m.turn.output.usage, m.budget().Prices
	p, priced := all[m.Model]
	if !priced {
		p, priced = all[""]
	}
	dollars := m.Charged
	if dollars == 0 {
		if !priced || u == (event.Usage{}) {
			return nil
		}
		dollars = (p.Input*float64(u.InputTokens) + p.Output*float64(u.OutputTokens) +
			p.CacheRead*float64(u.CacheReadTokens) + p.CacheWrite*float64(u.CacheCreationTokens)) / 1e6
	}
	return new(math.Round(dollars*1e9) / 1e9)
}

// enforce tells the agent to stop if the session has passed its budget. No tool starts after that.
func (m *meter) enforce() {
	limit := m.budget()
	if m.overrun != nil || limit.MaxCost == 0 && limit.MaxTokens == 0 {
		return
	}
	const remedy = " Start a new session, or ask the operator to raise the limit."
	before, own := m.turn.session.state.Spent(), turns.Tokens(m.turn.output.usage)+m.estimated
	tokens := before.InputTokens + before.OutputTokens + int64(own)
	dollars := *cmp.Or(before.Cost, new(0.0)) + *cmp.Or(m.cost(), new(0.0))
	switch {
	case limit.MaxCost > 0 && dollars > limit.MaxCost+1e-10: // Rounding alone passes no limit.
		m.overrun = overBudget("The session has cost $%.4f, which is over its agent's max_cost of $%g."+remedy, dollars, limit.MaxCost)
	case limit.MaxTokens > 0 && tokens > limit.MaxTokens:
		m.stoppedAt = own
		m.overrun = overBudget("The session has used %d tokens, which is over its agent's max_tokens_per_session of %d."+remedy, tokens, limit.MaxTokens)
	default:
		return
	}
	m.turn.cancel()
}

func overBudget(format string, args ...any) *agent.Failure {
	return &agent.Failure{Kind: "budget_exceeded", Message: fmt.Sprintf(format, args...)}
}

// admits reports whether the agent may be run at all. It takes the session's lock.
func (m *meter) admits() bool {
	m.turn.session.mu.Lock()
	defer m.turn.session.mu.Unlock()
	m.enforce()
	return m.overrun == nil
}

// sign gives a turn's end its cost, and warns if a limit needed one that is not known.
// A turn that an estimate has stopped keeps that many tokens, whatever its agent then reports, so that its session stays stopped.
func (m *meter) sign(end *event.Event) {
	end.Model, end.Cost = m.Model, m.cost()
	if end.Cost == nil && end.Usage != (event.Usage{}) && m.budget().MaxCost > 0 {
		m.turn.session.log().Warn().Str("model", m.Model).Msg("max_cost cannot count a turn whose cost is unknown; give the agent prices")
	}
	end.Usage.InputTokens += max(0, m.stoppedAt-turns.Tokens(end.Usage))
}
