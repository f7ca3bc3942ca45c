package aisdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// The limits of a remote's answer, beside those of any turn.
const (
	MaxParts         = 10_000
	MaxMetadataBytes = 256 << 10
)

// Errors of a [Recorder].
var (
	ErrBadChunk = errors.New("the stock client would refuse a chunk")
	ErrCut      = errors.New("the stream ended with neither finish nor " + Done)
)

// Reported is the text of an error chunk.
type Reported string

func (Reported) Error() string { return "the stream had an error chunk" }

// Recorder writes a remote's stream into a turn. Deltas, calls and results become what they are for any
// agent. The chunks around them are kept as extras, less the input or output that the call already holds.
type Recorder struct {
	turn    turns.RemoteTurn
	message Message         // without its text
	shown   map[string]bool // the turn's unfinished calls
	lanes   [2]laneState

	begun, stepHasContent, finished bool
}

// laneState is the text, or the reasoning, that the turn's deltas go to.
type laneState struct {
	quotedID []byte // as the remote spells it; empty once it has ended
	pieces   jsonscan.Pieces
}

// NewRecorder goes on from what the turn has so far, which is not kept.
func NewRecorder(turn turns.RemoteTurn, soFar *piece.Turn) *Recorder {
	var t teller
	t.read(soFar)
	r := &Recorder{turn: turn, message: t.Message, shown: map[string]bool{}, begun: t.verbatim, stepHasContent: !t.Empty()}
	for _, p := range r.message.parts {
		if p.text = nil; p.kind == toolKind && !p.settled() {
			r.shown[p.id] = true
		}
	}
	return r
}

// Add takes an event's data, valid JSON or [Done], and reports whether it was the last. It does not keep data.
// A finish chunk is not the last, since a route that merges streams sends more after it.
func (r *Recorder) Add(data []byte) (ended bool, err error) {
	if delta, ok := ReadDelta(data); ok {
		l := lane(piece.Text)
		if delta.Reasoning {
			l = lane(piece.Thinking)
		}
		if bytes.Equal(delta.ID, r.lanes[l].quotedID) {
			r.write(l, delta.Text)
			return false, nil
		}
	}
	if string(data) == Done {
		r.finished = true
		return true, nil
	}
	chunk, err := ReadChunk(bytes.Clone(data))
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrBadChunk, err)
	}
	return false, r.addChunk(chunk)
}

func (r *Recorder) write(l int, quoted []byte) {
	if text := r.lanes[l].pieces.Unquote(quoted); l == lane(piece.Text) {
		r.turn.Text(text)
	} else {
		r.turn.Thinking(text)
	}
}

func (r *Recorder) addChunk(chunk Object) error {
	kind := chunk.Type()
	switch kind {
	case "error":
		return Reported(chunk.Text("errorText"))
	case "abort":
		return &agent.Failure{Message: "The remote agent aborted its answer."}
	case "finish-step":
		return nil
	case "finish":
		r.finished = true
	case "tool-approval-request":
		if p := r.message.findApproval(chunk.Text("approvalId")); p != nil && p != r.message.findCall(chunk.Text("toolCallId")) {
			return fmt.Errorf("%w: two calls have one approvalId", ErrBadChunk)
		}
	}
	if !r.begun && kind != "start" { // It tells a reader that the turn has its own chunks.
		if err := r.keep(New("start")); err != nil {
			return err
		}
	}
	r.begun = true
	if err := r.endInput(chunk); err != nil {
		return err
	}

	if kind == "text-delta" || kind == "reasoning-delta" {
		return r.addDelta(chunk)
	}
	if err := r.assemble(chunk); err != nil {
		return err
	}
	switch of, _, _ := strings.Cut(kind, "-"); {
	case kind == "start-step":
		return r.startStep(chunk)
	case kind == "reset-step":
		r.lanes = [2]laneState{}
		return errors.Join(r.keep(chunk), r.dropCalls())
	case of == toolKind:
		return r.addToCall(kind, chunk)
	case slices.Contains(textKinds[:], of) && wholeParts[kind] == nil:
		l := &r.lanes[slices.Index(textKinds[:], of)]
		if strings.HasSuffix(kind, "-start") {
			*l = laneState{quotedID: chunk.Get("id")}
		} else if jsonscan.Unquote(l.quotedID) == chunk.Text("id") {
			*l = laneState{}
		}
		r.stepHasContent = true
		return r.turn.Extra(turns.Extra{Protocol: Protocol, Data: chunk.AppendJSON(nil), EndsBlock: true})
	case strings.HasPrefix(kind, dataPrefix) && chunk.Is("transient"):
		return r.pass(chunk)
	}
	return r.keep(chunk)
}

// endInput makes up the tool-input-available that a remote has left out before chunk, since a call's deltas are not stored.
func (r *Recorder) endInput(chunk Object) error {
	if kind := chunk.Type(); !strings.HasPrefix(kind, "tool-output-") && kind != "tool-approval-request" {
		return nil
	}
	p := r.message.callInStep(chunk.Text("toolCallId"))
	if p == nil || p.state() != inputStreaming {
		return nil
	}
	return r.addChunk(p.namedChunk("tool-input-available").With("input", p.streamedInput()))
}

func (r *Recorder) assemble(chunk Object) error {
	switch err := r.message.Add(chunk); {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrBadChunk, err)
	case len(r.message.parts) > MaxParts:
		return &agent.Failure{Message: fmt.Sprintf("The remote agent's answer has over %d parts.", MaxParts)}
	case len(r.message.metadata) > MaxMetadataBytes:
		return &agent.Failure{Message: fmt.Sprintf("The remote agent's answer has over %d KiB of metadata.", MaxMetadataBytes>>10)}
	}
	return nil
}

