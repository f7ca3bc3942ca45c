package llm

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// Nearly every message of a stream holds a token and no other news. Each API's reader first offers a message to
// its function here, which takes such a one with no decoder, and does just what the rest of the reader would.

// members is some of an object's values, as they came.
type members [6][]byte

// pick returns the values of the named keys, and how many others there are that are not null.
// It fails at another value than an object, and at a key that only encoding/json would match or merge.
func pick(object []byte, names ...string) (values members, others int, ok bool) {
	for quoted, value := range jsonscan.Members(object) {
		key := quoted[1 : len(quoted)-1]
		switch i := slices.IndexFunc(names, func(name string) bool { return name == string(key) }); {
		case i >= 0 && values[i] == nil:
			values[i] = value
		case i >= 0, slices.ContainsFunc(key, func(c byte) bool { return c > 'z' || c > '9' && c < '_' }):
			return values, 0, false
		case !isNull(value):
			others++
		}
	}
	return values, others, bytes.HasPrefix(object, []byte("{"))
}

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// onlyItem returns the item of a list that has one.
func onlyItem(list []byte) (only []byte) {
	for item := range jsonscan.Items(list) {
		if only != nil {
			return nil
		}
		only = item
	}
	return only
}

func (a *Answer) addCompletionToken(data []byte) bool {
	chunk, _, ok := pick(data, "choices", "object", "system_fingerprint", "usage", "x_groq", "error")
	choices, object, fingerprint, usage, groq, failure := chunk[0], chunk[1], chunk[2], chunk[3], chunk[4], chunk[5]
	if !ok || object != nil && string(object) != `"chat.completion.chunk"` || !isNull(usage) || !isNull(groq) || !isNull(failure) {
		return false
	}
	choice, _, ok := pick(onlyItem(choices), "delta", "message", "finish_reason", "error")
	if !ok || !isNull(choice[1]) || !isNull(choice[2]) || !isNull(choice[3]) {
		return false
	}
	delta, others, ok := pick(choice[0], "content", UsualReasoningKey, "reasoning", "role")
	if !ok || others > 0 || !isNull(delta[0]) && !isString(delta[0]) || !isNull(fingerprint) && (!isString(fingerprint) || bytes.IndexByte(fingerprint, '\\') >= 0) {
		return false
	}
	a.isOllama = a.isOllama || string(fingerprint) == `"fp_ollama"`
	a.addThought(jsonscan.Unquote(delta[1]), jsonscan.Unquote(delta[2]))
	a.text(jsonscan.Unquote(delta[0]))
	return true
}

func (a *Answer) addAnthropicToken(data []byte) bool {
	e, others, ok := pick(data, "type", "index", "delta")
	index, err := strconv.Atoi(string(e[1]))
	if !ok || others > 0 || err != nil || string(e[0]) != `"content_block_delta"` {
		return false
	}
	switch delta, _, ok := pick(e[2], "type", "text", "thinking"); {
	case ok && string(delta[0]) == `"text_delta"`:
		a.addToText(index, jsonscan.Unquote(delta[1]))
	case ok && string(delta[0]) == `"thinking_delta"`:
		a.addToThinking(index, jsonscan.Unquote(delta[2]))
	default:
		return false
	}
	return true
}

func (r *responseReader) addToken(data []byte) bool {
	e, _, ok := pick(data, "type", "delta", "output_index", "item_id", "error")
	index, err := strconv.Atoi(string(e[2]))
	if !ok || err != nil || !isString(e[1]) || !isString(e[3]) || !isNull(e[4]) {
		return false
	}
	switch string(e[0]) {
	case `"response.output_text.delta"`:
		r.addToText(&index, jsonscan.Unquote(e[3]), jsonscan.Unquote(e[1]))
	case `"response.reasoning_text.delta"`, `"response.reasoning_summary_text.delta"`:
		r.thinking(jsonscan.Unquote(e[1]))
	default:
		return false
	}
	return true
}
