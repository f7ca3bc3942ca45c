package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

// Commits returns the feed of all commits, for the server's own parts. Its type is
// internal and may change in any release. Other programs follow GET /v1/feed.
func (j *Journal) Commits() commits.Feed { return commitFeed{j.store.order} }

// commitFeed joins the order with the records that it points to.
type commitFeed struct{ order *order }

func (f commitFeed) view() (orderView, error) {
	err := f.order.derived()
	return f.order.view(), advise(err)
}

func (f commitFeed) StoreID() uuid.UUID {
	v, _ := f.view() // Only a damaged store of format 1 has none, and each other method says so.
	return v.StoreID
}

func (f commitFeed) Forgotten() int64 { return f.order.view().Forgotten }

func (f commitFeed) Check(c commits.Cursor) error {
	v, err := f.view()
	if err != nil {
		return err
	}
	return v.check(c)
}

func (f commitFeed) End() (commits.Cursor, error) {
	v, err := f.view()
	if err != nil {
		return commits.Cursor{}, err
	}
	return v.stamp(commits.Cursor{At: v.end()}), nil
}

func (f commitFeed) Wait(ctx context.Context, after commits.Cursor) error {
	if err := f.Check(after); err != nil || after.Seq != 0 {
		return err
	}
	for {
		changed := f.order.nextChange(after.At)
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-f.order.closing:
			return ErrClosed
		}
	}
}

// nextChange returns a channel that closes when the order changes, or nil if it has a commit after a time.
func (o *order) nextChange(after int64) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.now.end() > after {
		return nil
	}
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.changed
}

func (f commitFeed) Read(ctx context.Context, after commits.Cursor, kind byte, visit func(commits.Entry) bool) (commits.Cursor, error) {
	return f.ReadPastDamage(ctx, after, kind, visit, nil)
}

func (f commitFeed) ReadPastDamage(
	ctx context.Context, after commits.Cursor, kind byte, visit func(commits.Entry) bool, damaged func(uuid.UUID, error),
) (commits.Cursor, error) {
	v, err := f.view()
	if err == nil {
		err = v.check(after)
	}
	if err != nil {
		return after, err
	}
	r := feedReading{reader: reader{f.order.store}, view: v, at: after, kind: Kind(kind), visit: visit, damaged: damaged, tails: map[Stream]*tail{}}
	if after == (commits.Cursor{}) {
		r.at.Began = v.LastDeletion
	}
	if err := r.run(ctx); err != nil {
		return after, advise(err)
	}
	if r.passedOver { // bbolt shows a deletion before it is synced, and the cursor must know of it.
		r.disk.betweenWrites(func() { err = r.disk.err() })
		if errors.Is(err, ErrFailed) {
			return after, err
		}
	}
	return f.order.view().stamp(r.at), nil
}

// feedReading is one call of Read.
type feedReading struct {
	reader
	view    orderView
	at      commits.Cursor
	kind    Kind
	visit   func(commits.Entry) bool
	damaged func(uuid.UUID, error) // if nil, damage ends the reading

	tails      map[Stream]*tail // of the streams in a stretch; nil for one that is gone
	stopped    bool             // by visit
	passedOver bool             // the records of a deleted stream
}

