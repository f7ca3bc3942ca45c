package reader

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// maxPassedOver ends a page once so many sessions have failed its filter.
const maxPassedOver = 10_000

// Query asks for a page of sessions.
type Query struct {
	Filter
	Cursor      string // from the page before; one of another list gives [ErrCursor]
	Skip, Limit int
	// NeverEmpty makes a page go on until it has a session or the list ends, however many
	// fail the filter. Whoever pages by Skip needs it, as an empty page would get them no further.
	NeverEmpty   bool
	WithSettings bool
}

// Sessions returns a page of sessions, the latest active first, and the cursor of the next, which is empty at the end.
// A page may be short or empty before the end. Over all pages, a session that does not change comes exactly once.
// With IDPrefix, the order holds only within a page. The sessions' Metadata must not be modified.
func (r *Reader) Sessions(q Query) (page []Session, next string, err error) {
	l := q.listing()
	if err := resume(&l, q.Cursor); err != nil {
		return nil, "", err
	}
	walk := r.journal.Walk
	if q.State == Running && l.Label == "" && l.Order == journal.LatestFirst {
		walk = r.walkUnfinished
	}
	page = make([]Session, 0, min(max(q.Limit, 0), 128))
	passedOver, size := 0, 0
	walkErr := walk(l, func(head journal.Head, at journal.Place) bool {
		if l.Order == journal.ByID && !strings.HasPrefix(at.ID.String(), q.IDPrefix) {
			return false
		}
		var state *State
		if state, err = StateOf(head); err != nil {
			return false
		}
		session := r.describe(head, state)
		matches := q.Matches(&session)
		switch {
		case matches && (len(page) >= q.Limit || size > maxPageBytes), passedOver >= maxPassedOver && (len(page) > 0 || !q.NeverEmpty && q.Skip == 0):
			next = cursorAt(l.Order, at)
			return false
		case !matches:
			passedOver++
			return true
		case q.Skip > 0:
			q.Skip--
			return true
		}
		if q.WithSettings {
			if session.Settings, err = r.Settings(at.ID, state); isLost(err) { // The session is listed without them, so that it can be found and deleted.
				err = nil
			}
		}
		page, size = append(page, session), size+sizeOf(&session)
		return err == nil
	})
	slices.SortStableFunc(page, func(a, b Session) int { return b.LastActiveAt.Compare(a.LastActiveAt) })
	return page, next, cmp.Or(walkErr, err)
}

// walkUnfinished is [journal.Journal.Walk] over the sessions that can be running, which have no label.
func (r *Reader) walkUnfinished(l journal.Listing, visit func(journal.Head, journal.Place) bool) error {
	heads, err := r.journal.Unfinished(l.Kind)
	for _, head := range heads {
		at := journal.Place{Nanos: head.Active.UnixNano(), ID: head.Stream.ID}
		if (l.From.Nanos == 0 || at.Nanos <= l.From.Nanos) && !visit(head, at) {
			break
		}
	}
	return err
}

// sizeOf counts the parts of a session that can be large.
func sizeOf(s *Session) int {
	size := len(s.Settings.Instructions)
	for _, tool := range s.Settings.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	for key, value := range s.Metadata {
		size += len(key) + len(value)
	}
	return size
}

// Session returns one session's row with its description. Its Metadata must not be modified.
func (r *Reader) Session(id uuid.UUID) (Session, error) {
	head, state, err := r.State(id)
	if err != nil {
		return Session{}, err
	}
	session := r.describe(head, state)
	session.Settings, err = r.Settings(id, state)
	return session, err
}

// describe leaves out the settings, which have to be read.
func (r *Reader) describe(head journal.Head, state *State) Session {
	return Session{Overview: r.overview(head, state), Spent: state.Spent(), Owner: state.Owner, Name: state.Name, Archived: state.Archived, Metadata: state.Metadata}
}

// SessionsOf returns the ids of all of an owner's sessions, even of those that are written to meanwhile.
func (r *Reader) SessionsOf(owner string) (ids []uuid.UUID, err error) {
	l := journal.Listing{Kind: event.SessionStream, Label: ownedList.label(owner), Order: journal.OldestFirst}
	err = r.journal.Walk(l, func(_ journal.Head, at journal.Place) bool { ids = append(ids, at.ID); return true })
	return ids, err
}

// WatchOwner is [Reader.Watch] for one owner's sessions.
func (r *Reader) WatchOwner(owner string, changed func(session uuid.UUID)) (stop func()) {
	return r.journal.WatchLabel(event.SessionStream, ownedList.label(owner), func(s journal.Stream) { changed(s.ID) })
}