// addDelta takes one that brings metadata, or goes to another part than the last did. It is kept without its text.
func (r *Recorder) addDelta(chunk Object) error {
	text := chunk.Get("delta")
	chunk = chunk.WithText("delta", "")
	if err := r.assemble(chunk); err != nil {
		return err
	}
	l := slices.Index(textKinds[:], strings.TrimSuffix(chunk.Type(), "-delta"))
	switches := !bytes.Equal(r.lanes[l].quotedID, chunk.Get("id"))
	if switches {
		r.lanes[l] = laneState{quotedID: chunk.Get("id")}
	}
	if switches || chunk.Get("providerMetadata") != nil {
		if err := r.keep(chunk); err != nil {
			return err
		}
	}
	r.write(l, text)
	return nil
}

func extraOf(chunk Object) turns.Extra {
	return turns.Extra{Protocol: Protocol, Data: chunk.AppendJSON(nil)}
}

func (r *Recorder) keep(chunk Object) error { return r.turn.Extra(extraOf(chunk)) }

// pass gives a chunk to those who follow now. What it says is said again by a later one, or is not to last.
func (r *Recorder) pass(chunk Object) error {
	extra := extraOf(chunk)
	extra.Transient = true
	return r.turn.Extra(extra)
}

// startStep stores the step before, unless it has calls that would then leave it.
func (r *Recorder) startStep(chunk Object) error {
	if r.stepHasContent && len(r.shown) == 0 {
		if err := r.turn.EndStep(); err != nil {
			return err
		}
		r.stepHasContent = false
	}
	return r.keep(chunk)
}

// dropCalls finishes the calls that a reset has taken out of the message.
func (r *Recorder) dropCalls() error {
	for _, call := range r.turn.Calls() {
		if p := r.message.findCall(call.ID); !call.Finished && (p == nil || p.settled()) {
			result := agent.Result{Text: "The remote agent withdrew the call.", IsError: true}
			if err := r.finish(call.ID, result, New("finish-step")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Recorder) addToCall(kind string, chunk Object) error {
	id := chunk.Text("toolCallId")
	switch {
	case kind == "tool-input-delta":
		return r.pass(chunk)
	case kind == "tool-output-available" && chunk.Is("preliminary"):
		return r.pass(chunk)
	case (kind == "tool-input-available" || kind == "tool-input-error") && !r.shown[id]:
		call := agent.ToolCall{ID: id, Name: chunk.Text("toolName"), Summary: chunk.Text("title"), Input: chunk.Get("input")}
		switch err := r.turn.Show(call); {
		case err == nil && kind == "tool-input-available":
			chunk = chunk.without("input")
		case err != nil && !errors.Is(err, agent.ErrInputTooLarge):
			return err
		}
		r.shown[id], r.stepHasContent = true, true
	}

	switch {
	case !r.shown[id]:
	case kind == "tool-output-available":
		text, rest := withoutOutput(chunk)
		return r.finish(id, agent.Result{Text: text}, rest)
	case kind == "tool-output-error", kind == "tool-input-error":
		return r.finish(id, agent.Result{Text: chunk.Text("errorText"), IsError: true}, chunk)
	case kind == "tool-output-denied":
		return r.finish(id, turns.Denied(r.message.findCall(id).approval().Text("reason")), chunk)
	}
	return r.keep(chunk)
}

func (r *Recorder) finish(id string, result agent.Result, chunk Object) error {
	delete(r.shown, id)
	return r.turn.FinishWith(id, result, extraOf(chunk))
}

// outputForm stands in a stored chunk in place of its output, and says how to make that of the call's result.
const outputForm = "outputForm"

// withoutOutput leaves the output in the chunk only if a result would not hold all of it.
func withoutOutput(chunk Object) (text string, rest Object) {
	output, form := chunk.Get("output"), "json"
	if text = string(output); isString(output) {
		text, form = jsonscan.Unquote(output), "text"
	}
	if _, size := event.Fit(text, math.MaxInt); size >= agent.MaxResultBytes {
		return text, chunk
	}
	return text, chunk.without("output").WithText(outputForm, form)
}

func withOutput(stored Object, result string) Object {
	switch form := stored.Text(outputForm); {
	case stored.Get("output") != nil, form == "":
		return stored
	case form == "json" && json.Valid([]byte(result)):
		return stored.without(outputForm).With("output", []byte(result))
	}
	return stored.without(outputForm).WithText("output", result)
}

// Close ends what the stream has left open, and returns what the remote waits for.
func (r *Recorder) Close() (questions []turns.Question, err error) {
	if !r.finished {
		return nil, ErrCut
	}
	for _, p := range r.message.parts {
		switch {
		case r.message.open[partKey{p.kind, p.id}] == p:
			err = cmp.Or(err, r.addChunk(New(p.kind+"-end").WithText("id", p.id)))
		case p.kind != toolKind || !r.shown[p.id] || r.message.findCall(p.id) != p:
		case p.state() == approvalRequested:
			questions = append(questions, turns.Question{CallID: p.id, Kind: event.PermissionGate, ID: p.approval().Text("id")})
		case p.waits():
			questions = append(questions, turns.Question{CallID: p.id, Kind: event.ClientToolGate})
		case p.state() == approvalResponded && !p.approval().Is("approved"):
			err = cmp.Or(err, r.addChunk(p.chunk("tool-output-denied")))
		case p.state() == approvalResponded && !p.Is("providerExecuted"): // Left so, it would be approved again by the next request.
			err = cmp.Or(err, r.addChunk(p.chunk("tool-output-error").WithText("errorText", "The remote agent gave no result for the call.")))
		}
	}
	return questions, err
}
