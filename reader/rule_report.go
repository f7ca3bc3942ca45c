package reader

import (
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

func init() {
	define(rule{inTurn: true, check: checkPlan, note: notePlan}, event.PlanUpdated)
	define(rule{inTurn: true, check: checkChanges}, event.FilesChanged)
	define(rule{inTurn: true, check: checkAgent, apply: changeAgent}, event.AgentChanged)
	define(rule{inTurn: true, quiet: true, note: noteProcess}, event.ProcessAwaited, event.ProcessGranted)
}

// reports are the latest that a coding agent has said of itself. States share them, so they never change in place.
type reports struct {
	plan        uint64 // its PlanUpdated
	mode, model string
}

func (s *State) reports() reports {
	if s.reported == nil {
		return reports{}
	}
	return *s.reported
}

func (s *State) report(change func(*reports)) {
	r := s.reports()
	change(&r)
	if s.reported = &r; r == (reports{}) {
		s.reported = nil
	}
}

func checkPlan(_ *Machine, e *event.Event) string {
	return unless(e.Entries != nil, "PlanUpdated needs entries")
}

func notePlan(s *State, seq uint64, _ event.Type) { s.report(func(r *reports) { r.plan = seq }) }

func checkChanges(_ *Machine, e *event.Event) string {
	return unless(len(e.Diffs) > 0, "FilesChanged needs diffs")
}

func checkAgent(_ *Machine, e *event.Event) string {
	return unless(isText(e.Mode, maxIDBytes) && isText(e.Model, maxIDBytes), "a mode or a model may have 255 bytes of text")
}

func changeAgent(s *State, _ uint64, e *event.Event) error {
	s.report(func(r *reports) { r.mode, r.model = e.Mode, e.Model })
	return nil
}

func noteProcess(s *State, _ uint64, t event.Type) { s.WaitsForProcess = t == event.ProcessAwaited }

// ModeAndModel are those that the session's agent last reported.
func (s *State) ModeAndModel() (mode, model string) { return s.reports().mode, s.reports().model }

// Plan reads the latest plan of a session in a state. It is empty if there is none, or if a rewind has set that one aside.
func (r *Reader) Plan(session uuid.UUID, state *State) ([]event.PlanEntry, error) {
	at := state.reports().plan
	if at == 0 || state.SetAsideFrom(at) != 0 {
		return []event.PlanEntry{}, nil
	}
	updated, err := r.Event(session, at)
	return updated.Entries, err
}

// AgentReport returns what a session's agent last said of itself, in time that does not grow with the session's length.
func (r *Reader) AgentReport(session uuid.UUID) (report view.AgentReport, err error) {
	head, state, err := r.State(session)
	if err != nil {
		return report, err
	}
	report.Mode, report.Model = state.ModeAndModel()
	report.LastJournalSeq = head.LastPublic
	report.Plan, err = r.Plan(session, state)
	return report, err
}

func (s *State) appendReports(buf []byte) []byte {
	var waits uint64
	if s.WaitsForProcess {
		waits = 1
	}
	r := s.reports()
	return appendText(appendText(appendNumbers(buf, waits, r.plan), r.mode), r.model)
}

func (d *decoder) reports(s *State) {
	s.WaitsForProcess = d.Uvarint() == 1
	s.report(func(r *reports) { *r = reports{d.Uvarint(), d.text(), d.text()} })
}
