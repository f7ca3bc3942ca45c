package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

func (s *server) turns(of session, query string) turnPage[view.Turn] {
	s.t.Helper()
	return bodyOf[turnPage[view.Turn]](s.do(of.get("/messages"+query), "").is(200))
}

// answerTo runs a turn, and returns its last message.
func (s *server) answerTo(of session, input string) string {
	s.t.Helper()
	s.do(of.post("/input"), say(input)).is(200)
	s.await(of, reader.Idle)
	messages := s.turns(of, "?limit=1").Turns[0].Messages
	return event.TextOf(messages[len(messages)-1].Blocks)
}

// talked returns a session that has answered inputs, and the ids of its turns.
func (s *server) talked(inputs ...string) (of session, turns []string) {
	s.t.Helper()
	of = s.create("")
	for _, input := range inputs {
		s.answerTo(of, input)
	}
	for _, turn := range s.turns(of, "").Turns {
		turns = append(turns, turn.TurnID.String())
	}
	return of, turns
}

// gist spells a page as its messages' texts.
func gist(page turnPage[view.Turn]) string {
	var texts []string
	for _, turn := range page.Turns {
		for _, m := range turn.Messages {
			texts = append(texts, event.TextOf(m.Blocks))
		}
	}
	return strings.Join(texts, " ")
}

func atTurn(id, more string) string { return `{"turn_id":"` + id + `"` + more + `}` }

func TestRewindRegeneratesAndEdits(t *testing.T) {
	s := start(t, setup{})
	of, turns := s.talked("a", "b", "c")
	s = s.restart(setup{})

	command := s.do(of.post("/rewind"), atTurn(turns[2], ""), "Idempotency-Key", "k").is(200).field("command_id")
	s.await(of, reader.Idle)
	equal(t, "a repeat", s.do(of.post("/rewind"), atTurn(turns[2], ""), "Idempotency-Key", "k").is(200).field("command_id"), command)
	page := s.turns(of, "")
	equal(t, "regenerated", gist(page), "a a b b c c")
	equal(t, "its command", page.Turns[2].CommandID.String(), command)

	s.do(of.post("/rewind"), atTurn(strings.ToUpper(turns[1]), `,"blocks":[{"type":"text","text":"乙"}]`)).is(200)
	s.await(of, reader.Idle)
	equal(t, "edited", gist(s.turns(of, "")), "a a 乙 乙")
	equal(t, "turns in the journal", strings.Count(s.do(of.get("/journal"), "").body, `"TurnStarted"`), 5)

	for _, gone := range []string{turns[1], turns[2], uuid.NewString(), uuid.Nil.String()} {
		s.do(of.post("/rewind"), atTurn(gone, "")).fails(404, "turn_not_found")
		s.do(of.post("/fork"), atTurn(gone, "")).fails(404, "turn_not_found")
		s.do(of.get("/messages?before="+gone), "").fails(404, "turn_not_found")
	}
	for _, body := range []string{"", `{"turn_id":null}`, `{"turn_id":1}`, atTurn("last", "")} {
		contains(t, s.do(of.post("/rewind"), body).fails(400, "invalid_body").Message, "turn_id must be")
	}
	s.do(of.post("/fork"), atTurn("", "")).fails(400, "invalid_body")
	s.do(of.get("/messages?before="), "").fails(400, "invalid_parameter")
}

func TestAnOpenTurnIsNeitherRewoundNorForked(t *testing.T) {
	s := start(t, setup{})
	of := s.busy()
	open := atTurn(s.turns(of, "").Turns[0].TurnID.String(), "")
	s.do(of.post("/rewind"), open).fails(409, "turn_running")
	s.do(of.post("/fork"), open).fails(409, "turn_running")
	fork := session("/v1/sessions/" + s.do(of.post("/fork"), "").is(201).field("session_id"))
	equal(t, "the fork", s.do(fork.get("/messages"), "").body, `{"turns":[],"done":true}`)
}

func TestAForkOutlivesItsSource(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	of, turns := s.talked("a", "b")
	body := atTurn(turns[0], `,"name":"n","title":"Other","blocks":[{"type":"text","text":"c"}]`)
	made := s.do(of.post("/fork"), body, "Idempotency-Key", "k").is(201)
	equal(t, "a repeat", s.do(of.post("/fork"), body, "Idempotency-Key", "k").is(201).body, made.body)
	s.do(of.post("/fork"), body).fails(409, "session_exists")
	contains(t, s.do(of.post("/fork"), `{"owner":"bob"}`).fails(400, "invalid_body").Message, "owner")
	s.as(s.newToken("one", Write, of)).do(of.post("/fork"), "").fails(403, "forbidden")

	s.do("DELETE "+string(of), "").is(204)
	fork := session("/v1/sessions/" + made.field("session_id"))
	s.await(fork, reader.Idle)
	equal(t, "the fork", gist(s.turns(fork, "")), "a a c c")
	equal(t, "its title", s.do(fork.get("/overview"), "").field("title"), "Other")
	s.do(of.post("/fork"), "").fails(404, "session_not_found")
	s.do(of.get("/messages"), "").fails(404, "session_not_found")
}

func TestMessagesSayHowEachTurnStands(t *testing.T) {
	s := start(t, setup{})
	of, _ := s.talked("a")
	s.do(of.post("/input"), say("/fail")).is(200)
	s.await(of, reader.Failed)
	for range 2 {
		s.do(of.post("/interrupt"), "").is(200)
		s.do(of.post("/input"), say("/tool")).is(200)
		s.await(of, reader.WaitingOnGate)
	}
	var states []view.TurnState
	for _, turn := range s.turns(of, "").Turns {
		states = append(states, turn.State)
		equal(t, "has an error", turn.Error != "", turn.State == view.TurnFailed)
	}
	equal(t, "states", fmt.Sprint(states), "[done failed interrupted waiting_on_gate]")
	equal(t, "a busy session's", s.turns(s.busy(), "").Turns[0].State, view.TurnRunning)
}

func TestMessagesPageBackwardsByCountAndBySize(t *testing.T) {
	s := start(t, setup{Options: Options{MaxBodyBytes: largestBodyBytes}})
	of, _ := s.talked("a", "b", "c")
	last := s.turns(of, "?limit=2")
	first := s.turns(of, "?limit=1&before="+last.Next.String())
	equal(t, "pages", fmt.Sprintln(gist(first), first.Done, gist(last), last.Done), "a a true b b c c false\n")

	for _, base64Bytes := range []int{9 << 20, 3 << 20, 3 << 20} {
		s.do(of.post("/input"), `{"blocks":[{"type":"image","media_type":"image/png","source":{"data":"`+strings.Repeat("A", base64Bytes)+`"}}]}`).is(200)
		s.await(of, reader.Idle)
	}
	var sizes []int
	for query, done := "", false; !done; {
		page := s.turns(of, query)
		sizes, query, done = append(sizes, len(page.Turns)), "?before="+page.Next.String(), page.Done
	}
	equal(t, "turns in each page", fmt.Sprint(sizes), "[2 1 3]")
}
