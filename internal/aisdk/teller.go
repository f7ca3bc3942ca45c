package aisdk

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// turnEnded is the error of a call, or the reason for a refusal, that a turn's end has overtaken.
const turnEnded = "The turn ended before the tool call did."

// teller turns pieces into the chunks of one message, which it also assembles. It is the one
// translation behind a stream, a history and a request to a remote, so the three cannot differ.
//
// A turn that a remote wrote in this protocol has its own chunks as extras (see [Recorder]), and those are
// told as they came. For any other agent the teller makes them up.
type teller struct {
	Message
	told []Object // since the last take

	verbatim     bool        // the turn has its own chunks
	called       *piece.Call // the last call, whose input the next of those may lack
	writing      [2]string   // the ids of the text and the reasoning that a delta goes to
	stepDone     bool        // what comes next begins a step
	finishReason string      // as the remote gave it
	forRemote    bool        // no call is marked as run by the provider, which a model would refuse
}

var textKinds = [2]string{textKind, reasoningKind}

// lane is the place in teller.writing for a piece of text or of thinking.
func lane(kind piece.Kind) int { return int(kind - piece.Text) }

// tell drops a chunk that the client would fail on. Only an import can bring one.
func (t *teller) tell(chunks ...Object) {
	for _, chunk := range chunks {
		if t.Add(chunk) == nil {
			t.told = append(t.told, chunk)
		}
	}
}

// take returns the chunks that have been told, which are good until the next piece.
func (t *teller) take() []Object {
	told := t.told
	t.told = t.told[:0]
	return told
}

// read assembles whole turns.
func (t *teller) read(turns ...*piece.Turn) {
	for _, turn := range turns {
		for i := range turn.Pieces {
			t.add(&turn.Pieces[i])
			t.take()
		}
	}
}

// add tells a piece. Its text goes into the message, but into no chunk.
func (t *teller) add(p *piece.Piece) {
	switch p.Kind {
	case piece.Start:
		t.ID = cmp.Or(t.ID, MessageID(p.Turn))
		t.verbatim, t.finishReason, t.stepDone = false, "", true
	case piece.Text, piece.Thinking:
		into := t.textPart(lane(p.Kind))
		into.text = append(into.text, p.Text...)
	case piece.Extra:
		t.addExtra(p.Extra)
	case piece.Called:
		if t.called = p.Call; !t.verbatim {
			t.addCall(p.Call)
		}
	case piece.Asked:
		t.ask(p.Gate)
	case piece.Answered:
		t.answer(p.Gate)
	case piece.Finished:
		t.finish(p.Call, p.Extra)
	case piece.StepDone:
		if !t.verbatim {
			t.endTexts()
			t.stepDone = true
		}
	case piece.End:
		t.tell(t.Closing(turnEnded)...)
	}
}

// textPart returns the open part that a lane's deltas go to, and starts one if there is none.
func (t *teller) textPart(lane int) *part {
	if p := t.open[partKey{textKinds[lane], t.writing[lane]}]; p != nil {
		return p
	}
	t.beginPart()
	t.writing[lane] = strconv.Itoa(len(t.parts))
	t.tell(New(textKinds[lane]+"-start").WithText("id", t.writing[lane]))
	return t.parts[len(t.parts)-1]
}

// beginPart ends the text before a part that the teller makes up, and begins a step if that is due.
func (t *teller) beginPart() {
	if t.verbatim {
		return
	}
	if t.endTexts(); t.stepDone {
		t.startStep()
	}
}

func (t *teller) startStep() {
	if t.step > 0 {
		t.tell(New("finish-step"))
	}
	t.tell(New("start-step"))
	t.stepDone = false
}

func (t *teller) endTexts() {
	for lane, kind := range textKinds {
		if id := t.writing[lane]; t.open[partKey{kind, id}] != nil {
			t.tell(New(kind+"-end").WithText("id", id))
		}
	}
}

func (t *teller) addExtra(extra *event.Extra) {
	if extra.Protocol != Protocol {
		t.addForeign(extra)
		return
	}
	t.verbatim = true
	chunk := objectOf(extra.Data)
	if chunk.Type() == "tool-input-available" && chunk.Get("input") == nil && t.called != nil {
		chunk = chunk.With("input", t.called.Input)
	}
	t.addChunk(chunk)
}

