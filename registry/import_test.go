package registry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func (r *rig) export(id uuid.UUID) string {
	r.t.Helper()
	var export strings.Builder
	r.must(r.reader.Export(id, &export))
	return export.String()
}

func (r *rig) load(export string) error {
	_, err := r.Import(background, strings.NewReader(export))
	return err
}

// eventful makes a session with most kinds of event, and private records between them.
func (r *rig) eventful() uuid.UUID {
	id := r.create("héllo <b> & \u2028 \x1b[2J 🙂")
	r.finished(id)
	_, err := r.Submit(background, id, text("/tool"), registry.Origin{Key: "a-secret-key"})
	r.must(err)
	gate := r.gate(id)
	r.must(r.Withdraw(background, id, r.submit(id, "withdrawn")))
	r.submit(id, "/fail")
	r.must(r.answer(id, gate, event.ActionApproveAlways))
	r.finished(id)
	r.restart()
	r.must(r.Restore(background, id))
	r.submit(id, "/tool")
	r.finished(id)
	return id
}

func TestImportKeepsIDNumbersAndBytes(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id := from.eventful()
	export := from.export(id)
	for _, private := range []string{"a-secret-key", "body_sha256", string(event.StepSaved)} {
		if strings.Contains(export, private) {
			t.Errorf("the export holds %q", private)
		}
	}

	got, err := to.Import(background, strings.NewReader(export))
	if err != nil || got != id || to.Live(id) {
		t.Fatalf("Import = %s, %v, live %t; want %s, stored", got, err, to.Live(id), id)
	}
	to.restart()
	if again := to.export(id); again != export {
		t.Errorf("exported again:\n%s\nwant:\n%s", again, export)
	}
	if got, want := to.state(id), from.state(id); !bytes.Equal(got.Snapshot(), want.Snapshot()) {
		t.Errorf("state = %+v, want %+v", got, want)
	}

	to.must(to.Restore(background, id))
	to.submit(id, "and on")
	to.finished(id)
	if turns := to.events(id, event.TurnDone); turns[len(turns)-1].TurnIndex != 5 {
		t.Errorf("the next turn has the index %d, want 5", turns[len(turns)-1].TurnIndex)
	}
}

func TestImportEndsAnOpenTurnAndKeepsWaitingInput(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id := from.create("/tool")
	gate := from.gate(id)
	from.submit(id, "next")
	to.must(to.load(from.export(id)))

	settled := []string{begin, permitted, "InputQueued GateResolved:restore_unavailable StepDone TurnInterrupted:shutdown", end}
	to.wantEvents(id, settled...)
	to.restart()
	to.must(to.Restore(background, id))
	to.finished(id)
	to.wantEvents(id, append(settled, restored, begin, "StepDone TurnDone", end)...)
	if err := to.answer(id, gate, event.ActionApprove); !errors.As(err, &registry.GateError{}) {
		t.Errorf("answering the exported gate: %v, want a GateError", err)
	}
	to.must(newRig(t, demo.Agent{}).load(to.export(id)))
}

func TestImportNeverOverwrites(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("one")
	r.finished(id)
	early := r.export(id)
	r.submit(id, "two")
	r.finished(id)
	if err := r.load(early); !errors.Is(err, journal.ErrExists) {
		t.Fatalf("Import = %v, want ErrExists", err)
	}
	r.wantSaid(id, event.RoleAssistant, "one|two")

	r.must(r.Delete(background, id))
	r.must(r.load(early))
	r.wantSaid(id, event.RoleAssistant, "one")
}

