package reader_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestPageEndsAfterPassingOverManySessions(t *testing.T) {
	s := newStore(t)
	wanted := s.session(event.Event{Type: event.LoopStarted, AgentName: "rare"})
	var writers errgroup.Group
	writers.SetLimit(1000)
	for range 10_001 {
		writers.Go(func() error {
			_, err := s.journal.Append(context.Background(), reader.Stream(uuid.New()), journal.Record{})
			return err
		})
	}
	s.must(writers.Wait())

	q := reader.Query{Filter: reader.Filter{Agent: "rare"}, Limit: 10}
	page, next, err := s.Sessions(q)
	if len(page) != 0 || next == "" || err != nil {
		t.Fatalf("the first page has %d sessions and the cursor %q (%v)", len(page), next, err)
	}
	onward, patient := q, q
	onward.Cursor, patient.NeverEmpty = next, true
	for _, q := range []reader.Query{onward, patient} {
		if page, next, err := s.Sessions(q); len(page) != 1 || page[0].SessionID != wanted || next != "" || err != nil {
			t.Errorf("%+v gave %+v and the cursor %q (%v)", q, page, next, err)
		}
	}
}

func TestPageEndsAtItsSize(t *testing.T) {
	s := newStore(t)
	for range 4 {
		s.session(event.Event{Type: event.SessionUpdated, Settings: &event.Settings{Tools: []event.ClientTool{{Description: strings.Repeat("x", 3<<20)}}}})
	}
	if page, next, err := s.Sessions(reader.Query{Limit: 10, WithSettings: true}); len(page) != 3 || next == "" || err != nil {
		t.Errorf("the page has %d sessions and the cursor %q (%v)", len(page), next, err)
	}
}

func TestSessionsOfAnOwner(t *testing.T) {
	s := newStore(t)
	owned := func(owner string) uuid.UUID {
		return s.add(uuid.New(), event.Event{Type: event.SessionStarted, Owner: owner})
	}
	filed := owned("ann")
	owned("anna")
	s.session()
	s.open(false)
	archived := s.add(owned("ann"), event.Event{Type: event.SessionUpdated, Archived: new(true)})
	for owner, want := range map[string][]uuid.UUID{"ann": {filed, archived}, "an": nil, "": nil} {
		if got, err := s.SessionsOf(owner); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q has %v (%v), want %v", owner, got, err, want)
		}
	}
}
