package aisdk

import (
	"bytes"
	"slices"
	"strings"
)

// retell returns the chunks that bring a client's copy of the message up to date. With no copy, they tell all of it.
// The copy says only where to go on: nothing of it is taken.
func (m *Message) retell(had []Object) (chunks []Object) {
	from, lastStep := min(len(had), len(m.parts)), len(had)
	for lastStep > 0 && had[lastStep-1].Type() != stepStart {
		lastStep--
	}
	for i := lastStep; i < len(had) && lastStep <= from; i++ {
		if i == from || m.cannotGoOn(m.parts[i], had[i]) { // A crash can lose parts that a client has seen.
			chunks, from = append(chunks, New("reset-step")), lastStep
			break
		}
	}

	latest := map[string]int{} // Chunks reach only the client's latest call with an id.
	for i, p := range m.parts[:from] {
		if p.kind == toolKind {
			latest[p.id] = i
		}
	}
	for i, p := range m.parts[:from] {
		switch {
		case !p.is(had[i]):
		case p.kind == toolKind && latest[p.id] == i:
			chunks = append(chunks, p.progress(had[i])...)
		case m.data[partKey{p.kind, p.id}] == p && !bytes.Equal(p.Get("data"), had[i].Get("data")):
			chunks = append(chunks, p.Object)
		}
	}
	for i := from; i < len(m.parts); i++ {
		if chunks = append(chunks, m.parts[i].chunks()...); m.parts[i].kind == stepStart && i == len(m.seen())-1 {
			chunks = append(chunks, New("start").WithText("messageId", m.ID)) // It changes nothing, and has the client take the step over.
		}
	}
	return chunks
}

func (p *part) is(had Object) bool {
	return p.Type() == had.Type() && p.Text("toolCallId") == had.Text("toolCallId")
}

// cannotGoOn reports whether the client has another part here, or only its start, to which a new response cannot add.
func (m *Message) cannotGoOn(p *part, had Object) bool {
	if p.kind == textKind || p.kind == reasoningKind {
		return m.open[partKey{p.kind, p.id}] == p || had.Text("state") == "streaming" || had.Text("text") != string(p.text)
	}
	return had.Text("state") == inputStreaming || !p.is(had)
}

// chunks tell a part to a client that has nothing of it.
func (p *part) chunks() []Object {
	switch p.kind {
	case stepStart:
		return []Object{New("start-step")}
	case toolKind:
		return p.callChunks()
	case textKind, reasoningKind:
		chunks := []Object{New(p.kind+"-start").WithText("id", p.id).taking(p.Object, "providerMetadata")}
		if len(p.text) > 0 {
			chunks = append(chunks, New(p.kind+"-delta").WithText("id", p.id).WithText("delta", string(p.text)))
		}
		if p.state() == "done" {
			chunks = append(chunks, New(p.kind+"-end").WithText("id", p.id).taking(p.Object, "citations"))
		}
		return chunks
	}
	return []Object{p.Object}
}

// callChunks tell a call that has its result without tool-input-available, which would make the client run its tool again.
func (p *part) callChunks() []Object {
	begin := func(kind string) Object {
		return p.namedChunk(kind).taking(p.Object, "title", "toolMetadata", "providerExecuted").takingAs("providerMetadata", p.Object, "callProviderMetadata")
	}
	input := p.Get("input")
	switch p.state() {
	case inputStreaming:
		return append([]Object{begin("tool-input-start").taking(p.Object, "inputEncoding")}, p.inputDelta(p.text)...)
	case outputAvailable:
		return slices.Concat([]Object{begin("tool-input-start")}, p.inputDelta(input), p.progress(nil))
	case outputError:
		chunks := slices.Concat([]Object{begin("tool-input-start")}, p.progress(nil))
		if last := len(chunks) - 1; input != nil {
			chunks[last] = p.namedChunk("tool-input-error").With("input", input).taking(chunks[last], "errorText", "providerMetadata")
		}
		return chunks
	}
	if input == nil {
		return append([]Object{begin("tool-input-start")}, p.progress(nil)...)
	}
	return append([]Object{begin("tool-input-available").With("input", input)}, p.progress(nil)...)
}

func (p *part) inputDelta(text []byte) []Object {
	if len(text) == 0 {
		return nil
	}
	return []Object{p.chunk("tool-input-delta").WithText("inputTextDelta", string(text))}
}

// progress tells what has become of a call since its input, to a client that has its part as had.
func (p *part) progress(had Object) (chunks []Object) {
	approval := p.approval()
	hadApproval, _ := postedObject(had.Get("approval"))
	answeredOtherwise := approval.Get("approved") != nil &&
		(!bytes.Equal(approval.Get("approved"), hadApproval.Get("approved")) || approval.Text("reason") != hadApproval.Text("reason"))
	answeredByOutput := strings.HasPrefix(had.Text("state"), "output-") && strings.HasPrefix(p.state(), "approval-")
	if approval != nil && approval.Text("id") != hadApproval.Text("id") || answeredOtherwise || answeredByOutput {
		chunks = append(chunks, p.chunk("tool-approval-request").takingAs("approvalId", approval, "id").
			takingAs("reason", approval, "requestReason").takingAs("approvalDescriptor", approval, "descriptor").
			taking(approval, "inputSchemaInput", "isAutomatic", "signature"))
		if approval.Get("approved") != nil {
			chunks = append(chunks, New("tool-approval-response").takingAs("approvalId", approval, "id").taking(approval, "approved", "reason"))
		}
	}
	same := func(key string) bool { return bytes.Equal(p.Get(key), had.Get(key)) }
	if len(chunks) == 0 && same("state") && same("output") && same("errorText") && same("preliminary") && same("providerExecuted") {
		return nil
	}
	result := func(kind string, keys ...string) Object {
		return p.chunk(kind).taking(p.Object, keys...).taking(p.Object, "toolMetadata", "providerExecuted").takingAs("providerMetadata", p.Object, "resultProviderMetadata")
	}
	switch p.state() {
	case outputAvailable:
		chunks = append(chunks, result("tool-output-available", "output", "preliminary"))
	case outputError:
		chunks = append(chunks, result("tool-output-error", "errorText"))
	case outputDenied:
		chunks = append(chunks, p.chunk("tool-output-denied"))
	}
	return chunks
}
