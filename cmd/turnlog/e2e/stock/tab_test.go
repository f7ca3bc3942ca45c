//go:build e2e && linux

package stock

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// tab is one stock client with one chat open. It lives in clients/main.js, which has its methods.
type tab struct {
	t       *testing.T
	url     string
	wire    *wire
	earlier int // items that its views leave out
}

// view is what a tab shows.
type view struct {
	Busy      bool
	Error     string
	Messages  any // as the client holds them
	Items     []item
	Approvals []struct{ ID, Call string } // that wait for the user
	Data      any                         // of the data parts, or the state and the activities
	Located   int                         // how often the client ran its own tool
}

// item is a part of the conversation, in terms that both protocols have.
type item struct {
	Kind          string // user, text, reasoning, file or call
	Text          string // also a file's URL, or a tool's name
	ID            string
	Input, Result string
}

// turn returns the items of a kind that follow the user's last message.
func (v view) turn(kind string) (items []item) {
	for _, it := range v.Items {
		switch it.Kind {
		case "user":
			items = nil
		case kind:
			items = append(items, it)
		}
	}
	return items
}

// all returns the texts of a kind, in the whole conversation.
func (v view) all(kind string) (texts []string) {
	for _, it := range v.Items {
		if it.Kind == kind {
			texts = append(texts, it.Text)
		}
	}
	return texts
}

// answer is the text of the last turn.
func (v view) answer() (text string) {
	for _, it := range v.turn("text") {
		text += it.Text
	}
	return text
}

// input returns the input of the call with this id.
func (v view) input(call string) string {
	if i := slices.IndexFunc(v.Items, func(it item) bool { return it.ID == call }); i >= 0 {
		return v.Items[i].Input
	}
	return ""
}

func (b *tab) call(method string, args ...any) []byte {
	b.t.Helper()
	body, err := json.Marshal(args)
	harness.Must(b.t, err)
	resp, err := http.Post(b.url+"/"+method, "application/json", bytes.NewReader(body))
	harness.Must(b.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	harness.Must(b.t, err)
	if resp.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %s", method, reply)
	}
	return reply
}

func (b *tab) view() (v view) {
	b.t.Helper()
	harness.Must(b.t, json.Unmarshal(b.call("view"), &v))
	v.Items = v.Items[min(b.earlier, len(v.Items)):]
	return v
}

// until waits for a view. Once the client is at rest its view cannot change, so that ends the wait too.
func (b *tab) until(what string, done func(view) bool) view {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(15 * time.Millisecond) {
		v := b.view()
		if done(v) {
			return v
		}
		if !v.Busy || time.Now().After(deadline) {
			b.t.Fatalf("waiting for %s, the client (busy: %v, error: %s) shows %q", what, v.Busy, v.Error, v.Items)
		}
	}
}

// rests waits until the client does nothing more, however that came about.
func (b *tab) rests() view {
	b.t.Helper()
	return b.until("rest", func(v view) bool { return !v.Busy })
}

// settles waits until the client does nothing more, and has no error.
func (b *tab) settles() view {
	b.t.Helper()
	return b.until("rest without an error", func(v view) bool { return !v.Busy && v.Error == "" })
}

// hears waits until the answer starts with text.
func (b *tab) hears(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%q", text), func(v view) bool { return strings.HasPrefix(v.answer(), text) })
}

// follow resumes, and waits for the start of the server's reply.
func (b *tab) follow() {
	b.t.Helper()
	before := b.wire.begun.Load()
	b.call("follow")
	harness.Eventually(b.t, "a reply to the client", func() bool { return b.wire.begun.Load() > before })
}

// say sends a message, and waits for the answer or a gate.
func (b *tab) say(text string) view {
	b.t.Helper()
	b.call("send", text)
	return b.settles()
}

// decide answers approvals until none is left. It denies the calls whose input says "dear".
func (b *tab) decide() view {
	b.t.Helper()
	for range 20 {
		v := b.settles()
		if len(v.Approvals) == 0 {
			return v
		}
		if next := v.Approvals[0]; strings.Contains(v.input(next.Call), "dear") {
			b.call("decide", next.ID, false, denial)
		} else {
			b.call("decide", next.ID, true)
		}
	}
	b.t.Fatal("the approvals never end")
	return view{}
}

// denial is the reason that goes with each denial.
const denial = "over budget"