func TestImportIsAllOrNothing(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id := from.create(strings.Repeat("more than one transaction ", 8_000))
	from.finished(id)
	export := from.export(id)
	absent := func(when string) {
		t.Helper()
		if _, err := to.reader.Status(id); !errors.As(err, &reader.SessionNotFoundError{}) {
			t.Fatalf("status %s: %v, want not found", when, err)
		}
	}

	upload, uploader := io.Pipe()
	result := make(chan error)
	go func() { _, err := to.Import(background, upload); result <- err }()
	_, err := io.WriteString(uploader, export[:len(export)-20])
	to.must(err)
	absent("during an import")
	if err := to.Restore(background, id); !errors.As(err, &reader.SessionNotFoundError{}) {
		t.Errorf("restore during an import: %v, want not found", err)
	}
	if err := to.load(export); !errors.Is(err, journal.ErrExists) {
		t.Errorf("a rival import: %v, want ErrExists", err)
	}
	broken := errors.New("the connection broke")
	uploader.CloseWithError(broken)
	if err := <-result; !errors.Is(err, broken) {
		t.Fatalf("Import = %v, want the reader's error", err)
	}
	absent("after a broken upload")

	cancelled, cancel := context.WithCancel(background)
	cancel()
	if _, err := to.Import(cancelled, strings.NewReader(export)); !errors.Is(err, context.Canceled) {
		t.Fatalf("Import = %v, want Canceled", err)
	}
	absent("after a cancelled import")
	to.must(to.load(export))
}

// forge exports any events with valid checks, through a journal that has no rules for them.
func forge(t testing.TB, id uuid.UUID, events [][]byte) string {
	j, err := journal.Open(t.TempDir(), journal.Options{Folds: folds})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	records := make([]journal.Record, len(events))
	for i, data := range events {
		records[i].Data = data
	}
	var export strings.Builder
	if _, err = j.Append(background, reader.Stream(id), records...); err == nil {
		err = reader.New(j).Export(id, &export)
	}
	if err != nil {
		t.Fatal(err)
	}
	return export.String()
}

func encodeAll(events []event.Event) (encoded [][]byte) {
	for _, e := range events {
		data, _ := event.Marshal(e)
		encoded = append(encoded, data)
	}
	return encoded
}

func TestImportRefusesAnUnsoundSequence(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id := from.eventful()
	lastHour := time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*60*60))
	as := func(kind event.Type) func(*event.Event) { return func(e *event.Event) { e.Type = kind } }
	for name, tc := range map[string]struct {
		at     event.Type // the first event of this type is changed
		change func(*event.Event)
		want   string
	}{
		"private type":        {event.SessionActive, as(event.MemoSaved), "type or version"},
		"unknown type":        {event.SessionActive, as("Surprise"), "type or version"},
		"later version":       {event.SessionActive, func(e *event.Event) { e.V = 2 }, "type or version"},
		"other session":       {event.StepDone, func(e *event.Event) { e.SessionID = uuid.New() }, "another session"},
		"no event id":         {event.StepDone, func(e *event.Event) { e.EventID = uuid.Nil }, "event_id"},
		"year 10000 in UTC":   {event.SessionStarted, func(e *event.Event) { e.CreatedAt = lastHour }, "in UTC"},
		"no start":            {event.SessionStarted, as(event.SessionIdle), "starts, once"},
		"second start":        {event.SessionActive, as(event.LoopStarted), "starts, once"},
		"no agent":            {event.LoopStarted, func(e *event.Event) { e.AgentName = "" }, "agent_name"},
		"long name":           {event.LoopStarted, func(e *event.Event) { e.AgentName = strings.Repeat("a", 257) }, "256 bytes"},
		"turn without input":  {event.TurnStarted, func(e *event.Event) { e.Message = nil }, "user's message"},
		"turn out of order":   {event.TurnStarted, func(e *event.Event) { e.TurnIndex = 7 }, "next turn_index"},
		"turn within a turn":  {event.InputQueued, func(e *event.Event) { e.Type, e.TurnID, e.TurnIndex = event.TurnStarted, uuid.New(), 3 }, "last one's end"},
		"tool call as input":  {event.InputQueued, func(e *event.Event) { e.Message.Blocks[0].Type = event.ToolUseBlock }, "user's message"},
		"cancel of nothing":   {event.InputCancelled, func(e *event.Event) { e.Cause.CommandID = uuid.New() }, "not waiting"},
		"queued twice":        {event.InputCancelled, as(event.InputQueued), "waiting already"},
		"step of other turn":  {event.StepDone, func(e *event.Event) { e.TurnID = uuid.New() }, "outside its turn"},
		"end without a turn":  {event.SessionIdle, as(event.TurnInterrupted), "outside its turn"},
		"empty step":          {event.StepDone, func(e *event.Event) { e.Messages = nil }, "assistant message"},
		"call with no result": {event.StepDone, func(e *event.Event) { e.Messages[0].Blocks[0].Type = event.ToolUseBlock }, "one result"},
		"no gate":             {event.GateOpened, func(e *event.Event) { e.Gate = nil }, "needs a gate"},
		"unknown gate":        {event.GateResolved, func(e *event.Event) { e.GateID = uuid.New() }, "not open"},
		"end with open gate":  {event.GateResolved, as(event.TurnInterrupted), "resolved before"},
		"failure with no err": {event.TurnFailed, func(e *event.Event) { e.Err = nil }, "needs err"},
	} {
		t.Run(name, func(t *testing.T) {
			events := from.events(id, "")
			i := slices.IndexFunc(events, func(e event.Event) bool { return e.Type == tc.at })
			tc.change(&events[i])
			err := to.load(forge(t, id, encodeAll(events)))
			if refused, _ := errors.AsType[reader.ExportError](err); refused.Line != i+2 || !strings.Contains(refused.Reason, tc.want) {
				t.Errorf("Import = %v, want line %d and %q", err, i+2, tc.want)
			}
		})
	}
	if err := to.load(forge(t, id, encodeAll(from.events(id, "")[:1]))); !errors.As(err, &reader.ExportError{}) {
		t.Errorf("a session with no loop: %v, want an ExportError", err)
	}
	to.must(to.load(forge(t, id, encodeAll(from.events(id, "")))))
}

