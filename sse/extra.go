package sse

import (
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal/event"
)

// keptSteps is how many ended steps a topic keeps for their transient extras, which no StepDone has.
const keptSteps = 4

// aside is what only the typed feed tells of an item.
type aside struct {
	execution uuid.UUID
	begun     *event.Block
	result    *event.Message
	extra     *event.Extra
	transient bool
	size      int
}

// Extra adds what only an adapter to another protocol is told of. It must not be changed afterwards.
func (s *LiveStep) Extra(tip uint64, extra *event.Extra, transient bool) {
	s.hasTransient = s.hasTransient || transient
	s.setAside(aside{extra: extra, transient: transient, size: len(extra.Data)})
	s.add(tip, extraShape, nil)
}

// Begun marks, for an adapter, the place of a tool call that [LiveStep.Use] will tell once its input is settled.
func (s *LiveStep) Begun(tip uint64, execution uuid.UUID, id, name string) {
	s.setAside(aside{execution: execution, begun: &event.Block{ID: id, Name: name}})
	s.add(tip, extraShape, nil)
}

// value is that of an item which has no frame.
func (a aside) value() feed.Value {
	if a.begun != nil {
		return feed.Value{Kind: feed.Begun, Execution: a.execution, Frame: event.Ephemeral{Delta: event.Delta{ID: a.begun.ID, Name: a.begun.Name}}}
	}
	return feed.Value{Kind: feed.Extra, Extra: a.extra, Transient: a.transient}
}

// Use is [LiveStep.Block] for a tool call, with the execution by which an adapter finds its gates.
func (s *LiveStep) Use(tip uint64, execution uuid.UUID, use event.Block) {
	s.setAside(aside{execution: execution})
	s.Block(tip, use)
}

// setAside is for the item that is added next.
func (s *LiveStep) setAside(a aside) {
	s.deltas.mu.Lock()
	defer s.deltas.mu.Unlock()
	if s.deltas.asides == nil {
		s.deltas.asides = map[uint32]aside{}
	}
	s.deltas.asides[uint32(len(s.content.items))], s.asideBytes = a, s.asideBytes+a.size
}

func (d *deltas) asideOf(r run) aside {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.asides[r.from]
}

// keep is called under the topic's lock.
func (t *topic) keep(ended *LiveStep) {
	t.kept = append(slices.Delete(t.kept, 0, max(0, len(t.kept)+1-keptSteps)), ended)
}

// original returns the step that rebuilt stands for if the topic still has it, and otherwise rebuilt.
func (t *topic) original(rebuilt *LiveStep) *LiveStep {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range t.kept {
		if rebuilt != nil && step.header.StepID == rebuilt.header.StepID {
			return step
		}
	}
	return rebuilt
}
