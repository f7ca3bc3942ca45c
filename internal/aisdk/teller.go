package aisdk

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// turnEnded is the error of a call, or the reason for a refusal, that a turn's end has overtaken.
const turnEnded = "The turn ended before the tool call did."

// teller turns pieces into the chunks of one message, which it also assembles. It is the one
// translation behind a stream, a history and a request to a remote, so the three cannot differ.
//
// A turn that a remote wrote in this protocol has its own chunks as extras (see [Recorder]), and those are
// told as they came. For any other agent the teller makes them up.
type teller struct {
	Message
	told []Object // since the last take

	verbatim     bool              // the turn has its own chunks
	early        map[string]Object // responses to approvals whose own chunk is still to come, by id
	writing      [2]string         // the ids of the text and the reasoning that a delta goes to
	stepDone     bool              // what comes next begins a step
	finishReason string            // as the remote gave it
	cutOff       []*piece.Call     // whose results the turn's end gives; read back, those come before the calls' own chunks
	begun        []*piece.Call     // that have a place in the step, and no part yet
	aguiData     agui.Data
	forRemote    bool // no call is marked as run by the provider, which a model would refuse
}

var textKinds = [2]string{textKind, reasoningKind}

// lane is the place in teller.writing for a piece of text or of thinking.
func lane(kind piece.Kind) int { return int(kind - piece.Text) }

// tell drops a chunk that the client would fail on. Only an import can bring one.
func (t *teller) tell(chunks ...Object) {
	for _, chunk := range chunks {
		if t.Add(chunk) == nil {
			t.told = append(t.told, chunk)
		}
	}
}

// take returns the chunks that have been told, which are good until the next piece.
func (t *teller) take() []Object {
	told := t.told
	t.told = t.told[:0]
	return told
}

// read assembles whole turns.
func (t *teller) read(turns ...*piece.Turn) {
	for _, turn := range turns {
		for i := range turn.Pieces {
			t.add(&turn.Pieces[i])
			t.take()
		}
	}
}

// add tells a piece. Its text goes into the message, but into no chunk.
func (t *teller) add(p *piece.Piece) {
	switch p.Kind {
	case piece.Start:
		t.ID = cmp.Or(t.ID, MessageID(p.Turn))
		t.verbatim, t.finishReason, t.stepDone = false, "", true
	case piece.Text, piece.Thinking:
		into := t.textPart(lane(p.Kind))
		into.text, t.unseen = append(into.text, p.Text...), 0
	case piece.Extra:
		switch p.Extra.Protocol {
		case Protocol:
			t.verbatim = true
			t.addChunk(objectOf(p.Extra.Data))
		case agui.Protocol:
			t.addAGUI(p.Extra, p.Transient)
		}
	case piece.Begun:
		t.endTexts()
		t.begun = append(t.begun, p.Call)
	case piece.Called:
		if !t.verbatim {
			t.addCall(p.Call)
		}
	case piece.Asked:
		t.ask(p.Gate)
	case piece.Answered:
		t.answer(p.Gate)
	case piece.Finished:
		t.finish(p.Call, p.Extra)
	case piece.StepDone:
		if !t.verbatim {
			t.endTexts()
			t.begun, t.stepDone = nil, !slices.ContainsFunc(t.parts[t.step:], func(p *part) bool { return p.kind == toolKind && !p.settled() })
		}
	case piece.Paused:
		t.pause()
	case piece.End:
		for _, call := range t.cutOff {
			t.tellResult(call)
		}
		t.cutOff = nil
		t.tell(t.Closing(turnEnded)...)
	}
}

// textPart returns the open part that a lane's deltas go to, and starts one if there is none.
func (t *teller) textPart(lane int) *part {
	if p := t.open[partKey{textKinds[lane], t.writing[lane]}]; p != nil {
		return p
	}
	t.keepPlaces(len(t.begun))
	t.beginPart()
	t.writing[lane] = strconv.Itoa(len(t.parts))
	t.tell(New(textKinds[lane]+"-start").WithText("id", t.writing[lane]))
	return t.parts[len(t.parts)-1]
}

// beginPart ends the text before a part that the teller makes up, and begins a step if that is due.
func (t *teller) beginPart() {
	if t.verbatim {
		return
	}
	if t.endTexts(); t.stepDone {
		t.startStep()
	}
}

func (t *teller) startStep() {
	if t.step > 0 {
		t.tell(New("finish-step"))
	}
	t.tell(New("start-step"))
	t.stepDone = false
}

func (t *teller) endTexts() {
	for lane, kind := range textKinds {
		if id := t.writing[lane]; t.open[partKey{kind, id}] != nil {
			t.tell(New(kind+"-end").WithText("id", id))
		}
	}
}

// addAGUI tells state, activities and custom events as data parts, and each message as a part of its own.
func (t *teller) addAGUI(extra *event.Extra, transient bool) {
	if name, id, value, ok := t.aguiData.Of(extra.Data); ok {
		chunk := New(dataPrefix+name).With("data", harmless(value))
		if id != "" {
			chunk = chunk.WithText("id", id)
		}
		if transient {
			chunk = chunk.With("transient", jsonTrue)
		}
		t.tell(chunk)
	} else if kind := objectOf(extra.Data).Type(); kind == string(agui.TextStart) || kind == string(agui.ReasoningStart) {
		t.endTexts()
	}
}

func (t *teller) addChunk(stored Object) {
	chunk, err := checked(stored)
	if err != nil {
		return
	}
	switch kind := chunk.Type(); kind {
	case "start", "finish":
		t.finishReason = chunk.Text("finishReason")
		if metadata := chunk.Get("messageMetadata"); !isNull(metadata) {
			t.tell(New("message-metadata").With("messageMetadata", metadata))
		}
		return
	case "start-step":
		t.startStep()
		return
	case "tool-approval-request":
		id := chunk.Text("approvalId")
		if t.tell(chunk); t.early[id] != nil {
			t.tell(t.early[id])
			delete(t.early, id)
		}
		return
	case "text-start", "text-delta":
		t.writing[lane(piece.Text)] = chunk.Text("id")
	case "reasoning-start", "reasoning-delta":
		t.writing[lane(piece.Thinking)] = chunk.Text("id")
	}
	t.tell(chunk)
}
