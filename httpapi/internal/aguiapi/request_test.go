package aguiapi_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/httpapi/internal/aguiapi"
	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

func withContent(content string) string {
	return `{"threadId":"t","messages":[{"id":"u","role":"user","content":` + content + `}]}`
}

var badRequests = map[string]string{
	`[]`:                             "a JSON object",
	`{"messages":[{},1]}`:            "an array of objects",
	`{"threadId":5}`:                 "threadId must be",
	`{"threadId":"t","messages":{}}`: "messages must be an array",
	`{"threadId":"t","tools":[1]}`:   "tools must be an array of",
	`{"threadId":"t","resume":[{"interruptId":"i","status":"SECRET"}]}`: "status",
	`{"threadId":"t","messages":[{"role":"user","content":"SECRET"}]}`:  "must have an id",
	`{"threadId":"t","tools":[` + strings.Repeat(`{},`, 1024) + `{}]}`:  "at most 1024",
	withContent(`5`):                   "a string or an array",
	withContent(`[{"type":"SECRET"}]`): "part 1",
	withContent(`[{"type":"image","source":{"type":"data","value":"SECRET!","mimeType":"image/png"}}]`): "base64",
}

func TestABadRequestIsExplainedWithoutBeingQuoted(t *testing.T) {
	for body, want := range badRequests {
		if _, err := aguiapi.Read([]byte(body)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.80s gave %v, want %q", body, err, want)
		}
	}
}

func TestAPictureIsTakenInEveryForm(t *testing.T) {
	for _, part := range []string{
		`{"type":"image","source":{"type":"data","value":"aGk=","mimeType":"image/PNG"}}`,
		`{"type":"image","source":{"type":"data","value":"data:image/png;base64,aGk=","mimeType":"image/png"}}`,
		`{"type":"image","source":{"type":"url","value":"data:image/png;base64,aGk="},"metadata":null}`,
		`{"type":"binary","mimeType":"image/png","data":"aGk="}`,
	} {
		b := must(aguiapi.Read([]byte(withContent("[" + part + "]")))).Message.Blocks[0]
		if b.Type != event.ImageBlock || b.MediaType != "image/png" || string(b.Source.Data) != "hi" {
			t.Errorf("%s became %+v", part, b)
		}
	}
}

// longChat has so many old messages before the new one.
func longChat(old int) []byte {
	body := []byte(`{"threadId":"t","runId":"r","state":{},"tools":[],"context":[],"forwardedProps":{},"messages":[`)
	for i := range old {
		body = fmt.Appendf(body, `{"id":"%036d","role":%q,"content":%q},`, i, []string{"user", "assistant"}[i%2], strings.Repeat("Some \"words\".\n", 20))
	}
	return append(body, `{"id":"new","role":"user","content":"hi"}]}`...)
}

func TestOldMessagesAreOnlySkimmed(t *testing.T) {
	body := longChat(2000)
	request := must(aguiapi.Read(body))
	if request.Message.ID != "new" || request.After != fmt.Sprintf("%036d", 1998) || len(request.Fields.Values) != 0 {
		t.Fatalf("%+v", request)
	}
	if allocations := testing.AllocsPerRun(3, func() { _, _ = aguiapi.Read(body) }); allocations > 60 {
		t.Fatalf("2,000 old messages took %v allocations", allocations)
	}
}

func BenchmarkLongChat(b *testing.B) {
	body := longChat(2000)
	for name, read := range map[string]func(){"Valid": func() { json.Valid(body) }, "Read": func() { _, _ = aguiapi.Read(body) }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for body := range badRequests {
		f.Add([]byte(body))
	}
	f.Add(longChat(2))
	f.Add([]byte(withContent(`[{"type":"text","text":"a"},{"type":"binary","mimeType":"audio/wav","url":"https://example.com","filename":"a"}]`)))
	f.Add([]byte(`{"threadId":"t","resume":[{"interruptId":"i","status":"resolved","payload":true}],"messages":[{"role":"tool","toolCallId":"c~00000000a","error":"e"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if !json.Valid(body) {
			return
		}
		request, err := aguiapi.Read(body)
		if err != nil {
			return
		}
		for _, answer := range request.Answers {
			if answer.Approved && answer.Denied || answer.Payload != nil && !json.Valid(answer.Payload) {
				t.Fatalf("%+v", answer)
			}
		}
		if request.Message == nil || len(request.Message.Blocks) == 0 {
			return
		}
		var thread agui.Thread // What is taken must make a history that a client can load.
		thread.AddInput(request.Message, func(event.Block) agui.Source { return agui.Source{Type: "url", Value: "link"} })
		if content := thread.Messages[0].Content; content[0] != '"' && !agui.AreParts(content) {
			t.Fatalf("the history has %s", content)
		}
	})
}

func TestATokenAllocatesNothing(t *testing.T) {
	translate := must(must(aguiapi.Read(longChat(0))).Translate(new(stock.Reply)))
	buf := make([]byte, 0, 4096)
	token := piece.Piece{Kind: piece.Text, Text: "a \"token\"\n"}
	if allocations := testing.AllocsPerRun(100, func() { _, _ = translate(buf, &token) }); allocations > 0 {
		t.Fatalf("a token took %v allocations", allocations)
	}
}
