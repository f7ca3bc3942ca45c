package httpapi

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// countingRig and countingReader have the interfaces' methods and no others.
type countingRig struct {
	Rig
	calls *atomic.Int64
}

func (r countingRig) Submit(ctx context.Context, id uuid.UUID, blocks []event.Block, origin registry.Origin) (uuid.UUID, error) {
	r.calls.Add(1)
	return r.Rig.Submit(ctx, id, blocks, origin)
}

type countingReader struct {
	Reader
	calls *atomic.Int64
}

func (r countingReader) List(skip, limit int) ([]reader.Overview, bool, error) {
	r.calls.Add(1)
	return r.Reader.List(skip, limit)
}

// beyondTheProtocol gives the requests that need more than a Rig and a Reader, in an order in which they succeed.
func beyondTheProtocol(s *server) [][2]string {
	of, donor := s.busy(), start(s.t, setup{})
	command := s.do(of.post("/input"), say("next")).is(200).field("command_id")
	return [][2]string{
		{"GET /v1/agents"}, {"GET /v1/gates"}, {"GET /v1/changes"}, {of.get("/queue")}, {of.get("/history")}, {of.get("/export")},
		{"DELETE " + string(of) + "/queue/" + command}, {"DELETE " + string(of)},
		{"POST /v1/import", donor.do(donor.create("").get("/export"), "").body},
	}
}

func TestWrappersKeepEveryRoute(t *testing.T) {
	var submits, lists atomic.Int64
	s := start(t, setup{build: func(b Backend, opts Options) (*Handler, error) {
		b.Rig, b.Reads = countingRig{b.Registry, &submits}, countingReader{b.Reader, &lists}
		return NewHandler(b, opts)
	}})
	requests := beyondTheProtocol(s)
	contains(t, s.do("GET /v1/overview", "").is(200).body, `"live":true`)
	for _, r := range requests {
		equal(t, r[0]+" succeeds", s.do(r[0], r[1]).status/100, 2)
	}
	equal(t, "calls through the wrappers", [2]int64{submits.Load(), lists.Load()}, [2]int64{1, 1})
}

func TestBareInterfacesSayWhatTheyLack(t *testing.T) {
	s := start(t, setup{build: func(b Backend, opts Options) (*Handler, error) {
		return New(struct{ Rig }{b.Registry}, struct{ Reader }{b.Reader}, opts)
	}})
	contains(t, s.log.String(), "httpapi.NewHandler")
	for _, r := range beyondTheProtocol(s) {
		contains(t, s.do(r[0], r[1]).fails(501, "not_implemented").Message, "httpapi.NewHandler")
	}
}

func TestTypesThatEmbedKeepEveryRoute(t *testing.T) {
	s := start(t, setup{fault: func() error { return nil }})
	for _, r := range beyondTheProtocol(s) {
		equal(t, r[0]+" succeeds", s.do(r[0], r[1]).status/100, 2)
	}
	lacks(t, s.log.String(), "httpapi.NewHandler")
}

func TestBackendMustBeWhole(t *testing.T) {
	for _, b := range []Backend{{}, {Reader: reader.New(nil), Rig: countingRig{}}} {
		_, err := NewHandler(b, Options{})
		equal(t, "refused", err != nil, true)
	}
}
