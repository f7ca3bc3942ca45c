package turns

import (
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// Meter takes what an agent knows of a turn's cost, beside the tokens of [agent.Turn.Usage].
// If the session's budget is passed, the turn's context ends.
type Meter interface {
	// UseModel names the model that answers, by which the turn's tokens are priced.
	UseModel(name string)
	// Charge adds US dollars. A turn that has a charge is not priced by its tokens.
	Charge(dollars float64)
	// Estimate adds tokens that count against the budget until the next Usage. They are stored only if they stop the turn.
	Estimate(tokens int)
}

// Tokens is what u counts for against a budget or a quota. Reasoning is part of the output.
func Tokens(u event.Usage) int {
	return u.InputTokens + u.CacheReadTokens + u.CacheCreationTokens + u.OutputTokens
}

// MeterOf returns t's meter. That of a turn which is not the registry's own keeps nothing.
func MeterOf(t agent.Turn) Meter {
	if meter, ok := t.(Meter); ok {
		return meter
	}
	return noMeter{}
}

type noMeter struct{}

func (noMeter) UseModel(string) {}
func (noMeter) Charge(float64)  {}
func (noMeter) Estimate(int)    {}
