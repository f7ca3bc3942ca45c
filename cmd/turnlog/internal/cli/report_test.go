package cli

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

func TestAReportIsOneSafeLine(t *testing.T) {
	var out strings.Builder
	p := printerTo(&out)
	for _, e := range []event.Event{
		{Type: event.AgentChanged, Mode: "plan", Model: "large\x1b[2J"},
		{Type: event.PlanUpdated, Entries: []event.PlanEntry{
			{Content: "Read", Status: "completed"}, {Content: "Test", Status: "pending"}, {Content: "修正\nする", Status: "in_progress"},
		}},
		{Type: event.FilesChanged, Diffs: []event.Diff{{Path: "a.go"}, {Path: "a.go"}, {Path: "b\n.go"}}},
	} {
		for _, change := range p.changes(client.Update{Event: &e}) {
			p.show(change)
		}
	}
	if want := "[model: large␛[2J, mode: plan]\n[plan: 1 of 3 done; now: 修正 する]\n[changed: a.go, b .go]\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
