package aisdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// The states of a tool call's part.
const (
	inputStreaming    = "input-streaming"
	inputAvailable    = "input-available"
	approvalRequested = "approval-requested"
	approvalResponded = "approval-responded"
	outputAvailable   = "output-available"
	outputError       = "output-error"
	outputDenied      = "output-denied"
)

const dynamicTool = "dynamic-tool"

var errNoCall = errors.New("a chunk names a tool call or an approval that has not been sent")

func isCall(partType string) bool {
	return partType == dynamicTool || strings.HasPrefix(partType, "tool-")
}

func (p *part) state() string    { return p.Text("state") }
func (p *part) approval() Object { return objectOf(p.Get("approval")) }

func (p *part) toolName() string {
	if p.Type() == dynamicTool {
		return p.Text("toolName")
	}
	return strings.TrimPrefix(p.Type(), "tool-")
}

// settled reports whether a call has its last result.
func (p *part) settled() bool {
	return strings.HasPrefix(p.state(), "output-") && !p.Is("preliminary")
}

// callInStep returns the last step's call with an id, or nil.
func (m *Message) callInStep(id string) *part {
	for _, p := range m.parts[m.step:] {
		if p.kind == toolKind && p.id == id {
			return p
		}
	}
	return nil
}

// findCall returns the latest call with an id, or nil.
func (m *Message) findCall(id string) *part {
	for _, p := range slices.Backward(m.parts) {
		if p.kind == toolKind && p.id == id {
			return p
		}
	}
	return nil
}

func (m *Message) findApproval(id string) *part {
	for _, p := range m.parts {
		if p.kind == toolKind && p.Get("approval") != nil && p.approval().Text("id") == id {
			return p
		}
	}
	return nil
}

func (m *Message) addToCall(kind string, chunk Object) error {
	var p *part
	switch id := chunk.Text("toolCallId"); kind {
	case "tool-input-start", "tool-input-available", "tool-input-error":
		if p = m.callInStep(id); p == nil {
			p = m.push(toolKind, id, New("").taking(chunk, "toolCallId"))
		} else if kind != "tool-input-error" && chunk.Is("dynamic") != (p.Type() == dynamicTool) {
			return errors.New("a tool call is dynamic in one chunk and not in another") // The client would show it twice.
		}
		if chunk.Is("dynamic") && p.Type() == "" || p.Type() == dynamicTool {
			p.Object = p.WithText("type", dynamicTool).taking(chunk, "toolName")
		} else {
			p.Object = p.WithText("type", "tool-"+chunk.Text("toolName"))
		}
	case "tool-approval-response":
		p = m.findApproval(chunk.Text("approvalId"))
	default:
		p = m.findCall(id)
	}
	if p == nil {
		return errNoCall
	}
	return p.update(kind, chunk)
}

func (p *part) update(kind string, chunk Object) error {
	switch kind {
	case "tool-input-start":
		p.enter(inputStreaming, chunk, "title", "inputEncoding")
		p.Object = p.without("input")
	case "tool-input-delta":
		if p.state() != inputStreaming {
			return errNoStart
		}
		p.text = append(p.text, chunk.Text("inputTextDelta")...)
	case "tool-input-available":
		p.enter(inputAvailable, chunk, "title", "input")
	case "tool-input-error":
		p.enter(outputError, chunk, "input", "errorText")
	case "tool-output-available":
		p.enter(outputAvailable, chunk, "output", "preliminary")
	case "tool-output-error":
		p.enter(outputError, chunk, "errorText")
	case "tool-output-denied":
		p.Object = p.WithText("state", outputDenied)
	case "tool-approval-request":
		approval := Object{}.takingAs("id", chunk, "approvalId").takingAs("requestReason", chunk, "reason").taking(chunk, "inputSchemaInput", "signature")
		if descriptor := chunk.Get("approvalDescriptor"); !isNull(descriptor) {
			approval = approval.With("descriptor", descriptor)
		}
		if chunk.Is("isAutomatic") {
			approval = approval.With("isAutomatic", jsonTrue)
		}
		p.Object = p.WithText("state", approvalRequested).With("approval", approval.AppendJSON(nil))
	case "tool-approval-response":
		approval := p.approval().taking(chunk, "approved", "reason")
		p.Object = p.WithText("state", approvalResponded).With("approval", approval.AppendJSON(nil)).
			taking(chunk, "providerExecuted").takingAs("callProviderMetadata", chunk, "providerMetadata")
	}
	return nil
}

// enter puts a call in a state, with the named members of the chunk and those that any may bring.
func (p *part) enter(state string, chunk Object, keys ...string) {
	metadata := "callProviderMetadata"
	if state == outputAvailable || state == outputError {
		metadata = "resultProviderMetadata"
	}
	if state != inputStreaming && len(p.text) > 0 {
		p.Object = p.With("input", p.streamedInput())
	}
	p.text = nil
	p.Object = p.without("output", "errorText", "inputEncoding", "preliminary").WithText("state", state).
		taking(chunk, keys...).taking(chunk, "toolMetadata", "providerExecuted").takingAs(metadata, chunk, "providerMetadata")
}

// streamedInput is what a call's deltas come to, if they are whole.
func (p *part) streamedInput() []byte {
	switch {
	case p.Text("inputEncoding") == "text":
		return quote(string(p.text))
	case json.Valid(p.text):
		return bytes.TrimSpace(p.text)
	}
	return emptyObject
}

// chunk begins a chunk about a call.
func (p *part) chunk(kind string) Object { return New(kind).taking(p.Object, "toolCallId") }

// namedChunk begins one of the chunks that can make a call's part.
func (p *part) namedChunk(kind string) Object {
	chunk := p.chunk(kind).WithText("toolName", p.toolName())
	if p.Type() == dynamicTool {
		chunk = chunk.With("dynamic", jsonTrue)
	}
	return chunk
}

// closing settles a call in a way that the SDK's validation of messages accepts.
func (p *part) closing(why string) []Object {
	switch approval := p.approval(); {
	case p.settled():
		return nil
	case p.state() == approvalRequested:
		refusal := New("tool-approval-response").takingAs("approvalId", approval, "id").With("approved", jsonFalse).WithText("reason", turnEnded)
		return []Object{refusal, p.chunk("tool-output-denied")}
	case p.state() == approvalResponded && !approval.Is("approved"):
		return []Object{p.chunk("tool-output-denied")}
	case p.state() == inputStreaming: // This replaces the start of its input, which is not stored.
		return []Object{p.namedChunk("tool-input-error").With("input", emptyObject).WithText("errorText", why)}
	}
	return []Object{p.chunk("tool-output-error").WithText("errorText", why)}
}

// waits reports whether a call needs an approval, or an output that only the client can give.
func (p *part) waits() bool {
	return p.state() == approvalRequested || p.state() == inputAvailable && !p.Is("providerExecuted") && !p.Is("preliminary")
}
