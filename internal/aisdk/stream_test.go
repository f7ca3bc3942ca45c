package aisdk

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// pieceTurn makes pieces of what is written, without a store, so that a fuzzer gets far. Package aichat tests with the real one.
type pieceTurn struct {
	turns.RemoteTurn
	pieces []piece.Piece
	open   map[string]*piece.Call
}

func newPieceTurn() *pieceTurn {
	return &pieceTurn{pieces: []piece.Piece{{Kind: piece.Start, Turn: &piece.Turn{}}}, open: map[string]*piece.Call{}}
}

func (t *pieceTurn) add(p piece.Piece) error { t.pieces = append(t.pieces, p); return nil }
func (t *pieceTurn) Text(text string)        { _ = t.add(piece.Piece{Kind: piece.Text, Text: text}) }
func (t *pieceTurn) Thinking(text string)    { _ = t.add(piece.Piece{Kind: piece.Thinking, Text: text}) }
func (t *pieceTurn) EndStep() error          { return t.add(piece.Piece{Kind: piece.StepDone}) }

func (t *pieceTurn) Extra(e turns.Extra) error {
	return t.add(piece.Piece{Kind: piece.Extra, Extra: &event.Extra{Protocol: e.Protocol, Data: e.Data}, Transient: e.Transient})
}

func (t *pieceTurn) Show(call agent.ToolCall) error {
	t.open[call.ID] = &piece.Call{ID: call.ID, Name: call.Name, Input: call.Input}
	return t.add(piece.Piece{Kind: piece.Called, Call: t.open[call.ID]})
}

func (t *pieceTurn) Calls() (calls []agent.CallState) {
	for id := range t.open {
		calls = append(calls, agent.CallState{ToolCall: agent.ToolCall{ID: id}})
	}
	return calls
}

func (t *pieceTurn) FinishWith(id string, result agent.Result, e turns.Extra) error {
	call := t.open[id]
	delete(t.open, id)
	call.Result = new(piece.Result(result))
	return t.add(piece.Piece{Kind: piece.Finished, Call: call, Extra: &event.Extra{Protocol: e.Protocol, Data: e.Data}})
}

// follow returns the message of a client that joins before the piece at an index.
func follow(t *testing.T, pieces []piece.Piece, joinAt int) any {
	t.Helper()
	var stream Stream
	var frames []byte
	for i := range pieces {
		if i == joinAt {
			frames, _ = stream.Append(frames, &piece.Piece{Kind: piece.Joined})
		}
		if i >= joinAt || !pieces[i].Transient {
			frames, _ = stream.Append(frames, &pieces[i])
		}
	}
	chunks := strings.NewReplacer("\n\ndata: ", "\n").Replace("\n\n" + strings.TrimSuffix(string(frames), "data: "+Done+"\n\n"))
	m, refused := assemble(chunks)
	if refused > 0 {
		t.Fatalf("a client that joins at %d refuses some of\n%s", joinAt, chunks)
	}
	return decoded(t, m.Object().without("id").AppendJSON(nil))
}

func history(t *testing.T, pieces []piece.Piece) any {
	stored := &piece.Turn{}
	for _, p := range pieces {
		if !p.Transient {
			stored.Pieces = append(stored.Pieces, p)
		}
	}
	var conversation Conversation
	conversation.Add(stored)
	return decoded(t, conversation.Messages()[0].without("id").AppendJSON(nil))
}

// checkRecorded has it that whatever a remote sends, every client can read the turn, and ends with the history's message.
func checkRecorded(t *testing.T, chunks string, joinAt uint8) {
	turn := newPieceTurn()
	recorder := NewRecorder(turn, &piece.Turn{})
	for line := range strings.SplitSeq(strings.ToValidUTF8(chunks, "?"), "\n") {
		if line != Done && !json.Valid([]byte(line)) {
			continue
		}
		if ended, err := recorder.Add([]byte(line)); ended || err != nil {
			break
		}
	}
	questions, _ := recorder.Close()
	for _, q := range questions {
		if turn.open[q.CallID] == nil {
			t.Fatalf("%+v asks about no unfinished call of\n%s", q, chunks)
		}
	}
	pieces := append(turn.pieces, piece.Piece{Kind: piece.End, End: &piece.Ending{}})
	want := history(t, pieces)
	for _, at := range []int{0, int(joinAt) % len(pieces), len(pieces) - 1} {
		if got := follow(t, pieces, at); !reflect.DeepEqual(got, want) {
			t.Fatalf("a client that joins at %d has\n%v, and the history\n%v, after\n%s", at, got, want, chunks)
		}
	}
}