func (r *feedReading) run(ctx context.Context) error {
	for !r.stopped && (r.at.At < r.view.end() || r.at.Seq != 0) {
		if err := ctx.Err(); err != nil {
			return err
		}
		from := r.at.At + 1
		if r.at.Seq != 0 {
			from = r.at.At
		}
		st, err := r.order.stretchFrom(r.view, from, max(r.at.At, r.at.Began))
		if err == nil {
			err = r.readStretch(st)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *feedReading) readStretch(st stretch) (err error) {
	clear(r.tails)
	for !r.stopped && err == nil {
		switch {
		case len(st.deletions) > 0 && (len(st.spans) == 0 || st.deletions[0].at < st.spans[0].at):
			err = r.readDeletion(st.deletions[0])
			st.deletions = st.deletions[1:]
		case len(st.spans) > 0:
			err = r.readSpan(st.spans[0])
			st.spans = st.spans[1:]
		default:
			r.at.At, r.at.Seq = st.to, 0
			return nil
		}
	}
	return err
}

func (r *feedReading) wants(s Stream) bool {
	return r.kind == Kind(commits.AllKinds) || r.kind == s.Kind
}

func (r *feedReading) entry(s Stream, at int64, action commits.Action) commits.Entry {
	return commits.Entry{Kind: byte(s.Kind), ID: s.ID, Action: action, At: at, Era: r.view.eras.at(at), Last: true}
}

func (r *feedReading) readDeletion(d deletion) (err error) {
	defer catchPanic(&err, "a visitor", d.stream)
	if r.wants(d.stream) {
		r.at.At, r.at.Seq = d.at, 0
		r.stopped = !r.visit(r.entry(d.stream, d.at, commits.Deleted))
	}
	return nil
}

// readSpan passes over a span whose stream is gone, or was made again since: the records of that are all later than the span.
func (r *feedReading) readSpan(s span) error {
	if !r.wants(s.stream) {
		return nil
	}
	e, from := r.entry(s.stream, s.at, commits.Appended), s.first
	if s.imported {
		e.Action = commits.Imported
	}
	if s.at == r.at.At {
		from = r.at.Seq + 1
	}
	t, err := r.tailOf(s.stream)
	e.Last = false
	if t != nil {
		err = r.scanWith(t, from, &visitor{stream: s.stream, cache: &r.memory.feedBlocks, visit: func(record Record) bool {
			if record.Time.UnixNano() > s.at {
				return false
			}
			e.Record, e.Last = commits.Record(record), record.Seq >= s.last
			if r.at.At, r.at.Seq = s.at, record.Seq; e.Last {
				r.at.Seq = 0
			}
			r.stopped = !r.visit(e)
			return !r.stopped && !e.Last
		}})
	}
	r.passedOver = r.passedOver || (!e.Last && !r.stopped)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case errors.Is(err, ErrDamaged) && r.damaged != nil:
		r.damaged(s.stream.ID, advise(err))
		return nil
	}
	return err
}

func (r *feedReading) tailOf(s Stream) (*tail, error) {
	if t, known := r.tails[s]; known {
		return t, nil
	}
	t, err := r.lookup(s)
	if r.tails[s] = &t; err != nil {
		r.tails[s] = nil
	}
	return r.tails[s], err
}

func (f commitFeed) SaveCursor(name string, c commits.Cursor) error {
	return f.SaveNote(name, []byte(c.String()))
}

func (f commitFeed) LoadCursor(name string) (commits.Cursor, error) {
	text, err := f.LoadNote(name)
	if err != nil {
		return commits.Cursor{}, err
	}
	return commits.Parse(string(text))
}

func (f commitFeed) SaveNote(name string, note []byte) error {
	if name == "" || len(name) > MaxKeyBytes {
		return fmt.Errorf("%w: a follower's name has 1 to %d bytes", ErrInvalid, MaxKeyBytes)
	}
	key := []byte(name)
	return advise(f.order.disk.write(func(tx *bbolt.Tx) error {
		if len(note) == 0 {
			return tx.Bucket(followersBucket).Delete(key)
		}
		return tx.Bucket(followersBucket).Put(key, seal(bytes.Clone(note), 0, key))
	}, nil))
}

func (f commitFeed) LoadNote(name string) (note []byte, err error) {
	err = f.order.disk.view(func(tx *bbolt.Tx) error {
		key, followers := []byte(name), tx.Bucket(followersBucket)
		if followers == nil || followers.Get(key) == nil {
			return nil
		}
		stored, ok := unseal(key, followers.Get(key))
		if !ok {
			return damaged("the cursor of the follower %q fails its checksum", name)
		}
		note = bytes.Clone(stored)
		return nil
	})
	return note, advise(err)
}

func (f commitFeed) ForgetDeletions(ctx context.Context, before time.Time) error {
	return advise(f.order.forgetDeletions(ctx, before))
}
