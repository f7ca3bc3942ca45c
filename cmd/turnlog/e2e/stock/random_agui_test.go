//go:build e2e && linux

package stock

// agSpeaker writes AG-UI's events.
type agSpeaker struct {
	*script
	parent   any // the id of the assistant's message, if that is the last
	hasState bool
}

func (s *agSpeaker) begin(answered []gatedCall, _ bool) {
	s.parent = nil
	s.add("RUN_STARTED")
	for _, call := range answered {
		s.result(call.id, "the "+call.note+" one")
	}
}

func (s *agSpeaker) anything() {
	switch s.IntN(10) {
	case 0, 1:
		s.messages(s.id("message"))
	case 2:
		s.messages(s.id("message"), s.id("message"))
	case 3:
		s.parent = s.id("message")
		s.add("TEXT_MESSAGE_CHUNK", "messageId", s.parent, "delta", s.delta())
		s.add("TEXT_MESSAGE_CHUNK", "messageId", s.maybe(s.parent), "delta", s.delta())
	case 4:
		s.reasoning()
	case 5:
		s.state()
	case 6:
		step := s.id("step")
		s.add("STEP_STARTED", "stepName", step)
		s.add("CUSTOM", "name", "note", "value", s.value())
		s.messages(s.id("message"))
		s.add("STEP_FINISHED", "stepName", step)
	case 7:
		id := s.id("activity")
		s.parent = nil
		s.add("ACTIVITY_SNAPSHOT", "messageId", id, "activityType", "plan", "content", object{"done": 0})
		s.add("ACTIVITY_DELTA", "messageId", id, "activityType", "plan", "patch", []object{{"op": "replace", "path": "/done", "value": 1}})
	default:
		ids := []string{s.id("call"), s.id("call")}[:1+s.IntN(2)]
		for _, id := range ids {
			s.call(id, "lookup", "rain")
		}
		for _, i := range s.Perm(len(ids)) {
			s.result(ids[i], s.pick("dry", "", `{"mm": 0}`))
		}
	}
}

// messages writes text, several at once.
func (s *agSpeaker) messages(ids ...string) {
	for _, id := range ids {
		s.add("TEXT_MESSAGE_START", "messageId", id, "role", "assistant")
		s.parent = id
	}
	for range 1 + s.IntN(5) {
		s.add("TEXT_MESSAGE_CONTENT", "messageId", s.pick(ids...), "delta", s.delta())
	}
	for _, id := range ids {
		s.add("TEXT_MESSAGE_END", "messageId", id)
	}
}

func (s *agSpeaker) reasoning() {
	id := s.id("reasoning")
	s.parent = nil
	s.add("REASONING_START", "messageId", id)
	s.add("REASONING_MESSAGE_START", "messageId", id, "role", "reasoning")
	for range 1 + s.IntN(3) {
		s.add("REASONING_MESSAGE_CONTENT", "messageId", id, "delta", s.delta())
	}
	s.add("REASONING_MESSAGE_END", "messageId", id)
	if s.IntN(2) == 0 {
		s.add("REASONING_ENCRYPTED_VALUE", "subtype", "message", "entityId", id, "encryptedValue", s.id("secret"))
	}
	s.add("REASONING_END", "messageId", id)
}

func (s *agSpeaker) state() {
	if !s.hasState || s.IntN(3) == 0 {
		s.hasState = true
		s.add("STATE_SNAPSHOT", "snapshot", object{"list": []any{}, "a/b": s.value()})
	}
	s.add("STATE_DELTA", "delta", []object{{"op": "add", "path": "/list/-", "value": s.value()}, {"op": "replace", "path": "/a~1b", "value": s.value()}})
}

func (s *agSpeaker) call(id, name, note string) {
	if s.parent == nil {
		s.parent = s.maybe(s.id("message"))
	}
	if s.IntN(3) == 0 {
		s.add("TOOL_CALL_CHUNK", "toolCallId", id, "toolCallName", name, "parentMessageId", s.parent, "delta", `{"note":"`+note+`"}`)
		return
	}
	s.add("TOOL_CALL_START", "toolCallId", id, "toolCallName", name, "parentMessageId", s.parent)
	s.add("TOOL_CALL_ARGS", "toolCallId", id, "delta", `{"note": `)
	s.add("TOOL_CALL_ARGS", "toolCallId", id, "delta", `"`+note+`"}`)
	s.add("TOOL_CALL_END", "toolCallId", id)
	if s.IntN(4) == 0 {
		s.add("REASONING_ENCRYPTED_VALUE", "subtype", "tool-call", "entityId", id, "encryptedValue", s.id("secret"))
	}
}

func (s *agSpeaker) result(call, content string) {
	s.parent = nil
	s.add("TOOL_CALL_RESULT", "messageId", s.id("result"), "toolCallId", call, "content", content, "role", s.maybe("tool"))
}

func (s *agSpeaker) end(why ending, calls []gatedCall) {
	if why == forClientTool {
		s.call(s.id("call"), "locate", "here")
	}
	var outcome any
	var interrupts []object
	for _, call := range calls {
		s.call(call.id, "pay", call.note)
		interrupts = append(interrupts, object{"id": s.id("interrupt"), "reason": "tool_call", "toolCallId": call.id})
		outcome = object{"type": "interrupt", "interrupts": interrupts}
	}
	s.add("RUN_FINISHED", "outcome", outcome)
}
