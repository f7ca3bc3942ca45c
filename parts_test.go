package httpapi_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// shout is an agent that repeats its input in capitals.
func shout(_ context.Context, turn agent.Turn) error {
	turn.Text(strings.ToUpper(event.TextOf(turn.Input())))
	return nil
}

// A program serves its own agent, and then talks to it.
func Example() {
	dir := must(os.MkdirTemp("", "turnlog"))
	defer os.RemoveAll(dir)
	store := must(journal.Open(dir, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}))
	defer store.Close()

	hub := sse.NewHub(store, sse.Options{})
	sessions := must(registry.Open(store, hub, registry.Options{Agents: []registry.Agent{{Name: "shout", Agent: agent.Func(shout)}}}))
	defer sessions.Close(context.Background())

	handler := must(httpapi.New(sessions, reader.New(store), httpapi.Options{Journal: store, Hub: hub}))
	listener := must(httpapi.Listen("127.0.0.1:0", handler, httpapi.ListenOptions{}))
	server := httpapi.NewServer(handler, httpapi.ServerOptions{})
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	fmt.Println(ask("http://"+listener.Addr().String(), `{"blocks":[{"type":"text","text":"hello"}]}`))
	// Output: HELLO
}

// ask creates a session, and follows its stream to the end of the turn.
func ask(url, input string) (answer string) {
	created, err := http.Post(url+"/v1/sessions", "application/json", strings.NewReader(input))
	check(err)
	defer created.Body.Close()
	var receipt registry.Receipt
	check(json.NewDecoder(created.Body).Decode(&receipt))

	stream, err := http.Get(fmt.Sprintf("%s/v1/sessions/%s/events?from_journal_seq=0", url, receipt.SessionID))
	check(err)
	defer stream.Body.Close()
	for lines := bufio.NewScanner(stream.Body); lines.Scan(); {
		var frame struct{ Event event.Event }
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			check(json.Unmarshal([]byte(data), &frame))
		}
		if frame.Event.Type == event.TurnDone {
			return event.TextOf(frame.Event.Blocks())
		}
	}
	return "the stream ended early"
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
