package aisdk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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

const noResult = "The remote agent gave no result for the call."

// Errors of a [Recorder].
var (
	ErrBadChunk = errors.New("a chunk is refused")
	ErrCut      = errors.New("the stream ended with neither finish nor " + Done)
)

// Reported is the text of an error chunk.
type Reported string

func (Reported) Error() string { return "the stream had an error chunk" }

// Recorder writes a remote's stream into a turn. Deltas, calls and results become what they are for any
// agent. The chunks around them are kept as extras, less the output that a result already holds.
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
	metadata []byte // what its last delta brought, which some providers repeat with each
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
		if bytes.Equal(delta.ID, r.lanes[l].quotedID) && (isNull(delta.Metadata) || bytes.Equal(delta.Metadata, r.lanes[l].metadata)) {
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
	case "tool-input-delta":
		if id := chunk.Text("toolCallId"); r.message.callInStep(id) == nil && r.message.findCall(id) != nil {
			return nil // A merged stream has begun a step, where tool-input-available will make the call anew.
		}
	case "tool-approval-request", "tool-approval-response", "tool-output-denied":
		if err := r.checkApproval(chunk); err != nil {
			return err
		}
	}
	if !r.begun && kind != "start" { // It tells a reader that the turn has its own chunks.
		if err := r.keep(New("start")); err != nil {
			return err
		}
	}
	r.begun = true
	for _, missing := range r.leftOut(chunk) {
		if err := r.addChunk(missing); err != nil {
			return err
		}
	}

	if kind == "text-delta" || kind == "reasoning-delta" {
		return r.addDelta(chunk)
	}
	if kind == "tool-output-available" && chunk.Is("preliminary") {
		return r.addPreliminary(chunk)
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

// addDelta takes one that brings new metadata, or goes to another part than the last did. It is kept without its text.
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
	if metadata := chunk.Get("providerMetadata"); switches || metadata != nil {
		r.lanes[l].metadata = metadata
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
		case p.state() == approvalResponded: // Left so, it would be approved again by the next request.
			err = cmp.Or(err, r.addChunk(p.closing(noResult)[0]))
		}
	}
	return questions, err
}
