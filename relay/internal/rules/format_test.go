package rules

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// testdata/format1.jsonl is a relay as the first release stored it, with every type of event. It must never be edited.
func storedEvents(t *testing.T) (events []Event) {
	t.Helper()
	file, err := os.ReadFile("testdata/format1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(file) {
		var e Event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		if again, _ := event.Marshal(e); !bytes.Equal(again, bytes.TrimSpace(line)) {
			t.Errorf("%s is written back as %s", line, again)
		}
		e.Seq = uint64(len(events) + 1)
		events = append(events, e)
	}
	return events
}

func TestTheFirstFormatStillReads(t *testing.T) {
	events := storedEvents(t)
	s := New(events[0].RelayID)
	for _, e := range events {
		s.Apply(e, 1)
	}
	session := uuid.MustParse("00000000-0000-4000-8000-000000000002")
	participants := []Participant{
		{Role: "a", Joined: true, Received: true, Ready: true},
		{Role: "b", Joined: true, Received: true, Ready: true, Agent: "coder", SessionID: session},
		{Role: Moderator, Joined: true},
	}
	if v := s.View(Owner); v.Status != Ready || v.Turns != 1 || v.Version != 2 || v.OpenBlockers != 0 || !reflect.DeepEqual(v.Participants, participants) {
		t.Errorf("the state is %+v", v)
	}
	if handoff, err := s.Artifact("handoff-b.md"); err != nil || Hash(handoff.Content) != handoff.SHA256 || !strings.Contains(handoff.Content, "> Use SQLite.") {
		t.Errorf("the handoff is %+v, %v", handoff, err)
	}
	if role, _, _ := s.RoleOfToken(Hash("token a"), s.CreatedAt.Add(time.Hour)); role != "a" {
		t.Errorf("the token is for %q", role)
	}
	if outcome, err := Decide(s, "a", s.UpdatedAt, Turn{"first", "Again"}); err != nil || events[outcome.Duplicate-1].Type != TurnTaken {
		t.Errorf("a repeated turn gives %+v, %v", outcome, err)
	}
}