// FuzzImport changes events behind valid checks. Whatever is taken must be readable, restorable and exportable.
func FuzzImport(f *testing.F) {
	seed := newRigIn(f, f.TempDir(), demo.Agent{})
	id := seed.eventful()
	events := encodeAll(seed.events(id, ""))
	f.Add(bytes.Join(events, []byte("\n")))
	f.Add(bytes.Join(events[:15], []byte("\n")))
	f.Fuzz(func(t *testing.T, data []byte) {
		lines := slices.DeleteFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool { return !json.Valid(line) })
		var first event.Event
		if len(lines) == 0 || json.Unmarshal(lines[0], &first) != nil || first.SessionID == uuid.Nil {
			return
		}
		id, r := first.SessionID, newRig(t, demo.Agent{})
		if err := r.load(forge(t, id, lines)); errors.As(err, &reader.ExportError{}) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		_, err := r.reader.Status(id)
		r.must(errors.Join(err, r.reader.ExportMarkdown(id, io.Discard)))
		if err := r.Restore(background, id); !errors.Is(err, registry.ErrAgentGone) {
			r.must(err)
		}
		export := r.export(id)
		r.must(r.Delete(background, id))
		r.must(r.load(export))
	})
}

// The importer's rules must never refuse what a registry wrote, whenever it was exported.
func TestEveryExportImports(t *testing.T) {
	to := newRig(t, demo.Agent{})
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 1))
		from := newRig(t, demo.Agent{})
		id := from.create("")
		for range 25 {
			switch state := from.state(id); random.IntN(8) {
			case 0:
				_, err := from.Interrupt(background, id, random.IntN(2) == 0)
				from.must(err)
			case 1:
				[]func(){from.crash, from.restart}[random.IntN(2)]()
				from.must(from.Restore(background, id))
			case 2, 3:
				for _, gate := range state.Gates { // A question refuses these, and stays open.
					_ = from.answer(id, gate.ID, []string{event.ActionApprove, event.ActionDeny}[random.IntN(2)])
				}
			default:
				from.submit(id, []string{"hi", "/tool", "/ask", "/fail", "/slow 3", "/burst 0"}[random.IntN(6)])
			}
			if err := to.load(from.export(id)); err != nil {
				t.Fatalf("seed %d: %v, after: %s", seed, err, from.types(id))
			}
			to.must(to.Delete(background, id))
		}
	}
}
