//go:build e2e && linux

package stock

// aiSpeaker writes the AI SDK's UI message stream.
type aiSpeaker struct {
	*script
	message string
}

func (s *aiSpeaker) begin(answered []gatedCall, newTurn bool) {
	if newTurn {
		s.message = s.id("message")
	}
	s.add("start", "messageId", s.message, "messageMetadata", s.maybe(object{"model": s.id("m")}))
	for _, call := range answered {
		if call.note == "dear" {
			s.add("tool-output-denied", "toolCallId", call.id)
		} else {
			s.add("tool-output-available", "toolCallId", call.id, "output", s.value())
		}
	}
	s.add("start-step")
}

func (s *aiSpeaker) metadata() any { return s.maybe(object{"maker": object{"signed": s.id("sig")}}) }

func (s *aiSpeaker) anything() {
	switch s.IntN(10) {
	case 0, 1:
		s.blocks("text", "0") // Real providers use one id again and again.
	case 2:
		s.blocks(s.pick("text", "reasoning"), s.id("block"), s.id("block"))
	case 3:
		s.blocks("reasoning", s.id("block"))
	case 4:
		s.add("data-"+s.pick("a", "b"), "id", s.maybe(s.pick("x", "y")), "data", s.value(), "transient", s.maybe(s.IntN(2) == 0))
	case 5:
		s.add("source-url", "sourceId", s.id("source"), "url", "https://example.com/?a=1&b=2", "title", s.maybe("A page"), "providerMetadata", s.metadata())
		s.add("source-document", "sourceId", s.id("source"), "mediaType", "text/plain", "title", "Notes", "filename", s.maybe("notes.txt"))
	case 6:
		s.add("file", "mediaType", "text/plain", "url", "data:text/plain;base64,aGk=", "providerMetadata", s.metadata())
	case 7:
		s.add("message-metadata", "messageMetadata", object{s.pick("a", "b"): s.value(), "deep": object{s.pick("c", "d"): 1}})
	default:
		s.tools()
	}
}

// blocks writes text or reasoning, several at once.
func (s *aiSpeaker) blocks(kind string, ids ...string) {
	for _, id := range ids {
		s.add(kind+"-start", "id", id, "providerMetadata", s.metadata())
	}
	for range s.IntN(6) {
		s.add(kind+"-delta", "id", s.pick(ids...), "delta", s.delta())
	}
	for _, id := range ids {
		s.add(kind+"-end", "id", id, "providerMetadata", s.metadata())
	}
}

// tools writes calls that finish in any order, and ends their step.
func (s *aiSpeaker) tools() {
	ids := []string{s.id("call"), s.id("call")}[:1+s.IntN(2)]
	dynamic, executed := s.maybe(true), s.maybe(true)
	for _, id := range ids {
		s.call(id, "lookup", "rain", dynamic, executed)
	}
	for _, i := range s.Perm(len(ids)) {
		common := []any{"toolCallId", ids[i], "dynamic", dynamic, "providerExecuted", executed, "providerMetadata", s.metadata()}
		if s.IntN(4) == 0 {
			s.add("tool-output-available", append(common, "output", "so far", "preliminary", true)...)
		}
		if s.IntN(4) == 0 {
			s.add("tool-output-error", append(common, "errorText", "It broke.")...)
		} else {
			s.add("tool-output-available", append(common, "output", s.value())...)
		}
	}
	s.add("finish-step")
	s.add("start-step")
}

func (s *aiSpeaker) call(id, name, note string, dynamic, executed any) {
	common := []any{"toolCallId", id, "toolName", name, "dynamic", dynamic, "providerExecuted", executed, "title", s.maybe("A tool")}
	if s.IntN(2) == 0 {
		s.add("tool-input-start", common...)
		s.add("tool-input-delta", "toolCallId", id, "inputTextDelta", `{"note":`)
		s.add("tool-input-delta", "toolCallId", id, "inputTextDelta", `"`+note+`"}`)
	}
	s.add("tool-input-available", append(common, "input", object{"note": note}, "providerMetadata", s.metadata())...)
}

func (s *aiSpeaker) end(why ending, calls []gatedCall) {
	if why == forGood { // The client does not notice a last step that is empty, and would post again.
		s.blocks("text", "0")
	}
	if why == forClientTool {
		s.call(s.id("call"), "locate", "here", nil, nil)
	}
	for _, call := range calls {
		s.call(call.id, "pay", call.note, s.maybe(true), nil)
		s.add("tool-approval-request", "approvalId", s.id("approval"), "toolCallId", call.id, "signature", s.maybe(s.id("sig")))
	}
	s.add("finish-step")
	s.add("finish", "messageMetadata", s.maybe(object{"tokens": s.IntN(99)}))
}
