package piece

import (
	"cmp"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal/event"
)

// Join says where a follower's [Joined] goes.
type Join uint8

// The places of Joined.
const (
	AtStart  Join = iota // before the turn's Start
	AtAnswer             // before the first answer to a gate that is stored after the replay
	AtRest               // after all that there is when the follower comes
)

// Follower makes pieces of a feed that replays from a turn's input or from before it.
type Follower struct {
	teller
	command uuid.UUID
	join    Join

	started, caughtUp, joined bool
}

// Follow returns a follower of the turn that answers a command, which may still be waiting. take must not keep its piece.
func Follow(command uuid.UUID, join Join, take func(*Piece)) *Follower {
	return &Follower{teller: teller{take: take}, command: command, join: join}
}

// Add takes the feed's next value, and reports whether it has told an End or a Paused.
func (f *Follower) Add(v *feed.Value) (done bool) {
	switch {
	case v.Kind == feed.CaughtUp:
		f.caughtUp = true
	case v.Kind == feed.Stored:
		return f.stored(v.Seq, v.Event)
	case !f.started:
	case v.Kind == feed.Live:
		f.frame(v)
	case v.Kind == feed.Extra && (f.joined || !v.Transient):
		f.extra(v.Extra, v.Transient)
	case v.Kind == feed.Begun:
		f.begin(v.Execution, v.Frame.Delta.ID, v.Frame.Delta.Name)
	case v.Kind == feed.Rest:
		f.markJoined()
		if open := f.openGates(); open != nil {
			f.tell(Piece{Kind: Paused, Gates: open})
			return true
		}
	}
	return false
}

func (f *Follower) markJoined() {
	if !f.joined {
		f.joined = true
		f.tell(Piece{Kind: Joined})
	}
}

func (f *Follower) stored(seq uint64, e *event.Event) (done bool) {
	var end *Ending
	switch isOurs := e.Cause.CommandID == f.command; {
	case f.started:
		if e.Type == event.StepDone && !f.caughtUp { // Later steps are told by their frames.
			f.step(e.Messages)
		} else if e.Type == event.GateResolved && f.caughtUp && f.join == AtAnswer {
			f.markJoined()
		}
		end = f.event(e)
	case e.Type == event.TurnStarted && isOurs:
		if f.started = true; f.join == AtStart {
			f.markJoined()
		}
		turn := turnOf(e)
		turn.Seq = seq
		f.tell(Piece{Kind: Start, Turn: turn})
	case e.Type == event.InputCancelled && isOurs:
		end = &Ending{Stopped: true}
	}
	if end != nil {
		f.markJoined()
		f.tell(Piece{Kind: End, End: end})
	}
	return end != nil
}

func (f *Follower) frame(v *feed.Value) {
	switch d := &v.Frame.Delta; {
	case v.Frame.Kind == event.ToolCallCompleted:
		f.finish(v.Result)
	case d.ChunkType == event.ToolUseBlock:
		f.call(v.Execution, event.Block{ID: d.ID, Name: d.Name, Input: json.RawMessage(d.InputJSON)})
	default:
		f.text(d.ChunkType, cmp.Or(d.Text, d.Thinking))
	}
}
