package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kind sorts records.
type Kind string

// The kinds of record. An id is the kind's first letter and a count: q1, i1, d1, f1.
const (
	Question     Kind = "question"
	Intervention Kind = "intervention"
	Decision     Kind = "decision"
	Finding      Kind = "finding"
)

// Record is something that is raised outside the turns, and stays open until it is settled.
type Record struct {
	ID        string
	Kind      Kind
	Seq       uint64
	By        string
	Body      string
	Severity  Severity
	Blocking  bool
	CreatedAt time.Time

	Waiting   []string // who has yet to act; never changed in place
	SettledAs Type     // "" while it is open
	SettledBy string
	Note      string // what SettledBy wrote
}

var (
	opens = map[Type]Kind{QuestionAsked: Question, InterventionOpened: Intervention, DecisionProposed: Decision, FindingRaised: Finding}

	settles = map[Type]Kind{
		QuestionAnswered:     Question,
		InterventionAnswered: Intervention, InterventionWithdrawn: Intervention,
		DecisionAccepted: Decision, DecisionRejected: Decision,
		FindingResolved: Finding,
	}
)

// Kind is the kind of record that events of this type open or settle, if any.
func (t Type) Kind() Kind { return cmp.Or(opens[t], settles[t]) }

func (s *State) applyRecord(e Event) {
	if kind, ok := opens[e.Type]; ok {
		r := &Record{ID: e.RecordID, Kind: kind, Seq: e.Seq, By: e.By, Body: e.Body, Severity: e.Severity, Blocking: e.Blocking, CreatedAt: e.CreatedAt, Waiting: e.To}
		if kind == Finding {
			r.Waiting = []string{e.By}
		}
		s.records[kind], s.open = append(s.records[kind], r), append(s.open, r)
	}
	if kind, ok := settles[e.Type]; ok {
		r := s.record(kind, e.RecordID)
		r.Waiting = slices.DeleteFunc(slices.Clone(r.Waiting), func(role string) bool { return role == e.By })
		if e.Type != InterventionAnswered || len(r.Waiting) == 0 {
			r.Waiting, r.SettledAs, r.SettledBy, r.Note = nil, e.Type, e.By, e.Body
			s.open = slices.DeleteFunc(s.open, func(open *Record) bool { return open == r })
		}
	}
}

// record returns the record with an id, or nil.
func (s *State) record(kind Kind, id string) *Record {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, string(kind[:1])))
	if all := s.records[kind]; n >= 1 && n <= len(all) && all[n-1].ID == id {
		return all[n-1]
	}
	return nil
}

// raise numbers a new record, and adds what follows if it is a blocker.
func (s *State) raise(by string, e Event) ([]Event, error) {
	if err := first(required("body", e.Body), s.takesRecords(by)); err != nil {
		return nil, err
	}
	if len(s.open) >= MaxOpenRecords {
		return nil, Refuse(LimitReached, "%d records are open. Settle some first.", MaxOpenRecords)
	}
	kind := opens[e.Type]
	e.RecordID = string(kind[:1]) + strconv.Itoa(len(s.records[kind])+1)
	events := []Event{e}
	if e.Blocking && len(s.current().Reviews) > 0 {
		events = append(events, s.voided(Event{RecordID: e.RecordID}, NewBlocker)...)
	}
	return events, nil
}

// settle answers, withdraws, accepts, rejects or resolves a record.
func (s *State) settle(by string, t Type, id, body string) ([]Event, error) {
	kind := settles[t]
	if err := first(required(string(kind)+"_id", id), optional("body", body), s.settlesRecords(by)); err != nil {
		return nil, err
	}
	r := s.record(kind, id)
	switch {
	case r == nil:
		return nil, Refuse(NotFound, "The relay has no such %s.", kind)
	case r.SettledAs != "":
		return nil, Refuse(AlreadySettled, "The %s %s is already settled.", kind, id)
	case by == Owner:
	case t == InterventionWithdrawn:
		if by != r.By {
			return nil, Refuse(Forbidden, "Only its author or the owner can withdraw an intervention.")
		}
	case !slices.Contains(r.Waiting, by):
		return nil, Refuse(Forbidden, "The %s %s waits for %s, not for you.", kind, id, strings.Join(r.Waiting, " and "))
	}
	return []Event{{Type: t, RecordID: id, Body: body}}, nil
}
