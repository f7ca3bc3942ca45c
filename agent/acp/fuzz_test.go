package acp

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

// FuzzInbound checks that, whatever a program prints, the SDK gets only whole JSON
// lines, and never a notification that could fill its queue.
func FuzzInbound(f *testing.F) {
	f.Add("\ufeff" + `{"id":1,"result":{}}` + "\r\nnoise\n\n" + `{"method":"session/update","params":{}}`)
	f.Add(`{"id":null,"method":"session/update"}` + "\n" + `{"method":"$/cancel_request","params":{"requestId":1}}`)
	f.Fuzz(func(t *testing.T, output string) {
		ends := 0
		passed, err := io.ReadAll(newInbound(strings.NewReader(output), func(string, json.RawMessage) {}, func(error) { ends++ }))
		if err != nil || ends != 1 {
			t.Fatalf("error %v after %d ends", err, ends)
		}
		for line := range bytes.Lines(passed) {
			var message struct {
				ID     *json.RawMessage
				Method string
			}
			if json.Unmarshal(line, &message) != nil || message.ID == nil && message.Method != "$/cancel_request" {
				t.Fatalf("passed %q", line)
			}
		}
	})
}
