package turnlog_test

import (
	"context"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// Programs that put the parts together themselves, as they had to before Open, keep working.
func TestThePartsCanBeJoinedByHand(t *testing.T) {
	store, err := journal.Open(t.TempDir(), journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	must(t, err)
	defer store.Close()

	hub := sse.NewHub(store, sse.Options{})
	sessions, err := registry.Open(store, hub, registry.Options{Agents: []registry.Agent{{Name: "shout", Agent: agent.Func(shout)}}})
	must(t, err)
	defer sessions.Close(context.Background())

	handler, err := httpapi.New(sessions, reader.New(store), httpapi.Options{Journal: store, Hub: hub}) //nolint:staticcheck // The released way must keep working.
	must(t, err)
	listener, err := httpapi.Listen("127.0.0.1:0", handler, httpapi.ListenOptions{})
	must(t, err)
	server := httpapi.NewServer(handler, httpapi.ServerOptions{})
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	u := user{t: t, url: "http://" + listener.Addr().String()}
	u.start("hello").until(`"HELLO"`)
}