func (t *teller) addChunk(stored Object) {
	chunk, err := checked(stored)
	if err != nil {
		return
	}
	switch kind := chunk.Type(); kind {
	case "start", "finish":
		t.finishReason = chunk.Text("finishReason")
		if metadata := chunk.Get("messageMetadata"); !isNull(metadata) {
			t.tell(New("message-metadata").With("messageMetadata", metadata))
		}
		return
	case "start-step":
		t.startStep()
		return
	case "text-start", "text-delta":
		t.writing[lane(piece.Text)] = chunk.Text("id")
	case "reasoning-start", "reasoning-delta":
		t.writing[lane(piece.Thinking)] = chunk.Text("id")
	}
	t.tell(chunk)
}

func (t *teller) addCall(call *piece.Call) {
	t.stepDone = t.stepDone || t.callInStep(call.ID) != nil // Within a step, an id names one call.
	t.beginPart()
	t.tell(New("tool-input-available").WithText("toolCallId", call.ID).WithText("toolName", call.Name).With("input", harmless(call.Input)))
}

// ask tells a gate as a request for approval. A client tool needs none: its call has no result.
func (t *teller) ask(gate *piece.Gate) {
	if gate.Kind == event.ClientToolGate || t.findApproval(gate.ID) != nil && t.verbatim {
		return
	}
	chunk := New("tool-approval-request").WithText("approvalId", gate.ID).WithText("toolCallId", gate.Call.ID)
	if gate.Prompt.Body != "" {
		chunk = chunk.WithText("reason", gate.Prompt.Body)
	}
	if gate.Kind == event.AskUserGate {
		chunk = chunk.With("approvalDescriptor", describeQuestion(gate.Prompt))
	}
	t.tell(chunk)
}

func describeQuestion(prompt event.GatePrompt) []byte {
	choices := []string{}
	for _, f := range cmp.Or(prompt.Schema, &event.GateSchema{}).Fields {
		for _, option := range f.Options {
			choices = append(choices, option.Value)
		}
	}
	list, _ := event.Marshal(choices) // Strings always encode.
	return Object{{"question", quote(prompt.Body)}, {"choices", list}}.AppendJSON(nil)
}

// answer tells a client tool's output at once, so that no client runs it again while other gates are open.
func (t *teller) answer(gate *piece.Gate) {
	a := gate.Answer
	if gate.Kind == event.ClientToolGate {
		switch p := t.findCall(gate.Call.ID); {
		case p == nil, a.Action != event.ActionResult:
		case a.IsError:
			t.tell(p.chunk("tool-output-error").WithText("errorText", a.Text))
		case len(a.Payload) > 0:
			t.tell(p.chunk("tool-output-available").With("output", harmless(a.Payload)))
		default:
			t.tell(p.chunk("tool-output-available").WithText("output", a.Text))
		}
		return
	}
	approved, reason := a.Approved(), cmp.Or(a.Reason, objectOf(a.Payload).Text("reason"))
	switch a.Action {
	case event.ActionAnswer:
		approved, reason = true, a.Text
	case "":
		reason = turnEnded
	}
	chunk := New("tool-approval-response").WithText("approvalId", gate.ID).With("approved", boolean(approved))
	if reason != "" {
		chunk = chunk.WithText("reason", reason)
	}
	t.tell(chunk)
}

func (t *teller) finish(call *piece.Call, extra *event.Extra) {
	if extra != nil && extra.Protocol == Protocol {
		t.addChunk(withOutput(objectOf(extra.Data), call.Result.Text))
		return
	}
	p := t.findCall(call.ID)
	if p == nil || p.settled() {
		return
	}
	chunks := []Object{p.chunk("tool-output-available").With("output", outputOf(call.Result.Text))}
	if call.Result.IsError || p.Get("approval") != nil && !p.approval().Is("approved") {
		chunks = p.closing(call.Result.Text, false)
	}
	// A client that sends by itself once all tools have results must not take the agent's own for its own.
	if last := len(chunks) - 1; !t.verbatim && !t.forRemote && chunks[last].Type() != "tool-output-denied" &&
		(call.Gate == nil || call.Gate.Kind != event.ClientToolGate) {
		chunks[last] = chunks[last].With("providerExecuted", jsonTrue)
	}
	t.tell(chunks...)
}

// outputOf gives a result that is a JSON object or array as such, and any other as a string.
func outputOf(text string) []byte {
	if trimmed := []byte(strings.TrimSpace(text)); (isObject(trimmed) || isArray(trimmed)) && json.Valid(trimmed) {
		return harmless(trimmed)
	}
	return quote(text)
}

var prototypeKey = regexp.MustCompile(`"(__proto__|prototype)"\s*:`)

// harmless gives JSON as a string if it may have a key for which the client would refuse the whole stream.
func harmless(value []byte) []byte {
	switch {
	case len(value) == 0:
		return emptyObject
	case prototypeKey.Match(value):
		return jsonscan.AppendString(nil, string(value))
	}
	return value
}
