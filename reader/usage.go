package reader

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

// UsageQuery asks what the turns of some sessions have used.
type UsageQuery struct {
	Filter
	By       view.Grouping
	From, To time.Time // A turn counts if it ended at From or later, and before To. Zero is no bound.
	Limit    int       // of the rows
}

// Usage adds up ended turns. Days come oldest first, and the latest are kept; any other rows come costliest first.
// It reads a session's events only where its totals cannot answer: by model, or across a bound or a midnight.
func (r *Reader) Usage(ctx context.Context, q UsageQuery) (report view.Usage, err error) {
	sums := tally{UsageQuery: q, rows: map[string]*tallyRow{}}
	l := q.listing()
	if l.Order = journal.ByID; l.Label != "" { // With the latest first, a session that is written to would escape the walk.
		l.Order = journal.OldestFirst
	}
	walkErr := r.journal.Walk(l, func(head journal.Head, _ journal.Place) bool {
		if l.Order == journal.ByID && !strings.HasPrefix(head.Stream.ID.String(), q.IDPrefix) {
			return false
		}
		var state *State
		if state, err = StateOf(head); err != nil {
			return false
		}
		if session := r.describe(head, state); q.Matches(&session) {
			if err = sums.addSession(r.journal, &session, state); isLost(err) {
				err = nil
			}
		}
		err = cmp.Or(err, ctx.Err())
		return err == nil
	})
	return sums.report(), cmp.Or(walkErr, err)
}

// tally gathers the answer to a query.
type tally struct {
	UsageQuery
	rows map[string]*tallyRow
}

type tallyRow struct {
	key, title string
	turns      int
	spending
}

func (t *tally) covers(when time.Time) bool {
	return !when.Before(t.From) && (t.To.IsZero() || when.Before(t.To))
}

func day(when time.Time) string { return when.UTC().Format(time.DateOnly) }

func (t *tally) addSession(j *journal.Journal, s *Session, state *State) error {
	total := state.spending()
	turns := state.Turns - int(total.copied)
	if state.OpenTurn != 0 {
		turns--
	}
	switch {
	case turns == 0 || s.LastActiveAt.Before(t.From):
		return nil
	case t.covers(s.CreatedAt) && t.covers(s.LastActiveAt) && t.By != view.ByModel && (t.By != view.ByDay || day(s.CreatedAt) == day(s.LastActiveAt)):
		t.add(s, s.CreatedAt, "", turns, total)
		return nil
	}
	_, err := j.ScanBack(Stream(s.SessionID), state.LastTurn+1, func(record journal.Record) bool {
		if !transcript.EndsTurn(event.TypeOf(record.Tag)) {
			return true
		}
		var ended time.Time
		_ = json.Unmarshal(jsonscan.Get(record.Data, "created_at"), &ended) // Every event has it.
		end, _ := decodeEnd(nil, record.Data)
		if end = cmp.Or(end, &event.Event{}); t.covers(ended) && end.ForkedFrom == uuid.Nil {
			t.add(s, ended, end.Model, 1, spendingOf(end))
		}
		return !ended.Before(t.From)
	})
	return err
}

func (t *tally) add(s *Session, ended time.Time, model string, turns int, spent spending) {
	var key, title string
	switch t.By {
	case view.BySession:
		key, title = s.SessionID.String(), s.Title
	case view.ByOwner:
		key = s.Owner
	case view.ByAgent:
		key = s.Agent
	case view.ByModel:
		key = model
	case view.ByDay:
		key = day(ended)
	}
	row := t.rows[key]
	if row == nil {
		row = &tallyRow{key: key, title: title}
		t.rows[key] = row
	}
	row.turns, row.spending = row.turns+turns, row.plus(spent)
}

func (t *tally) report() view.Usage {
	var total tallyRow
	rows := make([]*tallyRow, 0, len(t.rows))
	for _, row := range t.rows {
		rows, total.turns, total.spending = append(rows, row), total.turns+row.turns, total.plus(row.spending)
	}
	slices.SortFunc(rows, func(a, b *tallyRow) int {
		if t.By == view.ByDay {
			return cmp.Compare(b.key, a.key)
		}
		return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(b.input+b.output, a.input+a.output), cmp.Compare(b.turns, a.turns), cmp.Compare(a.key, b.key))
	})
	report := view.Usage{Rows: []view.UsageRow{}, Total: total.sum(), Truncated: len(rows) > t.Limit}
	for _, row := range rows[:min(len(rows), max(t.Limit, 0))] {
		report.Rows = append(report.Rows, view.UsageRow{Key: row.key, Title: row.title, UsageSum: row.sum()})
	}
	if t.By == view.ByDay {
		slices.Reverse(report.Rows)
	}
	return report
}

func (r *tallyRow) sum() view.UsageSum {
	spent := r.view()
	return view.UsageSum{Turns: r.turns, InputTokens: spent.InputTokens, OutputTokens: spent.OutputTokens, Cost: spent.Cost, UnpricedTurns: int(r.unpriced)}
}
