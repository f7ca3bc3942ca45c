package registry

import (
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// savedStep is the content of a StepSaved record: only what is new, so that the
// disk grows with an answer's length and not with its square. It is a stored format.
type savedStep struct {
	StepID  uuid.UUID   `json:"step_id"`
	Parts   []savedPart `json:"parts"`
	Usage   event.Usage `json:"usage,omitzero"` // so far
	reading             // of the turn, so far

	Kept   []json.RawMessage `json:"kept,omitempty"`   // to append
	Extras []event.Extra     `json:"extras,omitempty"` // to append
}

type (
	savedPart   = history.SavedPart
	savedCall   = history.SavedCall
	savedResult = history.SavedResult
)

// addUnsaved adds what the step has gained to b. Call saved once b is stored.
func (s *step) addUnsaved(b *batch) (saved func()) {
	record := savedStep{StepID: s.id, Usage: s.usage, reading: *s.reading, Kept: s.kept[s.keptSaved:], Extras: s.extras[s.extrasSaved:]}
	for i, p := range s.parts {
		switch {
		case p.call != nil && p.call.changed:
			c := p.call.savedCall
			if p.call.inputSaved {
				c.Input = nil
			}
			record.Parts = append(record.Parts, savedPart{Index: i, Kind: p.kind, Call: &c})
		case p.saved < len(p.text):
			record.Parts = append(record.Parts, savedPart{Index: i, Kind: p.kind, Text: string(p.text[p.saved:])})
		}
	}
	if len(record.Parts)+len(record.Kept)+len(record.Extras) > 0 {
		b.addPrivate(event.StepSaved, "", b.encode(record))
	}
	return s.markSaved
}

func (s *step) markSaved() {
	s.keptSaved, s.extrasSaved = len(s.kept), len(s.extras)
	for _, p := range s.parts {
		if p.saved = len(p.text); p.call != nil {
			p.call.changed, p.call.inputSaved = false, true
		}
	}
}

// load takes up a turn's StepDone and StepSaved records.
func (o *output) load(records []journal.Record) error {
	for _, r := range records {
		if r.Private {
			if err := o.step.load(r.Data); err != nil {
				return err
			}
			continue
		}
		var done event.Event
		if err := json.Unmarshal(r.Data, &done); err != nil {
			return err
		}
		if o.step = newStep(o.step.reading); len(done.Messages) > 0 {
			o.lastMessage, o.usage = o.answerAfter(done.Messages), o.usage.Plus(done.Messages[0].Usage)
		}
	}
	o.usage = o.usage.Plus(o.step.usage)
	return nil
}

// load adds a StepSaved record to the step.
func (s *step) load(data []byte) error {
	var record savedStep
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	s.id, s.usage, *s.reading = record.StepID, record.Usage, record.reading
	for _, data := range record.Kept {
		s.keep(data)
	}
	for _, extra := range record.Extras {
		s.extras, s.size, s.hasExtras = append(s.extras, extra), s.size+sizeOfExtra(&extra), true
	}
	for _, saved := range record.Parts {
		if saved.Index < 0 || saved.Index > len(s.parts) {
			return fmt.Errorf("part %d of step %s was saved before the one ahead of it", saved.Index, s.id)
		}
		if saved.Index == len(s.parts) {
			s.parts = append(s.parts, &part{kind: saved.Kind})
			s.size += partOverhead
		}
		s.size += s.parts[saved.Index].load(saved)
	}
	s.markSaved()
	return nil
}

// load returns by how much the part grew.
func (p *part) load(saved savedPart) (growth int) {
	if saved.Call == nil {
		p.text = append(p.text, saved.Text...)
		return encodedSize(saved.Text)
	}
	if p.call != nil {
		growth -= p.call.size()
		if saved.Call.Input == nil {
			saved.Call.Input = p.call.Input
		}
	}
	p.call = &call{savedCall: *saved.Call}
	return growth + p.call.size()
}
