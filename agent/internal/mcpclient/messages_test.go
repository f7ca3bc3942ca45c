package mcpclient

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const testLimit = 200

// readAll describes what a program's output is read as.
func readAll(output string) string {
	var got []string
	r := newMessageReader(strings.NewReader(output), testLimit, func([]byte) { got = append(got, "stray") })
	for {
		msg, err := r.next()
		if err != nil {
			return strings.Join(got, ", ")
		}
		switch msg := msg.(type) {
		case *jsonrpc.Request:
			got = append(got, msg.Method)
		case *jsonrpc.Response:
			outcome := "ok"
			if msg.Error != nil {
				outcome = msg.Error.Error()
			}
			got = append(got, fmt.Sprint(msg.ID.Raw(), " ", outcome))
		}
	}
}

func TestMessagesAreFoundAmongOtherOutput(t *testing.T) {
	const one, two = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":2,"result":{}}`
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	long := strings.Repeat(`x\"}{`, 30_000)
	tooLarge, unreadable := "1 "+errTooLarge.Error(), "1 "+errUnreadable.Error()
	for _, c := range []struct{ name, output, want string }{
		{"a banner", "Server running on stdio\n" + one + "\n", "stray, 1 ok"},
		{"a JSON log", `{"level":"info","id":1}` + "\n42\n" + one + "\n", "stray, stray, 1 ok"},
		{"a log that holds a message", `{"msg":` + two + "}\n" + one, "stray, 1 ok"},
		{"an open brace", "config {\n{\n" + one + "\n", "stray, 1 ok"},
		{"BOM, CRLF and blank lines", "\ufeff" + one + "\r\n\r\n" + two + "\r\n", "1 ok, 2 ok"},
		{"text without a newline", "\x1b[32m{pid 7} working..." + one + "done\n", "1 ok"},
		{"two in a line", one + two + "\n", "1 ok, 2 ok"},
		{"a batch", "[" + ping + ", " + two + "]\n", "ping, 2 ok"},
		{"pretty-printed", "{\n  \"jsonrpc\": \"2.0\",\n  \"id\": 1,\n  \"result\": {\n  }\n}\n" + two, "1 ok, 2 ok"},
		{"a log of our request", "got " + ping + "\n", "stray"},
		{"a log of our reply", ping + "\ngot " + one + "\n", "ping, stray"},
		{"an error without an id", `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}` + "\n" + one, "stray, 1 ok"},
		{"too large, id first", `{"jsonrpc":"2.0","id":1,"result":{"id":2,"a":"` + long + `"}}` + "\n" + two, tooLarge + ", 2 ok"},
		{"too large, id last", `{"result":{"a":["` + long + `"],"id":2},"jsonrpc":"2.0","id":1}` + "\n" + two, tooLarge + ", 2 ok"},
		{"too large a notification", `{"jsonrpc":"2.0","method":"log","params":{"a":"` + long + `"}}` + "\n" + two, "2 ok"},
		{"not JSON inside", `{"jsonrpc":"2.0","id":1,"result":{"a":NaN,"b":` + two + "}}\n", unreadable},
	} {
		if got := readAll(c.output); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// FuzzMessages checks that no output, and no result, keeps the next answer from its call.
func FuzzMessages(f *testing.F) {
	f.Add("{\n  \"a\": [", `"}`)
	f.Add("ready", strings.Repeat(`\`, testLimit))
	f.Fuzz(func(t *testing.T, noise, text string) {
		quoted, _ := json.Marshal(text)
		answer := `{"result":{"text":` + string(quoted) + `},"jsonrpc":"2.0","id":7}` + "\n"
		want := "7 ok"
		if len(answer) > testLimit {
			want = "7 " + errTooLarge.Error()
		}
		if got := readAll(noise + "\n" + answer); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	})
}