func FuzzRecorder(f *testing.F) {
	for _, tc := range assembled {
		f.Add(tc.chunks+"\n"+Done, uint8(3))
	}
	f.Fuzz(checkRecorded)
}

// shuffled draws chunks in any order that the client would take, however odd.
func shuffled(random *rand.Rand) (chunks string) {
	pool := []string{
		`{"type":"tool-output-denied","toolCallId":"c"}`, `{"type":"tool-output-error","toolCallId":"c","errorText":"e"}`,
		`{"type":"tool-approval-response","approvalId":"A","approved":false}`, `{"type":"tool-input-available","toolCallId":"c","toolName":"b","input":1}`,
	}
	for _, name := range slices.Sorted(maps.Keys(assembled)) {
		pool = append(pool, strings.Split(strings.TrimSpace(assembled[name].chunks), "\n")...)
	}
	var client Message
	for range 30 {
		line := pool[random.IntN(len(pool))]
		if chunk, _ := ReadChunk([]byte(line)); client.Add(chunk) == nil {
			chunks += line + "\n"
		}
	}
	return chunks
}

func TestChunksInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 250 {
		checkRecorded(t, shuffled(random)+Done, uint8(random.UintN(256)))
	}
}

func TestAnAGUIRemotesStateIsADataPart(t *testing.T) {
	turn := newPieceTurn()
	note := func(data string) { _ = turn.Extra(turns.Extra{Protocol: agui.Protocol, Data: []byte(data)}) }
	note(`{"type":"STATE_SNAPSHOT","snapshot":{"n":1}}`)
	note(`{"type":"TEXT_MESSAGE_START","messageId":"1"}`)
	turn.Text("one")
	note(`{"type":"STATE_DELTA","delta":[{"op":"replace","path":"/n","value":2}]}`)
	note(`{"type":"TEXT_MESSAGE_START","messageId":"2"}`)
	turn.Text("two")
	note(`{"type":"CUSTOM","name":"trap","value":{"__proto__":1}}`)
	pieces := append(turn.pieces, piece.Piece{Kind: piece.End, End: &piece.Ending{}})

	want := decoded(t, []byte(`{"role":"assistant","parts":[{"type":"data-state","id":"state","data":{"n":2}},{"type":"step-start"},
		{"type":"text","text":"one","state":"done"},{"type":"text","text":"two","state":"done"},{"type":"data-trap","data":"{\"__proto__\":1}"}]}`))
	for at := range pieces {
		if got := follow(t, pieces, at); !reflect.DeepEqual(got, want) {
			t.Errorf("a client that joins at %d has %v", at, got)
		}
	}
}

// quietTurn drops its text.
type quietTurn struct{ *pieceTurn }

func (quietTurn) Text(string) {}

func TestATokenCostsOnlyItsText(t *testing.T) {
	recorder := NewRecorder(quietTurn{newPieceTurn()}, &piece.Turn{})
	_, _ = recorder.Add([]byte(`{"type":"text-start","id":"0"}`))
	for _, more := range []string{"", `,"providerMetadata":null`, `,"providerMetadata":{"openai":{"itemId":"1"}}`} {
		delta := []byte(`{"type":"text-delta","id":"0","delta":"a word\n"` + more + `}`)
		if n := testing.AllocsPerRun(100, func() { _, _ = recorder.Add(delta) }); n != 1 {
			t.Errorf("reading %s allocates %v times", delta, n)
		}
	}

	var stream Stream
	buf, token := make([]byte, 0, 1024), &piece.Piece{Kind: piece.Text, Text: "a word\n"}
	for _, p := range []*piece.Piece{{Kind: piece.Joined}, {Kind: piece.Start, Turn: &piece.Turn{}}, token} {
		_, _ = stream.Append(buf, p)
	}
	if n := testing.AllocsPerRun(100, func() { _, _ = stream.Append(buf, token) }); n != 0 {
		t.Errorf("sending a delta allocates %v times", n)
	}
}
