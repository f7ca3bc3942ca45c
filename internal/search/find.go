package search

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

const (
	// freshness is the time in which new text is found, unless the reply says that it is not complete.
	freshness = 2 * time.Second
	// A session's hits past so many come after those of other sessions, so that one long conversation does not fill a reply.
	leadingHits = 3
	// A search gives up once it has read so much text. Each passage counts for readCost more, and several times for a long query.
	maxReadBytes = 64 << 20
	readCost     = 4 << 10
)

// Query asks for the passages that have all the words and phrases of a text.
type Query struct {
	Text string
	reader.Filter
	Session uuid.UUID // if set, the only one to search
	Limit   int
}

// Find returns the best hits: those in titles, and then those in messages.
func (x *Index) Find(ctx context.Context, q Query) (view.Found, error) {
	c := x.contents.borrow()
	defer c.release()
	f := finding{Index: x, Query: q, phrases: parse(q.Text), sessions: map[uuid.UUID]*sessionHits{}, hits: []view.Hit{}}
	err := guarded(func() error { return f.run(ctx, c) })
	if errors.Is(err, errDamaged) {
		signal(x.damage, err)
		return view.Found{Hits: f.hits}, nil
	}
	return view.Found{Hits: f.hits, Complete: err == nil && !f.cutShort && x.isCurrent(c, q) && !c.gaps.mayHide(q, x.reader)}, err
}

// isCurrent reports whether c has all the text that q could find, but for the very latest.
// When other owners' work has put the index behind, that is nothing to a caller who has written nothing since.
func (x *Index) isCurrent(c contents, q Query) bool {
	if !c.built || c.behindSince.IsZero() || time.Since(c.behindSince) < freshness {
		return c.built
	}
	var latest []reader.Session
	var err error
	switch {
	case q.Session != uuid.Nil:
		latest = make([]reader.Session, 1)
		latest[0], err = x.reader.Session(q.Session)
	case q.Owner != "":
		latest, _, err = x.reader.Sessions(reader.Query{Filter: reader.Filter{Owner: q.Owner}, Limit: 1})
	default:
		return false
	}
	indexedTo := c.cursor.At
	if c.cursor.Seq != 0 { // That commit is indexed only in part.
		indexedTo--
	}
	return err == nil && (len(latest) == 0 || latest[0].LastActiveAt.UnixNano() <= indexedTo)
}

// finding is one search.
type finding struct {
	*Index
	Query
	phrases query

	sessions  map[uuid.UUID]*sessionHits // nil for those that the filter leaves out
	hits      []view.Hit
	readBytes int
	cutShort  bool
}

type sessionHits struct {
	count    int
	hasTitle bool
}

func (f *finding) isOver() bool { return len(f.hits) >= f.Limit || f.readBytes > maxReadBytes }

func (f *finding) run(ctx context.Context, c contents) error {
	if err := c.checkUntouched(); err != nil || len(f.phrases) == 0 {
		return err
	}
	var needs []need
	if f.Session != uuid.Nil {
		needs = append(needs, need{term: sessionTerm(f.Session)})
	}
	if f.Owner != "" {
		needs = append(needs, need{term: ownerTerm(f.Owner)})
	}
	needs = append(needs, f.phrases.needs()...)
	err := f.tryAll(ctx, c, append([]need{{term: titleTerm}}, needs...), "")
	if err == nil && !f.isOver() {
		err = f.tryAll(ctx, c, needs, titleTerm)
	}
	f.cutShort = f.cutShort || (f.isOver() && len(f.hits) < f.Limit)
	return err
}

func (f *finding) tryAll(ctx context.Context, c contents, needs []need, but string) error {
	for run, err := range candidates(c.segments, needs, but) {
		if err == nil {
			run, err = f.try(ctx, run, leadingHits)
		}
		if err == nil {
			_, err = f.try(ctx, run, f.Limit)
		}
		if err != nil || f.isOver() {
			return err
		}
	}
	return nil
}

// try adds the candidates that are hits, and returns those that it left because their session has the most already.
func (f *finding) try(ctx context.Context, run []candidate, most int) (left []candidate, err error) {
	for _, c := range run {
		if f.isOver() || ctx.Err() != nil {
			break
		}
		switch session, err := f.session(c.session); {
		case err != nil:
			return nil, err
		case session == nil:
		case session.count >= most:
			left = append(left, c)
		default:
			if err := f.passOver(f.check(c.passage, session)); err != nil {
				return nil, err
			}
		}
	}
	return left, ctx.Err()
}

func (f *finding) session(id uuid.UUID) (*sessionHits, error) {
	hits, known := f.sessions[id]
	if known {
		return hits, nil
	}
	row, err := f.reader.Session(id)
	if err == nil && f.Matches(&row) {
		hits = &sessionHits{}
	}
	f.sessions[id] = hits
	return hits, f.passOver(err)
}

// passOver lets a search go on past a session that is gone or damaged.
func (f *finding) passOver(err error) error {
	switch {
	case errors.Is(err, journal.ErrDamaged):
		f.cutShort = true
	case errors.Is(err, journal.ErrNotFound), errors.As(err, new(reader.SessionNotFoundError)):
	default:
		return err
	}
	return nil
}

// check reads a passage from the journal, and adds it if it is a hit.
func (f *finding) check(p passage, session *sessionHits) error {
	var kind event.Type
	var text string
	head, err := f.journal.Scan(reader.Stream(p.session), p.seq, func(r journal.Record) bool {
		if r.Seq == p.seq {
			kind = event.TypeOf(r.Tag)
			text, f.readBytes = textOf(kind, r.Data), f.readBytes+len(r.Data)/16 // An image is quick to pass over.
		}
		return false
	})
	if f.readBytes += len(text)*(1+len(f.Text)/256) + readCost; err != nil {
		return err
	}
	state, err := reader.StateOf(head)
	isTitle := kind == event.SessionUpdated
	// The owner is asked about again, as the id may be another session's by now.
	if err != nil || (f.Owner != "" && state.Owner != f.Owner) || !stands(state, kind, p.seq, text) || (isTitle && session.hasTitle) {
		return err
	}
	places := f.phrases.find(text)
	if places == nil {
		return nil
	}
	hit := view.Hit{SessionID: p.session, Title: state.Title, JournalSeq: p.seq, In: "message"}
	if hit.Snippet, hit.Matches = snippet(text, places); isTitle {
		hit.In, session.hasTitle = "title", true
	}
	session.count++
	f.hits = append(f.hits, hit)
	return nil
}
