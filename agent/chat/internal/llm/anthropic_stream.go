package llm

import (
	"cmp"
	"encoding/json"
)

// anthropicEvent is one message of a Messages stream.
type anthropicEvent struct {
	Type    string
	Index   int
	Block   fields `json:"content_block"`
	Delta   fields
	Usage   anthropicUsage
	Message struct{ Usage anthropicUsage }
	Error   json.RawMessage
}

// anthropicUsage counts the cache apart from the input. A count that is left out stays as it was.
type anthropicUsage struct {
	Input      int          `json:"input_tokens"`
	Output     int          `json:"output_tokens"`
	CacheRead  int          `json:"cache_read_input_tokens"`
	CacheWrite int          `json:"cache_creation_input_tokens"`
	Details    tokenDetails `json:"output_tokens_details"`
}

func (anthropic) reader(a *Answer) func([]byte) error {
	return func(data []byte) error {
		if a.addAnthropicToken(data) {
			return nil
		}
		var e anthropicEvent
		err := json.Unmarshal(data, &e)
		switch {
		case e.Type == "error" || !isNull(e.Error):
			return streamRefusal(data)
		case err != nil:
			return err
		}
		switch e.Type {
		case "message_start":
			a.addUsage(e.Message.Usage)
		case "content_block_start":
			a.beginBlock(e.Index, e.Block)
		case "content_block_delta":
			a.addToBlock(e.Index, e.Delta)
		case "content_block_stop":
			if p := a.partAt(e.Index); p != nil && p.Kind == opaquePart && isObject(p.arguments.result()) {
				a.keep(p, fields{"input": p.arguments.result()})
			}
		case "message_delta":
			a.addUsage(e.Usage)
			if reason := e.Delta.text("stop_reason"); reason != "" {
				a.end(reason)
			}
		case "message_stop":
			a.ended, a.done = true, true
		}
		return nil
	}
}

func (a *Answer) addUsage(u anthropicUsage) {
	update := func(count *int, reported int) { *count = cmp.Or(max(reported, 0), *count) }
	update(&a.Usage.InputTokens, u.Input)
	update(&a.Usage.OutputTokens, u.Output)
	update(&a.Usage.CacheReadTokens, u.CacheRead)
	update(&a.Usage.CacheCreationTokens, u.CacheWrite)
	update(&a.Usage.ReasoningTokens, u.Details.Thinking)
}

func (a *Answer) beginBlock(index int, block fields) *part {
	p := a.newPart(opaquePart, &index)
	a.progress = true
	switch block.text("type") {
	case "text":
		p.Kind, p.Bytes = textPart, len(block.text("text"))
		a.text(block.text("text"))
	case "thinking":
		p.Kind, p.Bytes = thinkingPart, len(block.text("thinking"))
		a.keep(p, fields{"signature": []byte(`""`)})
		a.keep(p, block.others("thinking"))
		a.thinking(block.text("thinking"))
	case "tool_use":
		p.Kind = callPart
		a.keep(p, block.others("type", "id", "name", "input"))
		a.identify(p, block.text("id"), block.text("name"))
		if input := textOrJSON(block["input"]); string(squeezed(input)) != "{}" { // which only holds the place
			a.addArguments(p, input)
		}
	default:
		a.keep(p, block.others())
	}
	return p
}

// blockAt returns the block at an index. Some imitations never begin it, or use one index for two kinds.
func (a *Answer) blockAt(index int, kind partKind) *part {
	if p := a.partAt(index); p != nil && p.Kind == kind {
		return p
	}
	return a.beginBlock(index, fields{"type": []byte(`"` + kind + `"`)})
}

func (a *Answer) addToText(index int, text string) {
	a.blockAt(index, textPart).Bytes += len(text)
	a.text(text)
}

func (a *Answer) addToThinking(index int, thought string) {
	a.blockAt(index, thinkingPart).Bytes += len(thought)
	a.thinking(thought)
}

func (a *Answer) addToBlock(index int, delta fields) {
	switch delta.text("type") {
	case "text_delta":
		a.addToText(index, delta.text("text"))
	case "thinking_delta":
		a.addToThinking(index, delta.text("thinking"))
	case "signature_delta":
		p := a.blockAt(index, thinkingPart)
		signature, _ := json.Marshal(p.Fields.text("signature") + delta.text("signature")) // It is a string.
		a.keep(p, fields{"signature": signature})
	case "input_json_delta":
		if p := a.partAt(index); p != nil {
			a.addArguments(p, []byte(delta.text("partial_json")))
		}
	}
}
