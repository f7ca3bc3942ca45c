package search

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// What a passage or a deletion, and any other entry, count for in a batch, beside the bytes of text.
const (
	passageCost = 64
	entryCost   = 4
)

// follow indexes the feed in batches, each of which becomes a segment in memory.
func (x *Index) follow(ctx context.Context) error {
	reading := trouble{log: x.Log, message: "the search index cannot read on in the journal, and finds nothing newer until it can"}
	var cursor commits.Cursor
	x.contents.change(func(c *contents) { cursor = c.cursor })
	for {
		if err := x.awaitRoom(ctx); err != nil {
			return err
		}
		b, err := x.readBatch(ctx, cursor)
		if err == nil {
			err = x.apply(ctx, b)
		}
		if err == nil {
			cursor = b.cursor
			if !b.isFull {
				err = x.gather(ctx, cursor)
			}
		}
		if isFatal(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if reading.note(err); err != nil {
			_ = sleep.For(ctx, 4*x.tuning.gather)
		}
	}
}

// gather waits for a commit, and then for others to join it.
func (x *Index) gather(ctx context.Context, after commits.Cursor) error {
	if err := x.feed.Wait(ctx, after); err != nil {
		return err
	}
	x.contents.change(func(c *contents) { c.behindSince = time.Now() })
	return sleep.For(ctx, x.tuning.gather)
}

func (x *Index) awaitRoom(ctx context.Context) error {
	for {
		var hasRoom bool
		x.contents.change(func(c *contents) {
			hasRoom = len(c.unfiled()) < x.tuning.maxUnfiledCount && sizeOf(c.unfiled()) < x.tuning.maxUnfiledBytes
		})
		if hasRoom {
			return nil
		}
		select {
		case <-x.filed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// batch is a stretch of the feed.
type batch struct {
	texts []batchText
	// deleted has the sessions that were, each with how many texts came before. Later ones are of an import that used its id again.
	deleted map[uuid.UUID]int
	damage  map[uuid.UUID]error // why some of a session's text cannot be read
	cursor  commits.Cursor
	isFull  bool // The feed may go on.
}

type batchText struct {
	passage
	text    string
	isTitle bool
}

func (x *Index) readBatch(ctx context.Context, after commits.Cursor) (b batch, err error) {
	b.deleted, b.damage = map[uuid.UUID]int{}, map[uuid.UUID]error{}
	size := 0
	b.cursor, err = x.feed.ReadPastDamage(ctx, after, event.SessionStream, func(e commits.Entry) bool {
		kind := event.TypeOf(e.Record.Tag)
		if size += entryCost; e.Action == commits.Deleted {
			b.deleted[e.ID], size = len(b.texts), size+passageCost
			delete(b.damage, e.ID)
		} else if text := textOf(kind, e.Record.Data); text != "" {
			b.texts = append(b.texts, batchText{passage{e.ID, e.Record.Seq}, text, kind == event.SessionUpdated})
			size += len(text) + passageCost
		}
		b.isFull = size >= x.tuning.batchBytes
		return !b.isFull
	}, func(session uuid.UUID, cause error) { b.damage[session] = cause })
	return b, err
}

// apply makes a batch part of the contents, all at once.
func (x *Index) apply(ctx context.Context, b batch) error {
	pace := newPacer(ctx, x.feed)
	documents, err := x.documentsOf(b, pace)
	var added []segment
	if err == nil && len(documents) > 0 {
		added = make([]segment, 1)
		added[0], err = newSegment(documents)
	}
	if err != nil {
		return err
	}
	var known gaps
	x.contents.change(func(c *contents) {
		if err = c.drop(b.deleted); err != nil {
			return
		}
		c.segments, c.cursor = append(c.segments, added...), b.cursor
		known, c.gaps = c.gaps, c.gaps.after(b)
		if reached := time.Unix(0, b.cursor.At); !b.isFull {
			c.built, c.behindSince = true, time.Time{}
		} else if reached.After(c.behindSince) {
			c.behindSince = reached
		}
	})
	for session, cause := range b.damage {
		if !known[session] {
			x.Log.Warn().Err(cause).Stringer("session_id", session).Msg("search leaves out the damaged part of a session")
		}
	}
	signal(x.grown, struct{}{})
	pace.yield()
	return err
}

// documentsOf adds to the batch's damage the sessions whose owner cannot be read.
func (x *Index) documentsOf(b batch, pace *pacer) (documents []index.Document, err error) {
	owners := map[uuid.UUID][]string{} // the term of each session's owner, if it has one
	for i, t := range b.texts {
		if i < b.deleted[t.session] {
			continue
		}
		labels, known := owners[t.session]
		if !known {
			switch _, state, err := x.reader.State(t.session); {
			case errors.As(err, new(reader.SessionNotFoundError)): // Its deletion is still to come in the feed.
				continue
			case errors.Is(err, journal.ErrDamaged):
				b.damage[t.session] = err
				continue
			case err != nil:
				return nil, err
			case state.Owner != "":
				labels = []string{ownerTerm(state.Owner)}
			}
			owners[t.session] = labels
		}
		if t.isTitle {
			labels = append([]string{titleTerm}, labels...)
		}
		if d := newDocument(t.passage, t.text, labels...); d != nil {
			documents = append(documents, d)
		}
		pace.yield()
	}
	return documents, nil
}

// drop marks the passages of sessions as dead.
func (c *contents) drop(sessions map[uuid.UUID]int) error {
	if len(sessions) == 0 {
		return nil
	}
	if err := c.checkUntouched(); err != nil {
		return err
	}
	for i, s := range c.segments {
		terms, dead := s.dictionary(), roaring.New()
		for id := range sessions {
			dead.Or(terms.having(sessionTerm(id)))
		}
		if terms.err != nil {
			return damaged(terms.err)
		}
		c.segments[i] = s.without(dead)
	}
	return nil
}
