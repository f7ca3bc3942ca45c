package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
)

const (
	// maxChangeStreams is low because every append tells each of them. It does not count those of one owner.
	maxChangeStreams = 256
	// maxUnsentChanges ends the stream of a client that has fallen so many sessions behind.
	maxUnsentChanges = 10_000
	// changePause follows each batch, so that a busy session costs a few rows a second.
	changePause = 50 * time.Millisecond
	// changePieceBytes is how much of a batch is built before it is sent. Rows with settings can be large.
	changePieceBytes = 64 << 10
)

var errFellBehind = fmt.Errorf("%w: a client fell behind on its stream of changes", errOverloaded)

func (h *Handler) changes(c *call) error {
	owner, _ := c.listedOwner() // which watch checks
	feed := &changeFeed{handler: h, caller: c.caller, owner: owner, wake: make(chan struct{}, 1)}
	stop, err := h.watch(c, feed.mark)
	if err != nil {
		return err
	}
	sub, err := h.opts.Hub.Follow(feed, stop)
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.Serve(c, c.request)
}

// watch tells changed of the sessions that a call asks about. For an owner it hears of no others at all, deleted or not.
func (h *Handler) watch(c *call, changed func(session uuid.UUID)) (stop func(), err error) {
	owner, err := c.listedOwner()
	switch {
	case errors.Is(err, errOtherOwner):
		return func() {}, nil
	case err != nil:
		return nil, err
	case owner != "":
		f, err := h.finder()
		if err != nil {
			return nil, err
		}
		return f.WatchOwner(owner, changed), nil
	case !h.watches.take(1):
		return nil, errOverloaded
	}
	stopWatching := h.readerExtras.Watch(changed)
	return func() { stopWatching(); h.watches.give(1) }, nil
}

// changeFeed remembers which sessions changed, and reads their rows only when the client can take them.
type changeFeed struct {
	handler *Handler
	caller  Caller
	owner   string // if set, the only one whose sessions are sent
	wake    chan struct{}
	batch   []uuid.UUID // what is left of the changes that are being sent

	mu     sync.Mutex
	unsent map[uuid.UUID]struct{}
}

// mark runs on the journal's writer.
func (f *changeFeed) mark(session uuid.UUID) {
	if !f.caller.sees(session) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unsent == nil {
		f.unsent = map[uuid.UUID]struct{}{}
	}
	if len(f.unsent) <= maxUnsentChanges {
		f.unsent[session] = struct{}{}
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// Next implements the hub's source.
func (f *changeFeed) Next(buf []byte) (_ []byte, wait <-chan struct{}, err error) {
	if len(f.batch) == 0 {
		f.mu.Lock()
		changed := f.unsent
		f.unsent = nil
		f.mu.Unlock()
		if len(changed) == 0 {
			return buf, f.wake, nil
		}
		if len(changed) > maxUnsentChanges {
			return buf, nil, errFellBehind
		}
		f.batch = slices.Collect(maps.Keys(changed))
	}
	for start := len(buf); len(f.batch) > 0; f.batch = f.batch[1:] {
		if len(buf)-start >= changePieceBytes {
			return buf, nil, nil
		}
		if buf, err = f.appendChange(buf, f.batch[0]); err != nil {
			return buf, nil, err
		}
	}
	f.batch = nil
	paused := make(chan struct{})
	time.AfterFunc(changePause, func() { close(paused) })
	return buf, paused, nil
}

func (f *changeFeed) appendChange(buf []byte, session uuid.UUID) ([]byte, error) {
	row, err := f.handler.describe(session)
	switch {
	case errors.As(err, new(SessionNotFoundError)), err == nil && f.owner != "" && row.Owner != f.owner: // An import may have reused the id.
		return fmt.Appendf(buf, "event: deleted\ndata: {\"session_id\":%q}\n\n", session), nil
	case errors.Is(err, journal.ErrDamaged): // The list leaves it out too.
		return buf, nil
	case err != nil:
		return buf, StoreReadError{"changes", err}
	}
	return append(f.handler.appendOverview(append(buf, "event: changed\ndata: "...), f.caller, row), "\n\n"...), nil
}
