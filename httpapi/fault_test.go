package httpapi

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// errLeak makes the reader offer a private record instead of failing.
var errLeak = errors.New("leak")

var privateEntry = reader.Entry{JournalSeq: 1, Type: event.MemoSaved, Event: []byte(`{"memo":"for the agent alone"}`)}

// fault is an error that a test switches on and off.
type fault struct{ err atomic.Pointer[error] }

func (f *fault) set(err error) { f.err.Store(&err) }

func (f *fault) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// unless runs do if there is no fault.
func unless[T any](fault func() error, do func() (T, error)) (none T, _ error) {
	if err := trip(fault); err != nil {
		return none, err
	}
	return do()
}

func trip(fault func() error) error {
	if fault == nil {
		return nil
	}
	return fault()
}

type faultyRig struct {
	*registry.Registry
	fault func() error
}

func (r faultyRig) Create(ctx context.Context, agent string, blocks []event.Block, origin registry.Origin) (registry.Receipt, error) {
	return unless(r.fault, func() (registry.Receipt, error) { return r.Registry.Create(ctx, agent, blocks, origin) })
}

func (r faultyRig) Submit(ctx context.Context, id uuid.UUID, blocks []event.Block, origin registry.Origin) (uuid.UUID, error) {
	return unless(r.fault, func() (uuid.UUID, error) { return r.Registry.Submit(ctx, id, blocks, origin) })
}

func (r faultyRig) Interrupt(ctx context.Context, id uuid.UUID, clearQueue bool) (bool, error) {
	return unless(r.fault, func() (bool, error) { return r.Registry.Interrupt(ctx, id, clearQueue) })
}

func (r faultyRig) Subscribe(ctx context.Context, id uuid.UUID, cursor sse.Cursor) (*sse.Subscription, error) {
	return unless(r.fault, func() (*sse.Subscription, error) { return r.Registry.Subscribe(ctx, id, cursor) })
}

func (r faultyRig) Restore(ctx context.Context, id uuid.UUID) error {
	if err := trip(r.fault); err != nil {
		return err
	}
	return r.Registry.Restore(ctx, id)
}

func (r faultyRig) Answer(ctx context.Context, id, gate uuid.UUID, response event.GateResponse, origin registry.Origin) error {
	if err := trip(r.fault); err != nil {
		return err
	}
	return r.Registry.Answer(ctx, id, gate, response, origin)
}

type faultyReader struct {
	*reader.Reader
	fault func() error
}

func (r faultyReader) List(skip, limit int) ([]reader.Overview, bool, error) {
	if err := trip(r.fault); err != nil {
		return nil, false, err
	}
	return r.Reader.List(skip, limit)
}

func (r faultyReader) Status(id uuid.UUID) (reader.Status, error) {
	if errors.Is(trip(r.fault), errLeak) {
		return reader.Status{LastStep: &privateEntry}, nil
	}
	return unless(r.fault, func() (reader.Status, error) { return r.Reader.Status(id) })
}

func (r faultyReader) Journal(id uuid.UUID, from uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error) {
	if errors.Is(trip(r.fault), errLeak) {
		visit(privateEntry)
		return reader.PageEnd{Done: true}, nil
	}
	return unless(r.fault, func() (reader.PageEnd, error) { return r.Reader.Journal(id, from, limit, visit) })
}

// Export fails late: after the reply has begun.
func (r faultyReader) Export(id uuid.UUID, w io.Writer) error {
	if err := r.Reader.Export(id, w); err != nil {
		return err
	}
	return trip(r.fault)
}
