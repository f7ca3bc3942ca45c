package httpapi

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
	"github.com/turnlog/turnlog/registry"
)

// startPaid has an agent whose input names its model. A turn of "large" costs $3, one of "small" $0.30, and any other an unknown sum.
func startPaid(t *testing.T) *server {
	paid := agent.Func(func(_ context.Context, turn agent.Turn) error {
		turns.MeterOf(turn).UseModel(event.TextOf(turn.Input()))
		turn.Text("ok")
		turn.Usage(event.Usage{InputTokens: 100_000, OutputTokens: 10_000})
		return nil
	})
	budget := &registry.Budget{Prices: map[string]registry.Prices{"large": {Input: 20, Output: 100}, "small": {Input: 2, Output: 10}}}
	return start(t, setup{Options: Options{Token: ownerToken}, sessions: registry.Options{Agents: []registry.Agent{{Name: "paid", Agent: paid, Budget: budget}}}}).as(ownerToken)
}

func (s *server) spend(owner string, models ...string) session {
	of := s.create(fmt.Sprintf(`{"owner":%q}`, owner))
	for _, model := range models {
		s.do(of.post("/input"), say(model)).is(200)
		s.await(of, reader.Idle)
	}
	return of
}

func (s *server) wantUsage(query, want string) {
	s.t.Helper()
	var rows []string
	for _, row := range bodyOf[view.Usage](s.do("GET /v1/usage?"+query, "").is(200)).Rows {
		cost := "?"
		if row.Cost != nil {
			cost = fmt.Sprint("$", *row.Cost)
		}
		equal(s.t, "tokens", [2]int64{row.InputTokens, row.OutputTokens}, [2]int64{100_000 * int64(row.Turns), 10_000 * int64(row.Turns)})
		rows = append(rows, fmt.Sprint(row.Key, " ", row.Turns, " ", cost))
	}
	equal(s.t, query, strings.Join(rows, ", "), want)
}

func TestUsageIsGroupedAndKeptToItsCaller(t *testing.T) {
	s := startPaid(t)
	first, second, third := s.spend("ann", "large", "small"), s.spend("ann", "mystery"), s.spend("bo", "small", "small", "small")
	s.do("PATCH "+string(third), `{"archived":true}`).is(200)

	s.wantUsage("", first.id()+" 2 $3.3, "+third.id()+" 3 $0.9, "+second.id()+" 1 ?")
	s.wantUsage("by=Owner", "ann 3 $3.3, bo 3 $0.9")
	s.wantUsage("by=agent", "paid 6 $4.2")
	s.wantUsage("by=model", "large 1 $3, small 4 $1.2, mystery 1 ?")
	s.wantUsage("by=model&owner=bo", "small 3 $0.9")
	s.wantUsage("by=owner&archived=false", "ann 3 $3.3")
	contains(t, s.do("GET /v1/usage?limit=1", "").body, `"total":{"turns":6,"input_tokens":600000,"output_tokens":60000,"cost":4.2,"unpriced_turns":1},"truncated":true`)
	contains(t, s.do(first.get("/overview"), "").body, `"input_tokens":200000,"output_tokens":20000,"cost":3.3`)
	lacks(t, s.do(second.get("/overview"), "").body, "cost")

	one := s.as(s.newToken("one", Read, first))
	one.wantUsage("by=agent", "paid 2 $3.3")
	one.wantUsage("id_prefix="+third.id(), "")
	bo := s.as(ownerToken)
	bo.owner = "bo"
	bo.wantUsage("by=owner", "bo 3 $0.9")
	bo.wantUsage("owner=ann", "")

	for _, query := range []string{"by=week", "from=yesterday", "to=2027-13-01", "limit=0", "owner=", "to=", "by="} {
		s.do("GET /v1/usage?"+query, "").is(400)
	}
}

func TestUsageCountsATurnOnceThroughForksRewindsAndRestarts(t *testing.T) {
	s := startPaid(t)
	source := s.spend("ann", "large")
	fork := session("/v1/sessions/" + s.do(source.post("/fork"), say("small")).is(201).field("session_id"))
	eventually(t, "the fork's turn", func() bool { return strings.Contains(s.do(fork.get("/overview"), "").body, "cost") })
	turn := regexp.MustCompile(`"turn_id":"[^"]+"`).FindString(s.do(source.get("/journal"), "").body)
	s.do(source.post("/rewind"), "{"+turn+"}").is(200)
	s.await(source, reader.Idle)
	s = s.restart(setup{Options: Options{Token: ownerToken}}).as(ownerToken)
	s.wantUsage("", source.id()+" 2 $6, "+fork.id()+" 1 $0.3")
	s.wantUsage("by=model", "large 2 $6, small 1 $0.3")
}

func TestUsageByDayAndWithinBounds(t *testing.T) {
	s := startPaid(t)
	of := s.spend("ann", "large", "small", "small")
	stream, at := reader.Stream(uuid.MustParse(of.id())), time.Date(2020, 2, 27, 23, 30, 0, 0, time.UTC)
	var backdated []journal.Record
	_, err := s.journal.Scan(stream, 1, func(r journal.Record) bool {
		if r.Tag == event.TurnStarted.Tag() {
			at = at.AddDate(0, 0, 1)
		}
		r.Data = regexp.MustCompile(`"created_at":"[^"]+"`).ReplaceAll(r.Data, []byte(`"created_at":"`+at.Format(time.RFC3339)+`"`))
		backdated = append(backdated, r)
		return true
	})
	must(t, err)
	s.do("DELETE "+string(of), "").is(204)
	s.wantUsage("", "")
	_, err = s.journal.Append(t.Context(), reader.Stream(uuid.New()), backdated...)
	must(t, err)

	s.wantUsage("by=day", "2020-02-28 1 $3, 2020-02-29 1 $0.3, 2020-03-01 1 $0.3")
	s.wantUsage("by=day&limit=1", "2020-03-01 1 $0.3")
	s.wantUsage("by=owner&from=2020-02-29", "ann 2 $0.6")
	s.wantUsage("by=owner&from=2020-02-28&to=2020-02-29", "ann 2 $3.3")
	s.wantUsage("by=owner&from=2020-02-29T23:30:00Z&to=2020-03-02T08:30:00%2B09:00", "ann 1 $0.3")
	s.wantUsage("from=2020-03-02", "")
}
