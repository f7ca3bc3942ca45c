// Embedder is a program of another module. It serves Turnlog's handler with an agent of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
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

func shout(_ context.Context, turn agent.Turn) error {
	turn.Text(strings.ToUpper(event.TextOf(turn.Input())))
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// main takes "serve --addr ADDR --data DIR", so that the tests can run it as they run turnlog.
func main() {
	addr, data := flag.String("addr", "", ""), flag.String("data", "", "")
	_ = flag.CommandLine.Parse(os.Args[2:]) // It exits at an error.

	store := must(journal.Open(*data, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}))
	agents := []registry.Agent{{Name: "shout", Agent: agent.Func(shout)}}
	sessions := must(registry.Open(store, sse.NewHub(store, sse.Options{}), registry.Options{Agents: agents}))
	handler := must(httpapi.New(sessions, reader.New(store), httpapi.Options{}))
	listener := must(httpapi.Listen(*addr, handler, httpapi.ListenOptions{}))
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(httpapi.NewServer(handler, httpapi.ServerOptions{}).Serve(listener))
}
