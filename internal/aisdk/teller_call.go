package aisdk

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

func (t *teller) addCall(call *piece.Call) {
	if at := slices.IndexFunc(t.begun, func(c *piece.Call) bool { return c.ID == call.ID }); at >= 0 {
		t.keepPlaces(at)
		t.begun = t.begun[1:]
	}
	t.tell(t.callChunk("tool-input-available", call).With("input", harmless(call.Input)))
}

// keepPlaces makes parts for the first n calls that have only begun. That waits until something
// would overtake them, so that calls which an agent takes one by one are also shown so.
func (t *teller) keepPlaces(n int) {
	for _, call := range t.begun[:n] {
		t.tell(t.callChunk("tool-input-start", call))
	}
	t.begun = t.begun[n:]
}

// callChunk begins the chunk that makes a call's part, or fills the place that was kept for it.
func (t *teller) callChunk(kind string, call *piece.Call) Object {
	if same := t.callInStep(call.ID); same == nil || same.state() != inputStreaming {
		t.stepDone = t.stepDone || same != nil // Within a step, an id names one call.
		t.beginPart()
	}
	return New(kind).WithText("toolCallId", call.ID).WithText("toolName", call.Name)
}

// pause readies the message for a client to answer its gates. One that sends by itself does so only once every call of
// the last step has an answer, so the calls that the agent has yet to finish are taken out until the turn goes on.
func (t *teller) pause() {
	if t.verbatim || !slices.ContainsFunc(t.parts[t.step:], func(p *part) bool { return p.state() == approvalRequested || p.asksClient() }) {
		return
	}
	t.endTexts()
	inTheWay := func(p *part) bool {
		return p.state() == inputStreaming || p.state() == inputAvailable && !p.asksClient()
	}
	if step := slices.Clone(t.parts[t.step:]); slices.ContainsFunc(step, inTheWay) {
		t.tell(New("reset-step"))
		for _, p := range slices.DeleteFunc(step, inTheWay) {
			t.tell(p.chunks()...)
		}
	}
}

func (p *part) asksClient() bool { return p.ofClient && p.state() == inputAvailable }

// ask tells a gate as a request for approval. A client tool needs none: its call has no result.
func (t *teller) ask(gate *piece.Gate) {
	if p := t.findCall(gate.Call.ID); p != nil {
		p.ofClient = gate.Kind == event.ClientToolGate
	}
	if gate.Kind == event.ClientToolGate || t.verbatim {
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
		reason = cmp.Or(a.Reason, turnEnded)
	}
	chunk := New("tool-approval-response").WithText("approvalId", gate.ID).With("approved", boolean(approved))
	if reason != "" {
		chunk = chunk.WithText("reason", reason)
	}
	if t.verbatim && t.findApproval(gate.ID) == nil { // A turn that is read back has a gate right after its call.
		if t.early == nil {
			t.early = map[string]Object{}
		}
		t.early[gate.ID] = chunk
		return
	}
	t.tell(chunk)
}

func (t *teller) finish(call *piece.Call, extra *event.Extra) {
	switch {
	case extra != nil && extra.Protocol == Protocol:
		t.addChunk(withOutput(objectOf(extra.Data), call.Result.Text))
	case t.verbatim && !ranInClient(call):
		t.cutOff = append(t.cutOff, call)
	default:
		t.tellResult(call)
	}
}

func ranInClient(call *piece.Call) bool {
	return call.Gate != nil && call.Gate.Kind == event.ClientToolGate
}

func (t *teller) tellResult(call *piece.Call) {
	p := t.findCall(call.ID)
	if p == nil || p.settled() {
		return
	}
	chunks := []Object{p.chunk("tool-output-available").With("output", outputOf(call.Result.Text))}
	if call.Result.IsError || p.Get("approval") != nil && !p.approval().Is("approved") {
		chunks = p.closing(call.Result.Text)
	}
	// A client that sends by itself once all tools have results must not take the agent's own for its own.
	if last := len(chunks) - 1; !t.verbatim && !t.forRemote && chunks[last].Type() != "tool-output-denied" && !ranInClient(call) {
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
		return quote(string(value))
	}
	return value
}
