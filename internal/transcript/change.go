package transcript

import (
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Change is one thing that an event or a frame adds to a conversation. Each is given
// once, whether it came live, in a replay or both.
//
// [Start], [*Step], [Notice] and [Ending] are the turn as it is stored. The types in
// this file tell a step piece by piece, and all of its pieces come before the *Step.
type Change interface{ isChange() }

// Wrote is more text or thinking.
type Wrote struct{ event.Block }

// CallStarted says that a call is under way. One that is refused is also started, and then finishes with an error.
type CallStarted struct{ *Call }

// CallFinished says that a call has its result.
type CallFinished struct{ *Call }

// GateOpened says that a gate waits for an answer.
type GateOpened struct{ *Gate }

// GateClosed says that a gate has its [Answer].
type GateClosed struct{ *Gate }

// Rewound says that a turn and all after it are no longer part of the conversation. A [Start] follows.
type Rewound struct {
	TurnID uuid.UUID // the first that is set aside
}

func (Rewound) isChange()      {}
func (Start) isChange()        {}
func (*Step) isChange()        {}
func (Notice) isChange()       {}
func (Ending) isChange()       {}
func (Wrote) isChange()        {}
func (CallStarted) isChange()  {}
func (CallFinished) isChange() {}
func (GateOpened) isChange()   {}
func (GateClosed) isChange()   {}
