package agui

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// maxOpenSteps bounds the named steps that are told as open at once.
const maxOpenSteps = 256

// Teller makes the events of one turn's answer, between those that start and end a run.
//
// An AG-UI agent's messages keep their ids. Any other agent gets one assistant message for each step
// and one for each run of reasoning, whose ids follow from the turn's and so are the same in every telling.
type Teller struct {
	// Emit takes each event, which is good only until it returns.
	Emit func(*Event)

	turn            string
	named           bool // the agent names its messages
	made            int  // how many ids have been made up
	text, reasoning writing
	steps           []string // the named steps that are open
	calls           calls
	result          json.RawMessage // of the run
	forRemote       *Thread         // set when the events are for the agent's own history
	event           Event           // is reused, so that a delta allocates nothing
}

// writing is the message that text, or reasoning, goes to.
type writing struct {
	start Event // its MessageID is empty if there is none
	open  bool
}

// Tell takes the turn's next piece.
func (t *Teller) Tell(p *piece.Piece) {
	switch p.Kind {
	case piece.Start:
		t.turn = p.Turn.ID.String()
	case piece.Text:
		t.write(&t.text, TextContent, p.Text)
	case piece.Thinking:
		t.write(&t.reasoning, ReasoningContent, p.Text)
	case piece.Extra:
		if n := NoteOf(p.Extra); n != nil {
			t.tellNote(n)
		} else if p.Extra.Protocol != Protocol {
			t.tellForeign(p.Extra.Data, p.Transient)
		}
	case piece.Called:
		t.tellCall(p.Call)
	case piece.Finished:
		t.finishCall(p.Call, NoteOf(p.Extra))
	case piece.StepDone:
		if !t.named {
			t.closeMessages()
			t.text, t.reasoning = writing{}, writing{}
		}
	}
}

func (t *Teller) emit(e Event) {
	if t.event = e; t.forRemote == nil { // A client would want the subagents' own events too.
		t.event.Subagent = ""
	}
	t.Emit(&t.event)
}

func (t *Teller) newID() string {
	t.made++
	return t.turn + "-" + strconv.Itoa(t.made)
}

func (t *Teller) write(w *writing, delta Type, text string) {
	if text == "" {
		return
	}
	if !w.open {
		if !t.named {
			t.leaveFor(w)
		}
		t.open(w)
	}
	t.emit(Event{Type: delta, MessageID: w.start.MessageID, Text: text})
}

// leaveFor ends what an agent that names no messages was writing, before it writes w.
func (t *Teller) leaveFor(w *writing) {
	t.closeMessages()
	if w != &t.reasoning {
		t.reasoning = writing{}
	}
}

// open starts a message, or starts it again, which a client takes as going on with it.
func (t *Teller) open(w *writing) {
	if w.start.MessageID == "" {
		w.start.MessageID = t.newID()
	}
	start := w.start
	if w.open = true; w == &t.text {
		start.Type, start.Role = TextStart, cmp.Or(start.Role, RoleAssistant)
	} else {
		t.emit(Event{Type: ReasoningSpanStart, MessageID: start.MessageID})
		start.Type, start.Role, start.Name = ReasoningStart, RoleReasoning, ""
	}
	t.emit(start)
}

func (t *Teller) close(w *writing, metadata Object) {
	if !w.open {
		return
	}
	if w.open = false; w == &t.text {
		t.emit(Event{Type: TextEnd, MessageID: w.start.MessageID, Metadata: metadata})
		return
	}
	t.emit(Event{Type: ReasoningEnd, MessageID: w.start.MessageID, Metadata: metadata})
	t.emit(Event{Type: ReasoningSpanEnd, MessageID: w.start.MessageID})
}

func (t *Teller) closeMessages() {
	t.close(&t.reasoning, nil)
	t.close(&t.text, nil)
}

