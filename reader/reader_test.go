package reader_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type store struct {
	*reader.Reader
	t       *testing.T
	dir     string
	journal *journal.Journal
}

func newStore(t *testing.T) *store {
	s := &store{t: t, dir: t.TempDir()}
	s.open(false)
	t.Cleanup(func() { _ = s.journal.Close() })
	return s
}

func (s *store) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *store) open(readOnly bool) {
	if s.journal != nil {
		s.must(s.journal.Close())
	}
	j, err := journal.Open(s.dir, journal.Options{ReadOnly: readOnly, Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	s.must(err)
	s.journal, s.Reader = j, reader.New(j)
}

func (s *store) add(id uuid.UUID, events ...event.Event) uuid.UUID {
	s.t.Helper()
	for _, e := range events {
		data, err := event.Marshal(e)
		s.must(err)
		_, err = s.journal.Append(context.Background(), reader.Stream(id), journal.Record{Tag: e.Type.Tag(), Private: e.Type.Private(), Data: data})
		s.must(err)
	}
	return id
}

func (s *store) session(events ...event.Event) uuid.UUID {
	return s.add(s.add(uuid.New(), event.Event{Type: event.SessionStarted}), events...)
}

func (s *store) status(id uuid.UUID) reader.Status {
	status, err := s.Status(id)
	s.must(err)
	return status
}

func started(texts ...string) event.Event {
	message := &event.Message{Role: event.RoleUser}
	for _, text := range texts {
		message.Blocks = append(message.Blocks, event.Text(text))
	}
	return event.Event{Type: event.TurnStarted, TurnID: uuid.New(), Message: message}
}

func TestStatusFollowsTurnsAndGates(t *testing.T) {
	s := newStore(t)
	turn, first, second := started("hi"), uuid.New(), uuid.New()
	id := s.session()
	for i, step := range []struct {
		event      event.Event
		state      reader.Phase
		turn, gate uuid.UUID
	}{
		{turn, reader.Running, turn.TurnID, uuid.Nil},
		{event.Event{Type: event.GateOpened, Gate: &event.Gate{ID: first}}, reader.WaitingOnGate, turn.TurnID, first},
		{event.Event{Type: event.GateOpened, Gate: &event.Gate{ID: second}}, reader.WaitingOnGate, turn.TurnID, first},
		{event.Event{Type: event.GateResolved, GateID: first}, reader.WaitingOnGate, turn.TurnID, second},
		{event.Event{Type: event.GateResolved, GateID: second}, reader.Running, turn.TurnID, uuid.Nil},
		{event.Event{Type: event.TurnFailed}, reader.Failed, uuid.Nil, uuid.Nil},
		{turn, reader.Running, turn.TurnID, uuid.Nil},
		{event.Event{Type: event.TurnInterrupted}, reader.Interrupted, uuid.Nil, uuid.Nil},
	} {
		s.add(id, step.event, event.Event{Type: event.StepSaved})
		s.open(false)
		got := s.status(id)
		if got.State != step.state || got.ActiveTurnID != step.turn || got.WaitingGateID != step.gate || got.LastJournalSeq != uint64(2*i+2) {
			t.Fatalf("after %s: %+v", step.event.Type, got)
		}
		if gates, err := s.Gates(); err != nil || (len(gates) > 0) != (step.gate != uuid.Nil) || (len(gates) > 0 && gates[0].Gate.ID != step.gate) {
			t.Fatalf("after %s the open gates are %+v, %v", step.event.Type, gates, err)
		}
	}
	if last := s.status(id).LastTurn; last.Type != event.TurnInterrupted || last.JournalSeq != 16 {
		t.Errorf("last_turn is %+v", last)
	}
	if _, err := s.Status(uuid.New()); !errors.As(err, &reader.SessionNotFoundError{}) {
		t.Errorf("an unknown session: %v", err)
	}
}

func TestReadOnlyStoreCallsNothingRunning(t *testing.T) {
	s := newStore(t)
	id := s.session(started("hi"))
	s.open(true)
	if got := s.status(id); got.State != reader.Interrupted || got.ActiveTurnID != uuid.Nil {
		t.Errorf("status: %+v", got)
	}
}

func TestTitle(t *testing.T) {
	s := newStore(t)
	for want, texts := range map[string][]string{
		"first line":            {"\ufeff\r\n \t\r\n  first line \r\nsecond"},
		"joined":                {"join", "ed"},
		strings.Repeat("世", 80): {strings.Repeat("世", 81)},
		"later":                 {" \n"},
	} {
		overview, err := s.Overview(s.session(started(texts...), event.Event{Type: event.TurnDone}, started("later")))
		if overview.Title != want || err != nil {
			t.Errorf("the title of %q is %q, %v", texts, overview.Title, err)
		}
	}
}

func TestListIsOrderedByActivity(t *testing.T) {
	s := newStore(t)
	a, b, c := s.session(), s.session(), s.session()
	s.open(false)
	s.add(a, started("hi"))
	s.add(b, event.Event{Type: event.MemoSaved})
	for skip, want := range []uuid.UUID{a, c, b} {
		page, more, err := s.List(skip, 1)
		if err != nil || len(page) != 1 || page[0].SessionID != want || more != (skip < 2) {
			t.Errorf("page %d: %+v, %t, %v", skip, page, more, err)
		}
	}
}

func TestPages(t *testing.T) {
	s := newStore(t)
	public, private := event.Event{Type: event.LoopIdle}, event.Event{Type: event.KeyUsed}
	id := s.session(private, public, public, private) // 1, 3 and 4 are public
	large := event.Event{Type: event.LoopIdle, Detail: strings.Repeat("x", 9<<20)}
	heavy := s.session(large, public)
	for _, c := range []struct {
		read   func(uuid.UUID, uint64, int, func(reader.Entry)) (reader.PageEnd, error)
		id     uuid.UUID
		cursor uint64
		limit  int
		seqs   []uint64
		end    reader.PageEnd
	}{
		{s.Journal, id, 0, 2, []uint64{1, 3}, reader.PageEnd{Next: 4}},
		{s.Journal, id, 2, 2, []uint64{3, 4}, reader.PageEnd{Next: 5, Done: true}},
		{s.Journal, id, 5, 2, nil, reader.PageEnd{Next: 5, Done: true}},
		{s.Journal, id, math.MaxUint64, 2, nil, reader.PageEnd{Next: math.MaxUint64, Done: true}},
		{s.History, id, math.MaxUint64, 2, []uint64{4, 3}, reader.PageEnd{Next: 3}},
		{s.History, id, 3, 1, []uint64{1}, reader.PageEnd{Next: 1, Done: true}},
		{s.Journal, heavy, 1, 9, []uint64{1}, reader.PageEnd{Next: 2}},
		{s.Journal, heavy, 2, 9, []uint64{2}, reader.PageEnd{Next: 3}},
	} {
		var seqs []uint64
		end, err := c.read(c.id, c.cursor, c.limit, func(e reader.Entry) { seqs = append(seqs, e.JournalSeq) })
		if err != nil || end != c.end || !slices.Equal(seqs, c.seqs) {
			t.Errorf("at %d: %v, %+v, %v; want %v, %+v", c.cursor, seqs, end, err, c.seqs, c.end)
		}
	}
}

func FuzzFold(f *testing.F) {
	state := reader.State{Agent: "demo", Title: "hi", Queue: []reader.Pending{{Seq: 3}}, Allowed: []string{"ls", ""}}
	f.Add(state.Snapshot())
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		first, err := reader.Fold(snapshot)
		if err != nil {
			return
		}
		if second, err := reader.Fold(first.Snapshot()); err != nil || !bytes.Equal(second.Snapshot(), first.Snapshot()) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
