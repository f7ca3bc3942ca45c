package acp_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func planLine(entries ...event.PlanEntry) string {
	return "plan " + encode(append([]event.PlanEntry{}, entries...))
}

func (e ended) only(kind event.Type) []event.Event {
	return slices.DeleteFunc(slices.Clone(e), func(each event.Event) bool { return each.Type != kind })
}

func (s *session) wantReport(mode string, plan ...event.PlanEntry) {
	s.t.Helper()
	report, err := s.reader.AgentReport(s.id)
	must(s.t, err)
	equal(s.t, []any{report.Mode, report.Model, report.Plan}, []any{mode, "small", append([]event.PlanEntry{}, plan...)})
}

func editLine(diffs ...object) string {
	for _, d := range diffs {
		d["type"] = "diff"
	}
	return encode(object{"toolCallId": "a", "kind": "edit", "rawInput": object{"n": 1}, "content": diffs})
}

func TestReportsLastThroughRestartForkImportAndRewind(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.behave(behaviour{Mode: "default", Models: "option"})
	todo, done := event.PlanEntry{Content: "修正", Status: "pending", Priority: "high"}, event.PlanEntry{Content: "修正", Status: "completed"}
	first := s.run(planLine(todo), planLine(todo), "call "+editLine(object{"path": "/f", "newText": "x"}), endMake)
	equal(t, []int{first.count(event.PlanUpdated), first.count(event.AgentChanged), first.count(event.FilesChanged)}, []int{1, 1, 1})
	s.restart()
	s.wantReport("default", todo)
	second := s.run(planLine(done), "switch plan")
	equal(t, second.count(event.AgentChanged), 1)
	s.wantReport("plan", done)

	receipt, err := s.registry.Fork(t.Context(), s.id, registry.Fork{TurnID: first.last().TurnID}, registry.Origin{})
	must(t, err)
	fork := &session{rig: s.rig, id: receipt.SessionID, next: 1}
	fork.wantReport("default", todo)
	equal(t, fork.end(event.TurnDone).only(event.FilesChanged)[0].Diffs, []event.Diff{{Path: "/f", NewText: "x"}})

	var export bytes.Buffer
	must(t, s.reader.Export(s.id, &export))
	must(t, s.registry.Delete(t.Context(), s.id))
	_, err = s.registry.Import(t.Context(), &export)
	must(t, err)
	s.wantReport("plan", done)

	_, err = s.registry.Rewind(t.Context(), s.id, registry.Rewind{TurnID: second.last().TurnID, Blocks: []event.Block{event.Text("say hi")}}, registry.Origin{})
	must(t, err)
	s.end(event.TurnDone)
	s.wantReport("default")
}

func TestAGateShowsTheDiffsAndOnlyAnEditThatRanIsKept(t *testing.T) {
	s := newSession(t, acp.Options{})
	want := []event.Diff{{Path: "/f", OldText: "a\n", NewText: "b\n"}}
	for action, kept := range map[string]int{event.ActionApprove: 1, event.ActionDeny: 0} {
		s.send("ask "+editLine(object{"path": "/f", "oldText": "a\n", "newText": "b\n"}), "say-answers",
			`update {"toolCallId":"a","status":"completed","content":[{"type":"content","content":{"type":"text","text":"done"}}]}`)
		gate := s.await(event.GateOpened).Gate
		equal(t, gate.Diffs, want)
		s.answer(gate.ID, action)
		changes := s.end(event.TurnDone).only(event.FilesChanged)
		equal(t, len(changes), kept)
		for _, changed := range changes {
			equal(t, []any{changed.CallID, changed.ToolExecutionID, changed.Diffs}, []any{"a", gate.Subject.ToolExecutionID, want})
		}
	}
}

func TestReportsAreBounded(t *testing.T) {
	var long strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&long, "line %d\n", i)
	}
	diffs := []object{
		{"path": "/huge", "newText": strings.Repeat("語", 200_000)},
		{"path": "/long", "oldText": long.String(), "newText": strings.Replace(long.String(), "line 1000\n", "changed\n", 1)},
	}
	for i := range 150 {
		diffs = append(diffs, object{"path": fmt.Sprint("/", i), "newText": "x"})
	}
	plan := slices.Repeat([]event.PlanEntry{{Content: strings.Repeat("p", 2000), Status: "pending"}}, 300)
	turn := newSession(t, acp.Options{}).run(planLine(plan...), "call "+editLine(diffs...), endMake)

	kept := turn.only(event.FilesChanged)[0].Diffs
	equal(t, len(kept), 100)
	equal(t, kept[0].Truncated && len(kept[0].NewText) > 120<<10 && len(kept[0].NewText) <= 128<<10 && strings.HasSuffix(kept[0].NewText, "語"), true)
	const around = "line 997\nline 998\nline 999\n%s\nline 1001\nline 1002\nline 1003\n"
	equal(t, kept[1], event.Diff{Path: "/long", OldText: fmt.Sprintf(around, "line 1000"), NewText: fmt.Sprintf(around, "changed"), SkippedLines: 997})
	equal(t, kept[99], event.Diff{Path: "/97", NewText: "x", Truncated: true})
	entries := turn.only(event.PlanUpdated)[0].Entries
	equal(t, len(entries) == 200 && len(entries[0].Content) <= 1<<10, true)
}

func TestATurnSaysThatItWaitsForAProcess(t *testing.T) {
	busy := newSession(t, acp.Options{Pool: acp.NewPool(1), IdleTimeout: patience})
	busy.send("mark busy", "await go")
	busy.marked("busy")
	equal(t, busy.row().WaitingForProcess, false)
	s := busy.newSession()
	s.send("mark started", "await end")
	eventually(t, "the row to say so", func() bool { return s.row().WaitingForProcess })
	s.write("go", "")
	s.marked("started")
	equal(t, s.row().WaitingForProcess, false)
	s.write("end", "")
	s.end(event.TurnDone)
}
