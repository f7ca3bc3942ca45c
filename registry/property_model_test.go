package registry_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"testing/iotest"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// model is what the registry has acknowledged of a session and its forks, beyond their input.
type model struct {
	*rig
	acknowledged
	accepted []uuid.UUID          // commands
	setAside []uuid.UUID          // turns
	outputs  map[uuid.UUID]string // of client tools, by execution
	forks    []fork
}

// acknowledged is what a fork takes over from its source.
type acknowledged struct {
	id       uuid.UUID
	settings event.Settings
	files    map[uuid.UUID][]byte
}

type fork struct {
	acknowledged
	turns [][]event.Message
}

func newModel(r *rig) *model {
	m := &model{rig: r, acknowledged: acknowledged{id: r.create(""), files: map[uuid.UUID][]byte{}}, outputs: map[uuid.UUID]string{}}
	m.settings.Tools = []event.ClientTool{{Name: "locate"}}
	r.must(r.Update(background, m.id, settingsOf(`{"tools":[{"name":"locate"}]}`), anyone))
	return m
}

// kept is the starts of the turns that are not set aside.
func (m *model) kept() []event.Event {
	return slices.DeleteFunc(m.events(m.id, event.TurnStarted), func(e event.Event) bool { return slices.Contains(m.setAside, e.TurnID) })
}

func (m *model) changeSettings(t *rapid.T) {
	name, field := "model", &m.settings.Model
	if rapid.Bool().Draw(t, "instructions") {
		name, field = "instructions", &m.settings.Instructions
	}
	value := "null"
	if *field = rapid.SampledFrom([]string{"", "a", "日本"}).Draw(t, "value"); *field != "" {
		value = `"` + *field + `"`
	}
	m.must(m.Update(background, m.id, registry.Changes{Settings: map[string]json.RawMessage{name: []byte(value)}}, anyone))
}

func (m *model) giveResult(*rapid.T) {
	for _, opened := range m.events(m.id, event.GateOpened) {
		output := fmt.Sprint("output of ", opened.Gate.ID)
		response := event.GateResponse{Action: event.ActionResult, Values: map[string]any{"output": output}}
		if m.Answer(background, m.id, opened.Gate.ID, response, anyone) == nil {
			m.outputs[opened.Gate.Subject.ToolExecutionID] = output
		}
	}
}

// upload stores a file and names it in an input, unless its sender breaks off.
func (m *model) upload(t *rapid.T) {
	content := bytes.Repeat([]byte(uuid.NewString()), rapid.IntRange(1, 2000).Draw(t, "size"))
	upload := registry.Upload{MediaType: "image/png", Content: bytes.NewReader(content)}
	breaksOff := rapid.IntRange(0, 3).Draw(t, "breaks off") == 0
	if breaksOff {
		upload.Content = io.MultiReader(upload.Content, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	file, _, err := m.AddFile(background, m.id, upload, anyone)
	if breaksOff && errors.Is(err, io.ErrUnexpectedEOF) {
		return
	}
	m.must(err)
	command, err := m.Submit(background, m.id, append(text("look"), event.Block{Type: event.ImageBlock, Source: event.ImageSource{FileID: file}}), anyone)
	m.must(err)
	m.files[file], m.accepted = content, append(m.accepted, command)
}

func (m *model) stopWork() {
	_, err := m.Interrupt(background, m.id, true)
	m.must(err)
	m.finished(m.id)
}

func (m *model) rewind(t *rapid.T) {
	back, isEdit := rapid.IntRange(1, 3).Draw(t, "back"), rapid.Bool().Draw(t, "edit")
	m.stopWork()
	kept := m.kept()
	if len(kept) == 0 {
		return
	}
	gone := kept[max(0, len(kept)-back):]
	to := registry.Rewind{TurnID: gone[0].TurnID}
	if isEdit {
		to.Blocks = text("edited")
	}
	command, err := m.Rewind(background, m.id, to, anyone)
	m.must(err)
	m.accepted = append(m.accepted, command)
	for _, e := range gone {
		m.setAside = append(m.setAside, e.TurnID)
	}
}

// fork copies the session up to a turn before its last, which may be running.
func (m *model) fork(t *rapid.T) {
	back, kept := rapid.IntRange(1, 3).Draw(t, "back"), m.kept()
	if len(kept) <= back {
		return
	}
	taken := len(kept) - back
	receipt, err := m.Fork(background, m.id, registry.Fork{TurnID: kept[taken-1].TurnID}, anyone)
	m.must(err)
	m.forks = append(m.forks, fork{acknowledged{receipt.SessionID, m.settings, maps.Clone(m.files)}, m.turns(m.id)[:taken]})
}

// turns is the conversation as an agent sees it, oldest first.
func (m *model) turns(id uuid.UUID) (turns [][]event.Message) {
	for messages, err := range m.reader.Turns(id) {
		m.must(err)
		turns = append(turns, messages)
	}
	slices.Reverse(turns)
	return turns
}

func (m *model) wantStored(want acknowledged) {
	settings, err := m.reader.Settings(want.id, m.state(want.id))
	if m.must(err); !reflect.DeepEqual(settings, want.settings) {
		m.t.Fatalf("the settings are %+v, want %+v", settings, want.settings)
	}
	for id, content := range want.files {
		_, stored, err := m.reader.Files().Open(want.id, id)
		m.must(err)
		if got, err := io.ReadAll(stored); err != nil || !bytes.Equal(got, content) {
			m.t.Fatalf("a file of %d bytes reads back as %d: %v", len(content), len(got), err)
		}
	}
}

// wantConversation checks a session that has no work left.
func (m *model) wantConversation() {
	var want []string
	for _, e := range m.kept() {
		want = append(want, event.TextOf(e.Blocks()))
	}
	if got := m.conversation(m.id); !slices.Equal(got, want) {
		m.t.Fatalf("the agent sees the turns %q, want %q", got, want)
	}
	results := map[uuid.UUID]string{}
	for _, step := range m.events(m.id, event.StepDone) {
		for _, message := range step.Messages {
			results[message.ToolExecutionID] = event.TextOf(message.Blocks)
		}
	}
	for execution, output := range m.outputs {
		if results[execution] != output {
			m.t.Fatalf("a client tool's result is %q, want %q, in: %s", results[execution], output, m.types(m.id))
		}
	}
}

// wantForksAlone deletes the source. Its forks must stay whole, and nothing else may.
func (m *model) wantForksAlone() {
	m.must(m.Delete(background, m.id))
	m.wantOnlyForks()
	m.crash()
	m.wantOnlyForks()
}

func (m *model) wantOnlyForks() {
	files := map[uuid.UUID][]byte{}
	for _, f := range m.forks {
		m.wantStored(f.acknowledged)
		if got := m.turns(f.id); !reflect.DeepEqual(got, f.turns) {
			m.t.Fatalf("a fork has the turns\n%+v, want\n%+v", got, f.turns)
		}
		maps.Copy(files, f.files)
	}
	for kind, want := range map[journal.Kind]int{event.SessionStream: len(m.forks), event.FileStream: len(files), event.FileNoteStream: 0} {
		heads, _, err := m.journal.Recent(kind, 0, want+1)
		if m.must(err); len(heads) != want {
			m.t.Fatalf("there are %d streams of the kind %d, want %d", len(heads), kind, want)
		}
	}
}
