package aisdk

import (
	"slices"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// A route without stopWhen ends its answer after one step, even if that called tools. Its client then posts
// the assistant's message again to have it go on. That is a turn of its own, whose input is only a mark,
// and its answer is told as more of the same message.

// mark is the extra of such an input: the id of the message, and how many steps that had.
func mark(turn *piece.Turn) (id string, steps int) {
	for _, extra := range turn.Input.Extras {
		if note := objectOf(extra.Data); extra.Protocol == Protocol && note.Type() == "" && note.Get("continues") != nil {
			steps, _ = strconv.Atoi(string(note.Get("steps")))
			return note.Text("continues"), steps
		}
	}
	return "", 0
}

// MessageID is the id of the assistant's message that has a turn's answer.
func MessageID(turn *piece.Turn) string {
	if id, _ := mark(turn); id != "" {
		return id
	}
	return turn.ID.String()
}

// GoOn returns the input that has a remote go on with the last turn's message, or nil.
// That needs a turn which ended well with the results of tools, and a client that has all of its steps.
func GoOn(last *piece.Turn, messageID string, parts []Object) *event.Message {
	var t teller
	t.read(last)
	_, steps := mark(last)
	for _, p := range t.parts {
		if p.kind == stepStart {
			steps++
		}
	}
	had := 0
	for _, p := range parts {
		if p.Type() == stepStart {
			had++
		}
	}
	end := last.Pieces[len(last.Pieces)-1].End
	ranTools := slices.ContainsFunc(t.parts[t.step:], func(p *part) bool {
		return p.kind == toolKind && !p.Is("providerExecuted") && strings.HasPrefix(p.state(), "output-")
	})
	if end == nil || *end != (piece.Ending{}) || !t.verbatim || !ranTools || t.ID != messageID || had != steps || answeredLastStep(last) {
		return nil
	}
	note := Object{{"continues", quote(t.ID)}, {"steps", strconv.AppendInt(nil, int64(steps), 10)}}
	return &event.Message{
		Role: event.RoleUser, ID: t.ID + "+" + strconv.Itoa(steps),
		Extras: []event.Extra{{Protocol: Protocol, Data: note.AppendJSON(nil)}},
	}
}

// answeredLastStep reports whether the remote has already been posted the turn's last step, and added none.
func answeredLastStep(turn *piece.Turn) bool {
	for _, p := range slices.Backward(turn.Pieces) {
		switch {
		case p.Kind == piece.Answered:
			return true
		case p.Kind == piece.Extra && p.Extra.Protocol == Protocol && objectOf(p.Extra.Data).Type() == "start-step":
			return false
		}
	}
	return true
}
