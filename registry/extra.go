package registry

import (
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// extraOverhead covers an extra's keys and numbers.
const extraOverhead = 128

func sizeOfExtra(e *event.Extra) int {
	return extraOverhead + encodedSize(e.Protocol) + encodedSize(e.ResultOf) + len(e.Data)
}

// storable checks an extra, and puts its data on one line.
func storable(extra turns.Extra, limit int) (*event.Extra, error) {
	e := &event.Extra{Protocol: cut(extra.Protocol, maxNameBytes), Data: compact(extra.Data)}
	if len(e.Data) > limit || depth(e.Data) > maxInputDepth {
		return nil, agent.ErrInputTooLarge
	}
	return e, nil
}

// split cuts an extra into parts that any step has room for.
func split(extra turns.Extra) (parts []*event.Extra, err error) {
	whole, err := storable(extra, turns.MaxExtraBytes)
	if err != nil || len(whole.Data) <= maxPieceBytes {
		return []*event.Extra{whole}, err
	}
	for rest := string(whole.Data); rest != ""; {
		part, _ := event.Fit(rest, maxPieceBytes)
		parts, rest = append(parts, &event.Extra{Protocol: whole.Protocol, Data: jsonscan.AppendString(nil, part)}), rest[len(part):]
	}
	for i, part := range parts {
		part.Parts = len(parts) - i
	}
	return parts, nil
}

func (o *output) Extra(extra turns.Extra) error {
	parts, err := split(extra)
	if err != nil {
		return err
	}
	return o.writeParts(parts, extra)
}

func (o *output) writeParts(parts []*event.Extra, of turns.Extra) error {
	for _, part := range parts {
		err := o.turn.do(func() error {
			err := o.makeRoom(sizeOfExtra(part))
			if err == nil {
				o.addExtra(part, of)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addExtra counts a transient extra towards the step's size too, since the live step holds it.
func (o *output) addExtra(part *event.Extra, of turns.Extra) {
	s := o.step
	s.size, s.hasExtras = s.size+sizeOfExtra(part), true
	if !of.Transient {
		s.place(*part, of.EndsBlock)
		o.saveSoon()
	}
	o.live().Extra(o.turn.session.tip, part, of.Transient)
}

// place puts an extra after what has been written. In a running step, its Block counts parts.
func (s *step) place(e event.Extra, endsBlock bool) {
	e.Block = len(s.parts)
	if last := e.Block - 1; last >= 0 && !endsBlock && !s.isSealed() && s.parts[last].call == nil {
		e.Block, e.Offset = last, len(s.parts[last].text)
	}
	s.extras = append(s.extras, e)
}

// isSealed reports whether an extra lies behind the last part, so that more text needs a new one.
func (s *step) isSealed() bool {
	return len(s.extras) > 0 && s.extras[len(s.extras)-1].Block == len(s.parts)
}

// extrasWithout returns the extras with their places in a message that lacks some of the parts, given by rising index.
func (s *step) extrasWithout(omitted []int) []event.Extra {
	extras := slices.Clone(s.extras)
	for i := range extras {
		before, _ := slices.BinarySearch(omitted, extras[i].Block)
		extras[i].Block -= before
	}
	return extras
}

func (tc *toolCalls) Show(made agent.ToolCall) error {
	next := newCall(made)
	next.Shown = true
	return tc.turn.do(func() error {
		omitted := tc.putCall(next)
		if c, err := tc.out.step.find(made.ID); err == nil {
			if err := tc.out.store(); err != nil {
				return err
			}
			tc.announce(c)
		}
		return omitted
	})
}

func (tc *toolCalls) FinishWith(callID string, result agent.Result, extra turns.Extra) error {
	result.Text, extra.Transient = cut(result.Text, agent.MaxResultBytes), false
	parts, err := split(extra)
	if err != nil {
		return err
	}
	if err := tc.turn.do(func() error { _, err := tc.out.step.find(callID); return err }); err != nil {
		return err
	}
	if err := tc.out.writeParts(parts[:len(parts)-1], extra); err != nil {
		return err
	}
	last := parts[len(parts)-1]
	last.ResultOf = callID
	return tc.turn.do(func() error {
		if err := tc.out.makeRoom(encodedSize(result.Text) + sizeOfExtra(last)); err != nil {
			return err
		}
		c, err := tc.out.step.find(callID)
		if err == nil {
			tc.announce(c)
			tc.out.addExtra(last, extra)
			tc.finish(c, result)
		}
		return err
	})
}
