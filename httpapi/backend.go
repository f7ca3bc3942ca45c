package httpapi

import (
	"context"
	"io"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// Backend is the sessions that a handler serves.
type Backend struct {
	// Registry runs the sessions. Without it, routes that would write answer 403 read_only.
	Registry *registry.Registry
	// Reader reads them. It is required.
	Reader *reader.Reader

	// Rig, if set, gets the calls of the protocol's control routes in Registry's place,
	// for example to log them and pass them on. Registry still serves the other routes, among them
	// rewind, fork and a create with a description, unless Rig embeds a *registry.Registry.
	Rig Rig
	// Reads, if set, does the same for Reader. It cannot hide a session, as Reader still serves history and exports.
	Reads Reader
}

// Rig is what the protocol's control routes need. A [*registry.Registry] is one.
type Rig interface {
	Create(ctx context.Context, agent string, blocks []event.Block, origin registry.Origin) (registry.Receipt, error)
	Restore(ctx context.Context, session uuid.UUID) error
	Submit(ctx context.Context, session uuid.UUID, blocks []event.Block, origin registry.Origin) (uuid.UUID, error)
	Interrupt(ctx context.Context, session uuid.UUID, clearQueue bool) (bool, error)
	// Answer's error chooses its reply with a method GateErrorKind() string, as [registry.GateError] does.
	Answer(ctx context.Context, session, gate uuid.UUID, response event.GateResponse, origin registry.Origin) error
	Subscribe(ctx context.Context, session uuid.UUID, cursor sse.Cursor) (*sse.Subscription, error)
}

// Reader is what the protocol's read routes need. A [*reader.Reader] is one.
type Reader interface {
	List(skip, limit int) (page []reader.Overview, more bool, err error)
	Overview(session uuid.UUID) (reader.Overview, error)
	Status(session uuid.UUID) (reader.Status, error)
	Journal(session uuid.UUID, from uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error)
}

// registryExtras is what Turnlog's own routes need of a registry.
type registryExtras interface {
	Agents() []registry.Agent
	Live(session uuid.UUID) bool
	Withdraw(ctx context.Context, session, command uuid.UUID) error
	Delete(ctx context.Context, session uuid.UUID) error
	Import(ctx context.Context, export io.Reader) (uuid.UUID, error)
}

// editor describes, rewinds and forks sessions. It is apart from registryExtras, so that a rig with only those methods keeps their routes.
type editor interface {
	Offers(agent string) []turns.Offer
	Start(ctx context.Context, wanted registry.NewSession, origin registry.Origin) (registry.Receipt, error)
	Update(ctx context.Context, session uuid.UUID, changes registry.Changes, origin registry.Origin) error
	Rewind(ctx context.Context, session uuid.UUID, to registry.Rewind, origin registry.Origin) (uuid.UUID, error)
	Fork(ctx context.Context, source uuid.UUID, wanted registry.Fork, origin registry.Origin) (registry.Receipt, error)
}

// turnStopper is apart from [Rig], which embedders implement.
type turnStopper interface {
	InterruptTurn(ctx context.Context, session, turn uuid.UUID, clearQueue bool) (bool, error)
}

// conversations is apart from readerExtras in the same way.
type conversations interface {
	Messages(session, before uuid.UUID) iter.Seq2[view.Turn, error]
}

// readerExtras is what Turnlog's own routes need of a reader.
type readerExtras interface {
	Gates() ([]reader.OpenGate, error)
	Queue(session uuid.UUID) ([]reader.WaitingInput, error)
	History(session uuid.UUID, before uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error)
	Export(session uuid.UUID, w io.Writer) error
	ExportMarkdown(session uuid.UUID, w io.Writer) error
	Watch(changed func(session uuid.UUID)) (stop func())
}

// backend is what the routes call.
type backend struct {
	rig    Rig // nil if read-only
	reader Reader

	// Only [New] can leave these nil while their counterparts are set.
	registryExtras registryExtras
	readerExtras   readerExtras
	// plainReader is readerExtras, unless that is a type of the embedder's, whose Queue must be called.
	plainReader *reader.Reader
}

// editor is the rig if that can be, so that a wrapper may see these calls too. It is nil if the registry cannot be either.
func (b *backend) editor() editor {
	found, ok := b.rig.(editor)
	if !ok {
		found, _ = b.registryExtras.(editor)
	}
	return found
}

// turnStopper is found as the editor is.
func (b *backend) turnStopper() turnStopper {
	found, ok := b.rig.(turnStopper)
	if !ok {
		found, _ = b.registryExtras.(turnStopper)
	}
	return found
}

// conversations is nil if the reader lacks the method.
func (b *backend) conversations() conversations {
	found, _ := b.readerExtras.(conversations)
	return found
}
