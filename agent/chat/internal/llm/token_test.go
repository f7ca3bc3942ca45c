package llm

import (
	"encoding/json"
	"strings"
	"testing"
)

var tokenMessages = map[string]string{
	"chat": `{"id":"c","object":"chat.completion.chunk","system_fingerprint":"fp_ollama","choices":[{"index":0,` +
		`"delta":{"role":"assistant","content":"a\n","reasoning":"b","tool_calls":null},"finish_reason":null}],"usage":null}`,
	"anthropic": `{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"a\n"}}`,
	"responses": `{"type":"response.output_text.delta","sequence_number":4,"item_id":"m","output_index":1,"delta":"a\n","logprobs":[]}`,
}

type discarded struct{}

func (discarded) Text(string)     {}
func (discarded) Thinking(string) {}

func TestATokenNeedsNoDecoder(t *testing.T) {
	for api, message := range tokenMessages {
		read, data := protocols[api].reader(&Answer{out: discarded{}}), []byte(message)
		if allocations := testing.AllocsPerRun(10, func() { _ = read(data) }); allocations > 3 {
			t.Errorf("%s: a token takes %v allocations", api, allocations)
		}
	}
}

// FuzzToken checks that a message does the same as when a key in capitals sends it to the decoder.
func FuzzToken(f *testing.F) {
	for _, message := range tokenMessages {
		f.Add(message)
	}
	f.Add(`{"choices":[{"delta":{"content":"a","content":"b"}}],"Usage":{"prompt_tokens":1}}`)
	f.Add(`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"\ud83d"}}`)
	f.Fuzz(func(t *testing.T, message string) {
		if !json.Valid([]byte(message)) || !strings.HasPrefix(message, `{"`) {
			return
		}
		for api, protocol := range protocols {
			outcome := func(message string) (string, error) {
				out := &shown{}
				a := &Answer{out: out}
				err := protocol.reader(a)([]byte(message))
				_ = a.close()
				encoded, _ := json.Marshal([]any{a, out.text.String(), out.thinking.String(), a.isOllama, a.ended, a.progress, len(a.parts)})
				return string(encoded), err
			}
			// The decoder also refuses a wrong type in a field that a token has no use for.
			if want, err := outcome(`{"X":0,` + message[1:]); err == nil {
				if got, err := outcome(message); got != want || err != nil {
					t.Errorf("%s: got %s and %v, want %s", api, got, err, want)
				}
			}
		}
	})
}
