package rules

import "slices"

// Need says why a relay cannot go on without its owner.
type Need string

// The needs.
const (
	NeedsAnswer  Need = "question" // a blocking question waits for the owner
	NeedsResume  Need = "paused"   // the relay paused itself
	NeedsClosing Need = "full"
)

// need is what an event makes its relay need, if anything.
func (e Event) need() Need {
	switch {
	case e.Type == QuestionAsked && e.Blocking && slices.Contains(e.To, Owner):
		return NeedsAnswer
	case e.Type == StatusChanged && e.Status == Paused && e.Reason != ByOwner:
		return NeedsResume
	case e.Type == RelayFilled:
		return NeedsClosing
	}
	return ""
}

// Tally is the little that it takes to tell a relay's [Need], so that a list can keep one for each relay.
type Tally struct {
	Events       int      `json:"events"`
	Bytes        int      `json:"bytes"`
	Questions    []string `json:"questions,omitempty"` // never changed in place
	PausedItself bool     `json:"paused_itself,omitzero"`
	Over         bool     `json:"over,omitzero"` // ready or closed
}

// Tallied reports whether [Tally.After] reads events of this type. Of the others it needs only the size.
func (t Type) Tallied() bool {
	return t == QuestionAsked || t == QuestionAnswered || t == StatusChanged
}

// After returns the tally with an event that took size bytes.
func (t Tally) After(e Event, size int) Tally {
	t.Events, t.Bytes = t.Events+1, t.Bytes+size
	switch {
	case e.need() == NeedsAnswer:
		t.Questions = append(slices.Clip(t.Questions), e.RecordID)
	case e.Type == QuestionAnswered:
		t.Questions = slices.DeleteFunc(slices.Clone(t.Questions), func(id string) bool { return id == e.RecordID })
	case e.Type == StatusChanged:
		t.PausedItself, t.Over = e.need() == NeedsResume, e.Status == Ready || e.Status == Closed
	}
	return t
}

// Need returns the most pressing need, or "".
func (t Tally) Need() Need {
	switch {
	case t.Over:
		return ""
	case t.full():
		return NeedsClosing
	case t.PausedItself:
		return NeedsResume
	case len(t.Questions) > 0:
		return NeedsAnswer
	}
	return ""
}

func (t Tally) full() bool { return t.Events >= MaxEvents || t.Bytes >= MaxStoredBytes }

// Filled returns the event that ends a write which fills the relay. size gives the bytes of each of its events.
func (s *State) Filled(write []Event, size func(i int) int) (Event, bool) {
	after := s.tally
	for i, e := range write {
		after = after.After(e, size(i))
	}
	return s.stamp(Event{Type: RelayFilled}, Server, write[0].CreatedAt), !s.full() && after.Need() == NeedsClosing
}
