package aisdk

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// leftOut returns what the remote should have sent before a chunk. Deltas of an input are not stored, so a call
// needs its tool-input-available. And once a later step has used a call's id again, no chunk could settle the call.
func (r *Recorder) leftOut(chunk Object) (chunks []Object) {
	kind, id := chunk.Type(), chunk.Text("toolCallId")
	if kind == "start-step" { // An input that it cuts off is emptied.
		for _, p := range r.message.parts[r.message.step:] {
			if p.kind == toolKind && len(p.text) > 0 {
				chunks = append(chunks, p.namedChunk("tool-input-start"))
			}
		}
		return chunks
	}
	if !strings.HasPrefix(kind, "tool-") || kind == "tool-approval-response" || kind == "tool-input-delta" {
		return nil
	}
	p, inStep := r.message.findCall(id), r.message.callInStep(id) != nil
	switch begins := strings.HasPrefix(kind, "tool-input-"); {
	case p == nil:
	case inStep && (kind == "tool-input-start" && p.state() != inputStreaming || kind == "tool-input-available" && p.settled()):
		// It would write over the call that has the id.
		return append([]Object{New("start-step")}, p.closing(noResult)...)
	case begins && !inStep && p.state() != inputStreaming:
		return p.closing(noResult)
	case !begins && inStep && p.state() == inputStreaming:
		return []Object{p.namedChunk("tool-input-available").With("input", p.streamedInput())}
	}
	return nil
}

// checkApproval refuses what the client would take, but then could not answer or send back.
func (r *Recorder) checkApproval(chunk Object) error {
	call, holder := r.message.findCall(chunk.Text("toolCallId")), r.message.findApproval(chunk.Text("approvalId"))
	if chunk.Type() == "tool-approval-response" {
		call = holder
	}
	switch {
	case holder != nil && holder != call:
		return fmt.Errorf("%w: two calls have one approvalId", ErrBadChunk)
	case call != nil && (call.state() == outputAvailable || call.state() == outputError || call.Is("preliminary")):
		return fmt.Errorf("%w: a call is approved or denied after it has run", ErrBadChunk)
	}
	return nil
}

// addPreliminary passes on the output of a tool that still runs. Each repeats the one before, so
// none is stored, and it brings nothing that the last output would not replace.
func (r *Recorder) addPreliminary(chunk Object) error {
	p := r.message.findCall(chunk.Text("toolCallId"))
	switch {
	case p == nil:
		return fmt.Errorf("%w: %w", ErrBadChunk, errNoCall)
	case p.state() != inputAvailable && p.state() != approvalResponded, p.Get("approval") != nil && !p.approval().Is("approved"):
		return nil
	}
	p.Object = p.With("preliminary", jsonTrue)
	return r.pass(p.chunk(chunk.Type()).taking(chunk, "output", "preliminary"))
}

// dropCalls finishes the calls that a reset has taken out of the message.
func (r *Recorder) dropCalls() error {
	for _, call := range r.turn.Calls() {
		if p := r.message.findCall(call.ID); !call.Finished && (p == nil || p.settled()) {
			result := agent.Result{Text: "The remote agent withdrew the call.", IsError: true}
			if err := r.finish(call.ID, result, New("finish-step")); err != nil { // That chunk changes no part.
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
	case kind == "tool-input-available" && !r.shown[id]: // The part must be there when the call's gate is told.
		return cmp.Or(r.keep(chunk), r.show(chunk))
	case kind == "tool-input-error" && !r.shown[id]:
		if err := r.show(chunk); err != nil {
			return err
		}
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

// show makes the turn's own call. An input that is too large for that is still whole in its chunk.
func (r *Recorder) show(chunk Object) error {
	call := agent.ToolCall{ID: chunk.Text("toolCallId"), Name: chunk.Text("toolName"), Summary: chunk.Text("title"), Input: chunk.Get("input")}
	if err := r.turn.Show(call); err != nil && !errors.Is(err, agent.ErrInputTooLarge) {
		return err
	}
	r.shown[call.ID], r.stepHasContent = true, true
	return nil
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
