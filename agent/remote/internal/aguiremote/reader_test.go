package aguiremote

import (
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// memoryTurn keeps what is written as pieces, quickly enough for fuzzing. The tests of
// httpapi/internal/aguiapi run the dialect against a real session.
type memoryTurn struct {
	turns.RemoteTurn
	told piece.Turn
	open map[string]*piece.Call
}

func (m *memoryTurn) add(p piece.Piece) error {
	m.told.Pieces = append(m.told.Pieces, p)
	return nil
}

func (m *memoryTurn) Text(text string)     { _ = m.add(piece.Piece{Kind: piece.Text, Text: text}) }
func (m *memoryTurn) Thinking(text string) { _ = m.add(piece.Piece{Kind: piece.Thinking, Text: text}) }
func (m *memoryTurn) EndStep() error       { return m.add(piece.Piece{Kind: piece.StepDone}) }
func (m *memoryTurn) Usage(event.Usage)    {}

func (m *memoryTurn) Extra(x turns.Extra) error {
	return m.add(piece.Piece{Kind: piece.Extra, Extra: &event.Extra{Protocol: x.Protocol, Data: x.Data}})
}

func (m *memoryTurn) Show(call agent.ToolCall) error {
	m.open[call.ID] = &piece.Call{ID: call.ID, Name: call.Name, Input: call.Input}
	return m.add(piece.Piece{Kind: piece.Called, Call: m.open[call.ID]})
}

func (m *memoryTurn) FinishWith(id string, result agent.Result, x turns.Extra) error {
	call := m.open[id]
	delete(m.open, id)
	call.Result = &piece.Result{Text: result.Text}
	return m.add(piece.Piece{Kind: piece.Finished, Call: call, Extra: &event.Extra{Protocol: x.Protocol, Data: x.Data}})
}

func (m *memoryTurn) Replay() iter.Seq2[*piece.Turn, error] {
	return func(yield func(*piece.Turn, error) bool) { yield(&m.told, nil) }
}

func TestAStreamOfAnotherProtocolIsNotTakenForOneThatWasCut(t *testing.T) {
	for stream, want := range map[string]error{
		`{"type":"start"} {"type":"finish"} [DONE]`:              dialect.ErrUnreadable,
		`{"type":"ping"} {"type":"RUN_STARTED"} {"type":"ping"}`: dialect.ErrCut,
		``: dialect.ErrCut,
	} {
		turn := &memoryTurn{}
		r := newReader(turn, &turn.told, nil)
		for data := range strings.FieldsSeq(stream) {
			if _, err := r.Add([]byte(data)); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := r.Close(); !errors.Is(err, want) {
			t.Errorf("%s gave %q, want %q", stream, err, want)
		}
	}
}

// FuzzReader takes events, one to a line. Whatever they are, each gate must hold an open call, and clients must be told sound events.
func FuzzReader(f *testing.F) {
	f.Add(`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"a","metadata":{"a":1}}
{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","parentMessageId":"m","delta":"{}"}
{"type":"STATE_DELTA","delta":[{"op":"add","path":"/a","value":1}]}
{"type":"CUSTOM","name":"on_interrupt","value":"{\"action_requests\":[{\"name\":\"f\",\"args\":{}}]}"}
{"type":"RUN_FINISHED","outcome":{"type":"interrupt","interrupts":[{"id":"i","reason":"r","toolCallId":"c"}]}}`)
	f.Add(`{"type":"REASONING_MESSAGE_CHUNK","messageId":"w","delta":"a"}
{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"m","role":"assistant","content":"b","toolCalls":[{"id":"c","function":{"name":"f"}}]},{"id":"r","role":"tool","toolCallId":"c","content":"x"}]}
{"type":"ACTIVITY_SNAPSHOT","messageId":"a","activityType":"t","content":{}}
{"type":"CUSTOM","name":"on_interrupt","value":1}
{"type":"RUN_FINISHED"}`)
	f.Fuzz(func(t *testing.T, stream string) {
		turn := &memoryTurn{open: map[string]*piece.Call{}}
		r := newReader(turn, &turn.told, nil)
		r.state.begin(&turn.told, nil, nil)
		for line := range strings.Lines(stream) {
			if !json.Valid([]byte(line)) {
				continue
			}
			if ended, err := r.Add([]byte(line)); ended || err != nil {
				break
			}
		}
		questions, _ := r.Close()
		for _, q := range questions {
			if turn.open[q.CallID] == nil {
				t.Fatalf("a gate holds %q, which is no open call", q.CallID)
			}
			delete(turn.open, q.CallID)
		}
		teller := agui.Teller{Emit: func(e *agui.Event) {
			if frame, err := e.AppendFrame(nil); err != nil || e.Check() != nil {
				t.Fatalf("a client is told %s: %v, %v", frame, err, e.Check())
			}
		}}
		for _, p := range turn.told.Pieces {
			teller.Tell(&p)
		}
		if _, err := json.Marshal(agui.AnswerOf(&turn.told).Messages); err != nil {
			t.Fatal(err)
		}
	})
}