func (t *Teller) tellNote(n *Note) {
	w := &t.text
	if n.Type == ReasoningStart || n.Type == ReasoningEnd {
		w = &t.reasoning
	}
	switch n.Type {
	case TextStart, ReasoningStart:
		t.close(w, nil)
		t.named, w.start = true, Event{MessageID: n.MessageID, Role: n.Role, Name: n.Name, Subagent: n.Subagent, Metadata: n.Metadata}
		t.open(w)
		w.start.Metadata = nil
	case TextEnd, ReasoningEnd:
		if w.start.MessageID == n.MessageID {
			if !w.open && n.Metadata != nil {
				t.open(w)
			}
			t.close(w, n.Metadata)
		}
	case CallStart:
		t.named, t.calls.next = true, n
	case StepStarted:
		if !slices.Contains(t.steps, n.StepName) && len(t.steps) < maxOpenSteps {
			t.steps = append(t.steps, n.StepName)
			t.emit(n.Event)
		}
	case StepFinished:
		if i := slices.Index(t.steps, n.StepName); i >= 0 {
			t.steps = slices.Delete(t.steps, i, i+1)
			t.emit(n.Event)
		}
	case Custom:
		n.Value = orNull(n.Value)
		t.emit(n.Event)
	case CallResult: // Its call is not of this turn.
		if n.Content != nil {
			t.emit(n.Event)
		}
	case EncryptedValue, StateSnapshot, StateDelta, ActivitySnapshot, ActivityDelta:
		t.emit(n.Event)
	case MessagesSnapshot:
		if t.forRemote != nil {
			t.forRemote.revise(n)
		}
	case RunFinished:
		t.result = n.Result
	}
}

// tellForeign tells the chunks of the AI SDK that hold content. Those that are stored become activities, which a history keeps.
func (t *Teller) tellForeign(chunk json.RawMessage, transient bool) {
	kind := jsonscan.Unquote(jsonscan.Get(chunk, "type"))
	name, isData := strings.CutPrefix(kind, "data-")
	switch {
	case isData && transient && name != "":
		t.emit(Event{Type: Custom, Name: name, Value: orNull(jsonscan.Get(chunk, "data"))})
	case !transient && (isData || kind == "file" || strings.HasPrefix(kind, "source-")):
		id := jsonscan.Unquote(jsonscan.Get(chunk, "id"))
		if id == "" || !isData {
			id = t.newID()
		} else {
			id = t.turn + "-" + kind + "-" + id
		}
		t.emit(Event{Type: ActivitySnapshot, MessageID: id, ActivityType: kind, Content: jsonscan.Without(chunk, "type")})
	}
}

// Rejoin is for a client that has had a snapshot in the place of the events so far. It starts again what is open.
func (t *Teller) Rejoin() {
	for _, name := range t.steps {
		t.emit(Event{Type: StepStarted, StepName: name})
	}
	t.text.open, t.reasoning.open = false, false // They start again when they get more.
}

// Close ends all that is open, as a client demands before a run finishes. It returns the run's result, if the agent gave one.
func (t *Teller) Close() json.RawMessage {
	t.closeMessages()
	t.releaseResults(true)
	for _, name := range slices.Backward(t.steps) {
		t.emit(Event{Type: StepFinished, StepName: name})
	}
	t.steps = nil
	return t.result
}

// AddAnswer adds a turn's answer, as far as it has come, as a client sees it.
func (t *Thread) AddAnswer(turn *piece.Turn) { (&Teller{Emit: t.Apply}).tellAll(turn) }

// AddInput adds a user's message, unless the turn is a follow-up, which has none.
func (t *Thread) AddInput(input *event.Message, files Files) {
	if len(input.Blocks) > 0 {
		t.Add(userMessage(input, files))
	}
}

// AnswerOf returns the messages and the state of a turn's answer, as its remote agent wants them back.
func AnswerOf(turn *piece.Turn) *Thread {
	thread := new(Thread)
	(&Teller{Emit: thread.Apply, forRemote: thread}).tellAll(turn)
	return thread
}

func (t *Teller) tellAll(turn *piece.Turn) {
	t.turn = turn.ID.String()
	for i := range turn.Pieces {
		t.Tell(&turn.Pieces[i])
	}
	t.Close()
}

// revise applies the note of a snapshot. A result that Turnlog gave stays while its call has no other:
// one that a turn's end gave is read back right after its call, and so before a snapshot that could not know it.
func (t *Thread) revise(n *Note) {
	var changed Thread
	changed.Reset(n.Messages)
	var messages []*Message
	for _, id := range n.IDs {
		if m := cmp.Or(changed.Find(id), t.Find(id)); m != nil {
			messages = append(messages, m)
		}
	}
	before := t.Messages
	t.Reset(messages)
	for _, m := range before {
		answers := func(kept *Message) bool { return kept.Role == RoleTool && kept.CallID == m.CallID }
		if m.Role == RoleTool && IsResultID(m.ID) && t.calls[m.CallID] != nil && !slices.ContainsFunc(messages, answers) {
			t.addResult(m)
		}
	}
}
