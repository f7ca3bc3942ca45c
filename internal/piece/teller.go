package piece

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// teller makes pieces of one turn's events and live frames.
type teller struct {
	take  func(*Piece)
	piece Piece // reused, so that a token costs no allocation

	calls map[uuid.UUID]*Call // told and unfinished, by execution, since such a call can move on to the next step
	begun map[uuid.UUID]bool  // likewise, those that have only begun
	// A gate is stored before the step that has its call, so it may have to wait here until that is told.
	gates []*toldGate

	parts    []byte       // of a large extra, so far
	ofResult *event.Extra // came with the result that is next
}

type toldGate struct {
	Gate
	id, execution uuid.UUID
}

func (t *teller) tell(p Piece) {
	t.piece = p
	t.take(&t.piece)
}

// Decodes reports whether [Read] needs more of a type of event than its Type.
func Decodes(t event.Type) bool {
	return slices.Contains([]event.Type{event.TurnStarted, event.StepDone, event.GateOpened, event.GateResolved, event.TurnFailed, event.TurnInterrupted}, t)
}

// Read makes a turn of its events, from its TurnStarted on. running is the step that
// is not stored yet, if there is one, with a result that has no Role for each unfinished call, and no Input for one that has only begun.
func Read(events []*event.Event, running []event.Message) *Turn {
	turn := turnOf(events[0])
	t := teller{take: func(p *Piece) { turn.Pieces = append(turn.Pieces, *p) }}
	t.tell(Piece{Kind: Start, Turn: &Turn{ID: turn.ID, Input: turn.Input}})
	for _, e := range events[1:] {
		if e.Type == event.StepDone {
			t.step(e.Messages)
		}
		if end := t.event(e); end != nil {
			t.tell(Piece{Kind: End, End: end})
			return turn
		}
	}
	t.step(running)
	return turn
}

// event tells all of an event but a step's content and the turn's end, which it returns.
func (t *teller) event(e *event.Event) *Ending {
	switch e.Type {
	case event.StepDone:
		t.tell(Piece{Kind: StepDone})
	case event.GateOpened:
		t.openGate(e)
	case event.GateResolved:
		t.closeGate(e)
	case event.TurnDone:
		return &Ending{}
	case event.TurnFailed:
		return &Ending{Error: cmp.Or(cmp.Or(e.Err, &event.Failure{}).Message, "The agent failed, and gave no reason.")}
	case event.TurnInterrupted:
		if e.Reason == event.ReasonUser {
			return &Ending{Stopped: true}
		}
		return &Ending{Error: "The server stopped before the answer was finished."}
	}
	return nil
}

func (t *teller) step(messages []event.Message) {
	for part := range feed.InOrder(messages) {
		switch {
		case part.Extra != nil:
			t.extra(part.Extra, false)
		case part.Finished:
			t.finish(part.Result)
		case part.Result != nil && part.Result.Role == "" && part.Block.Input == nil:
			t.begin(part.Result.ToolExecutionID, part.Block.ID, part.Block.Name)
		case part.Result != nil:
			t.call(part.Result.ToolExecutionID, part.Block)
		default:
			t.text(part.Block.Type, cmp.Or(part.Block.Text, part.Block.Thinking))
		}
	}
}

func (t *teller) text(kind event.BlockType, text string) {
	switch kind {
	case event.ThinkingBlock:
		t.tell(Piece{Kind: Thinking, Text: text})
	case event.TextBlock:
		t.tell(Piece{Kind: Text, Text: text})
	}
}

func (t *teller) extra(extra *event.Extra, transient bool) {
	if extra.Parts > 0 {
		if t.parts = append(t.parts, jsonscan.Unquote(extra.Data)...); extra.Parts > 1 {
			return
		}
		extra, t.parts = &event.Extra{Protocol: extra.Protocol, Data: t.parts, ResultOf: extra.ResultOf}, nil
		if !json.Valid(extra.Data) { // A follower can miss the start of one that is transient.
			return
		}
	}
	switch t.parts = nil; {
	case len(extra.Data) == 0:
	case extra.ResultOf != "":
		t.ofResult = extra
	default:
		t.tell(Piece{Kind: Extra, Extra: extra, Transient: transient})
	}
}

func (t *teller) begin(execution uuid.UUID, id, name string) {
	if t.begun[execution] || t.calls[execution] != nil {
		return
	}
	if t.begun == nil {
		t.begun = map[uuid.UUID]bool{}
	}
	t.begun[execution] = true
	t.tell(Piece{Kind: Begun, Call: &Call{ID: id, Name: name}})
}

func (t *teller) call(execution uuid.UUID, use event.Block) {
	if t.calls[execution] != nil {
		return
	}
	if t.calls == nil {
		t.calls = map[uuid.UUID]*Call{}
	}
	call := &Call{ID: use.ID, Name: use.Name, Input: use.Input}
	if len(call.Input) == 0 {
		call.Input = json.RawMessage("{}")
	}
	t.calls[execution] = call
	delete(t.begun, execution)
	t.tell(Piece{Kind: Called, Call: call})
	for _, g := range t.gates {
		if g.execution == execution && g.Call == nil {
			t.tellGate(g, call)
		}
	}
}

func (t *teller) finish(result *event.Message) {
	call, extra := t.calls[result.ToolExecutionID], t.ofResult
	if t.ofResult = nil; call == nil {
		return
	}
	delete(t.calls, result.ToolExecutionID)
	call.Result = &Result{Text: event.TextOf(result.Blocks), IsError: result.IsError}
	// A turn's end cuts a call off just before it stores that the call's gate was abandoned.
	if g := call.Gate; g != nil && g.Answer == nil {
		g.Answer = &Answer{}
		t.tell(Piece{Kind: Answered, Call: call, Gate: g})
	}
	t.gates = slices.DeleteFunc(t.gates, func(g *toldGate) bool { return g.Call == call })
	t.tell(Piece{Kind: Finished, Call: call, Extra: extra})
}

func (t *teller) openGate(e *event.Event) {
	if e.Gate == nil {
		return
	}
	g := &toldGate{GateOf(e), e.Gate.ID, e.Gate.Subject.ToolExecutionID}
	t.gates = append(t.gates, g)
	if call := t.calls[g.execution]; call != nil {
		t.tellGate(g, call)
	}
}

// GateOf reads a GateOpened. The gate has neither its Call nor its Answer.
func GateOf(opened *event.Event) Gate {
	return Gate{ID: cmp.Or(opened.Name, opened.Gate.ID.String()), Kind: opened.Gate.Kind, Prompt: opened.Gate.Prompt, Extra: opened.Extra}
}

func (t *teller) tellGate(g *toldGate, call *Call) {
	g.Call, call.Gate = call, &g.Gate
	t.tell(Piece{Kind: Asked, Call: call, Gate: &g.Gate})
	if g.Answer != nil {
		t.tell(Piece{Kind: Answered, Call: call, Gate: &g.Gate})
	}
}

func (t *teller) closeGate(e *event.Event) {
	i := slices.IndexFunc(t.gates, func(g *toldGate) bool { return g.id == e.GateID })
	if i < 0 {
		return
	}
	g := t.gates[i]
	if g.Answer = AnswerOf(e); g.Call != nil {
		t.tell(Piece{Kind: Answered, Call: g.Call, Gate: &g.Gate})
	}
}

// openGates lists those that have been told, and have no answer.
func (t *teller) openGates() (open []*Gate) {
	for _, g := range t.gates {
		if g.Call != nil && g.Answer == nil {
			open = append(open, &g.Gate)
		}
	}
	return open
}
