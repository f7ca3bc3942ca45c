package transcript

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Builder follows one session, from any event on. It holds the running step and the
// gates of calls that are not stored yet, so its size does not grow with the session's.
// The zero value is ready to use.
type Builder struct {
	running *runningStep
	gates   []*Gate                // open, or not in a stored step; oldest first
	told    map[uuid.UUID]progress // by execution, since an unfinished call can move on to the next step
}

// progress is how much of a call has been given out as changes.
type progress int

const (
	toldStarted progress = iota + 1
	toldFinished
)

// readers has the events that are part of a conversation.
var readers = map[event.Type]func(*Builder, *event.Event) []Change{
	event.TurnStarted:     (*Builder).startTurn,
	event.StepDone:        (*Builder).storeStep,
	event.GateOpened:      (*Builder).openGate,
	event.GateResolved:    (*Builder).closeGate,
	event.ContextTrimmed:  notice("The agent was not shown the oldest turns."),
	event.ContextLost:     notice("The agent no longer remembers the earlier turns."),
	event.Rewound:         (*Builder).rewind,
	event.TurnDone:        (*Builder).endTurn,
	event.TurnFailed:      (*Builder).endTurn,
	event.TurnInterrupted: (*Builder).endTurn,
}

// EndsTurn reports whether events of a type end a turn, be it well or not.
func EndsTurn(t event.Type) bool {
	return t == event.TurnDone || t == event.TurnFailed || t == event.TurnInterrupted
}

// Decodes reports whether [Builder.Stored] needs the JSON of events of a type. A TurnDone only repeats its turn's last message.
func Decodes(t event.Type) bool { return readers[t] != nil && t != event.TurnDone }

// Stored is [Builder.Event] for an event as the journal has it.
func (b *Builder) Stored(t event.Type, data []byte) ([]Change, error) {
	if readers[t] == nil {
		return nil, nil
	}
	var e event.Event
	if Decodes(t) {
		if err := json.Unmarshal(data, &e); err != nil {
			return nil, err
		}
	}
	e.Type = t
	return b.Event(&e), nil
}

// Event takes the session's next stored event. The changes share memory with it.
func (b *Builder) Event(e *event.Event) []Change {
	if read := readers[e.Type]; read != nil {
		return read(b, e)
	}
	return reportIn(e)
}

// LooseGates lists the open turn's gates whose calls are not in a stored step, oldest first.
func (b *Builder) LooseGates() (loose []*Gate) {
	for _, gate := range b.gates {
		if !gate.InStep {
			loose = append(loose, gate)
		}
	}
	return loose
}

func (b *Builder) startTurn(e *event.Event) []Change {
	*b = Builder{}
	return []Change{Start{e.TurnID, e.TurnIndex, e.CreatedAt, e.Cause.CommandID, e.Message}}
}

func (*Builder) rewind(e *event.Event) []Change { return []Change{Rewound{e.TurnID}} }

func (b *Builder) storeStep(e *event.Event) (changes []Change) {
	step := storedStep(e)
	running := b.retell(step.ID)
	for _, part := range step.Parts {
		call := part.Call
		if call == nil {
			changes = running.appendUntold(changes, part.Block)
			continue
		}
		call.Gates = b.gatesOf(call)
		for _, gate := range call.Gates {
			gate.InStep = true
		}
		changes = b.appendProgress(changes, call)
		delete(b.told, call.Execution)
	}
	b.running = nil
	b.gates = slices.DeleteFunc(b.gates, func(g *Gate) bool { return g.InStep && g.Answer != nil })
	return append(changes, step)
}

// appendProgress adds what has not been told of a call that has started.
func (b *Builder) appendProgress(changes []Change, call *Call) []Change {
	if b.told == nil {
		b.told = map[uuid.UUID]progress{}
	}
	if b.told[call.Execution] < toldStarted {
		b.told[call.Execution], changes = toldStarted, append(changes, CallStarted{call})
	}
	if b.told[call.Execution] < toldFinished && call.Result != nil {
		b.told[call.Execution], changes = toldFinished, append(changes, CallFinished{call})
	}
	return changes
}

func (g *Gate) holds(call *Call) bool {
	return call.Execution != uuid.Nil && call.Execution == g.Asked.Subject.ToolExecutionID
}

func (b *Builder) gatesOf(call *Call) (gates []*Gate) {
	for _, gate := range b.gates {
		if gate.holds(call) {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (b *Builder) openGate(e *event.Event) []Change {
	if e.Gate == nil {
		return nil
	}
	gate := &Gate{Asked: *e.Gate, Input: e.Input}
	b.gates = append(b.gates, gate)
	if b.running != nil {
		if call := b.running.findCall(gate.holds); call != nil {
			call.Gates = append(call.Gates, gate)
		}
	}
	return []Change{GateOpened{gate}}
}

func (b *Builder) closeGate(e *event.Event) []Change {
	gate := &Gate{Asked: event.Gate{ID: e.GateID}}
	if i := slices.IndexFunc(b.gates, func(g *Gate) bool { return g.Asked.ID == e.GateID }); i >= 0 {
		gate = b.gates[i]
	}
	gate.Answer = answerOf(e)
	return []Change{GateClosed{gate}}
}

func notice(fallback string) func(*Builder, *event.Event) []Change {
	return func(_ *Builder, e *event.Event) []Change { return []Change{Notice{cmp.Or(e.Detail, fallback)}} }
}

func (b *Builder) endTurn(e *event.Event) []Change {
	ending := EndingOf(e)
	ending.LooseGates = b.LooseGates()
	*b = Builder{}
	return []Change{ending}
}

// EndingOf reads the event that ended a turn.
func EndingOf(e *event.Event) Ending {
	switch e.Type {
	case event.TurnFailed:
		return Ending{Outcome: Failed, Why: cmp.Or(cmp.Or(e.Err, &event.Failure{}).Message, "The agent failed, and gave no reason.")}
	case event.TurnInterrupted:
		return Ending{Outcome: Interrupted, Why: string(e.Reason)}
	}
	return Ending{Outcome: Done}
}
