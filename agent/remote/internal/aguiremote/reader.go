package aguiremote

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

var errCancelled = &agent.Failure{Message: "The remote agent cancelled its run."}

// reader writes one run into a turn.
type reader struct {
	turn    turns.RemoteTurn
	decoder agui.Decoder
	data    []byte // of the event that is being read

	hadEvents bool
	hadOwn    bool // one had a type in capitals, as all of this protocol have

	inputID     string
	earlier     map[string]bool // the ids of earlier turns' messages
	clientTools []event.ClientTool

	text, reasoning string                 // the ids of the messages that are being written
	metadata        map[string]agui.Object // that came with a message's content, until its end
	calls           calls
	state           state
	snapshots       snapshots
	stepIsOver      bool // a result has come, so what the model writes next begins a step

	announced []agui.Interrupt // by LangGraph's custom event
	outcome   *agui.Outcome    // set once the run has finished
}

func newReader(turn turns.RemoteTurn, sofar *piece.Turn, clientTools []event.ClientTool) *reader {
	r := &reader{turn: turn, inputID: sofar.Input.ID, earlier: map[string]bool{}, clientTools: clientTools, metadata: map[string]agui.Object{}}
	r.decoder.Emit = r.take
	r.calls.load(sofar)
	r.stepIsOver = len(r.calls.byID) > 0
	return r
}

func (r *reader) Add(data []byte) (ended bool, err error) {
	if string(data) == "[DONE]" { // It is not of this protocol, but some servers end every stream so.
		return true, nil
	}
	if r.hadEvents = true; !r.hadOwn {
		kind := jsonscan.Get(data, "type")
		r.hadOwn = bytes.Equal(kind, bytes.ToUpper(kind))
	}
	if r.state.isNew {
		if err := r.storeFirstState(); err != nil {
			return false, err
		}
	}
	r.data = data
	if err = r.decoder.Add(data); errors.Is(err, agui.ErrEvent) {
		err = fmt.Errorf("%w: %w", dialect.ErrUnreadable, err)
	}
	r.data = nil
	return r.outcome != nil, err
}

func (r *reader) take(e *agui.Event) error {
	if r.snapshots.pending != nil && !slices.Contains(besideMessages, e.Type) {
		if err := r.reconcile(); err != nil {
			return err
		}
	}
	switch e.Type {
	case agui.TextContent:
		return r.write(e, &r.text, agui.TextStart)
	case agui.ReasoningContent:
		return r.write(e, &r.reasoning, agui.ReasoningStart)
	case agui.TextStart:
		return r.begin(e, &r.text)
	case agui.ReasoningStart:
		return r.begin(e, &r.reasoning)
	case agui.TextEnd:
		return r.end(e, &r.text, agui.TextStart)
	case agui.ReasoningEnd:
		return r.end(e, &r.reasoning, agui.ReasoningStart)
	case agui.CallStart, agui.CallArgs, agui.CallEnd:
		return r.collect(e)
	case agui.CallResult:
		return r.finish(e)
	case agui.EncryptedValue:
		if c := r.calls.byID[e.EntityID]; e.Subtype == agui.OfCall && c != nil && !c.shown {
			c.note.Encrypted = e.Encrypted
			return nil
		}
	case agui.StateSnapshot, agui.StateDelta:
		return r.changeState(e)
	case agui.MessagesSnapshot:
		return r.takeSnapshot(e.Messages)
	case agui.StepStarted, agui.StepFinished:
		if e.Subagent != "" { // Their names may be those of the agent's own.
			return nil
		}
	case agui.Custom:
		if e.Name == interruptEvent {
			return r.announce(e)
		}
	case agui.RunError:
		r.count(e.Usage)
		return dialect.Reported{Text: e.Message}
	case agui.RunFinished:
		r.count(e.Usage)
		if r.outcome = cmp.Or(e.Outcome, &agui.Outcome{}); !agui.Given(e.Result) {
			return nil
		}
		e = &agui.Event{Type: e.Type, Result: e.Result}
	}
	return r.store(agui.Note{Event: *e})
}

func (r *reader) store(note agui.Note) error {
	extra, err := extraOf(note)
	if err != nil {
		return err
	}
	extra.EndsBlock = note.Type == agui.TextStart || note.Type == agui.ReasoningStart
	return r.turn.Extra(extra)
}

func extraOf(data any) (turns.Extra, error) {
	encoded, err := event.Marshal(data)
	return turns.Extra{Protocol: agui.Protocol, Data: encoded}, err
}

// begin makes a message the one that text, or reasoning, goes to.
func (r *reader) begin(start *agui.Event, current *string) error {
	*current = start.MessageID
	if err := r.nextStep(); err != nil {
		return err
	}
	return r.store(agui.Note{Event: *start})
}

// nextStep ends the step if the model has had all of its results.
func (r *reader) nextStep() error {
	if !r.stepIsOver || len(r.calls.open) > 0 {
		return nil
	}
	r.stepIsOver = false
	return r.turn.EndStep()
}

func (r *reader) write(e *agui.Event, current *string, start agui.Type) error {
	if e.MessageID != *current {
		if err := r.begin(&agui.Event{Type: start, MessageID: e.MessageID, Subagent: e.Subagent}, current); err != nil {
			return err
		}
	}
	if e.Metadata != nil {
		r.metadata[e.MessageID] = mergeInto(r.metadata[e.MessageID], e.Metadata)
	}
	if start == agui.TextStart {
		r.turn.Text(e.Text)
	} else {
		r.turn.Thinking(e.Text)
	}
	return nil
}

func (r *reader) end(e *agui.Event, current *string, start agui.Type) error {
	end := agui.Event{Type: e.Type, MessageID: e.MessageID, Metadata: mergeInto(r.metadata[e.MessageID], e.Metadata)}
	delete(r.metadata, e.MessageID)
	if e.MessageID != *current {
		if end.Metadata == nil { // It ended when another began.
			return nil
		}
		if err := r.begin(&agui.Event{Type: start, MessageID: e.MessageID}, current); err != nil {
			return err
		}
	}
	*current = ""
	return r.store(agui.Note{Event: end})
}

func mergeInto(own, more agui.Object) agui.Object {
	if own == nil {
		return maps.Clone(more)
	}
	maps.Copy(own, more)
	return own
}

func (r *reader) count(usage []agui.Usage) {
	for _, u := range usage {
		r.turn.Usage(event.Usage{
			InputTokens: max(0, u.Input), OutputTokens: max(0, u.Output), ReasoningTokens: max(0, u.Reasoning),
			CacheReadTokens: max(0, u.CacheRead), CacheCreationTokens: max(0, u.CacheWrite),
		})
	}
}

func (r *reader) Close() ([]turns.Question, error) {
	err := cmp.Or(r.reconcile(), r.showCalls(r.outcome != nil))
	r.finishDenied()
	switch {
	case err != nil:
		return nil, err
	case r.hadEvents && !r.hadOwn:
		return nil, dialect.ErrUnreadable
	case r.outcome == nil:
		return nil, dialect.ErrCut
	case r.outcome.Type == agui.Cancelled:
		return nil, errCancelled
	}
	return r.questions()
}
