package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

const (
	maxWaitSeconds = 25
	restSeconds    = 5 // between polls that do not wait

	defaultPage  = 100
	maxPage      = 1000
	maxPageBytes = 96 << 10 // a page of messages fits in one tool result of a hosted seat
)

type none struct{}

// view reads a relay's state.
func view[T any](r *request, read func(*rules.State) (T, error)) (reply T, err error) {
	err = r.locked(func(room *room) (err error) {
		reply, err = read(room.state)
		return err
	})
	return reply, err
}

type stateQuery struct {
	Wait  uint64  `json:"wait,omitzero" jsonschema:"Seconds to wait for a change if you owe nothing. More than 25 counts as 25."`
	After *uint64 `json:"after,omitzero" jsonschema:"The last cursor that you saw. If there are later messages, it does not wait."`
}

// getState looks and starts to wait under one lock, so that no change falls in between.
func getState(r *request, q stateQuery) (v rules.View, err error) {
	var (
		held    *room
		changed <-chan struct{}
	)
	err = r.locked(func(room *room) error {
		v = r.look(room)
		switch {
		case len(v.Actions) > 0 || (q.After != nil && *q.After < v.Cursor):
		case q.Wait == 0 || r.closing.Err() != nil:
			v.RetryAfterSeconds = restSeconds
		default:
			held, changed = r.rooms.enter(room.id), room.changed
			room.polls[r.caller.role]++
		}
		return nil
	})
	if held == nil {
		return v, err
	}
	defer r.rooms.leave(held)

	select {
	case <-changed:
	case <-time.After(time.Duration(min(q.Wait, maxWaitSeconds)) * time.Second):
	case <-r.http.Context().Done():
	case <-r.caller.Revoked:
	case <-r.closing.Done():
	}
	held.endPoll(r.caller.role)
	err = r.locked(func(room *room) error {
		v = r.look(room)
		return nil
	})
	return v, err
}

func (r *room) endPoll(role string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.polls[role]--
	r.lastCall[role] = time.Now()
}

// look is the rules' view, with what only the service knows: presence, the time and routes.
func (r *request) look(room *room) rules.View {
	v := room.state.View(r.caller.role)
	for i, p := range v.Participants {
		v.Participants[i].Idle = p.Joined && r.isIdle(room, p.Role)
		if v.Status == rules.Closed || !time.Now().Before(p.InvitedUntil) {
			v.Participants[i].InvitedUntil = time.Time{}
		}
	}
	for i := range v.Actions {
		route(&v.Actions[i].Call, room.id)
	}
	return v
}

// route tells how to make a call over REST.
func route(call *rules.Call, id uuid.UUID) {
	op := operationNamed(call.Tool)
	call.Method, call.Path = op.method, Prefix+strings.Replace(op.path, "{relay_id}", id.String(), 1)
	for name, value := range call.Arguments {
		call.Path = strings.Replace(call.Path, "{"+name+"}", value, 1)
	}
}

type actionList struct {
	Actions []rules.Action `json:"actions"`
}

func getActions(r *request, _ none) (actionList, error) {
	v, err := getState(r, stateQuery{})
	return actionList{v.Actions}, err
}

type messagesQuery struct {
	After  uint64 `json:"after,omitzero" jsonschema:"The cursor of your last read; 0, the default, reads from the start."`
	Before uint64 `json:"before,omitzero" jsonschema:"In place of after: read the last messages below this seq. Then more tells of earlier ones."`
	Limit  uint64 `json:"limit,omitzero" jsonschema:"At most this many messages: 100 by default, up to 1000."`
}

type messagePage struct {
	Messages []rules.Event `json:"messages"`
	Cursor   uint64        `json:"cursor" jsonschema:"Send it as after next time."`
	More     bool          `json:"more"`
}

// getMessages reads the public events, without their contracts.
func getMessages(r *request, q messagesQuery) (messagePage, error) {
	scan, from := r.journal.Scan, min(q.After, math.MaxUint64-1)+1
	if q.Before != 0 {
		scan, from = r.journal.ScanBack, q.Before
	}
	if q.Before != 0 && q.After != 0 {
		return messagePage{}, rules.Refuse(rules.InvalidRequest, "Give after or before, not both.")
	}
	if err := r.locked(func(*room) error { return nil }); err != nil {
		return messagePage{}, err
	}
	var (
		page      = messagePage{Messages: []rules.Event{}, Cursor: q.After}
		size      int
		decodeErr error
	)
	_, err := scan(streamOf(r.relay), from, func(record journal.Record) bool {
		if record.Private {
			return true
		}
		var e rules.Event
		e, decodeErr = decode(record)
		size, e.Contract = size+len(record.Data)-len(e.Contract), nil
		if page.More = len(page.Messages) == pageSize(q.Limit) || (size > maxPageBytes && len(page.Messages) > 0); !page.More {
			page.Messages, page.Cursor = append(page.Messages, e), max(page.Cursor, e.Seq)
		}
		return !page.More && decodeErr == nil
	})
	if q.Before != 0 {
		slices.Reverse(page.Messages)
	}
	return page, errors.Join(err, decodeErr)
}

func pageSize(limit uint64) int { return int(min(cmp.Or(limit, defaultPage), maxPage)) }

type relayInfo struct {
	RelayID   uuid.UUID    `json:"relay_id"`
	Title     string       `json:"title"`
	Brief     string       `json:"brief"`
	Roles     []string     `json:"roles"`
	Moderator bool         `json:"moderator"`
	MaxTurns  int          `json:"max_turns"`
	Status    rules.Status `json:"status"`
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`
}

func getRelay(r *request, _ none) (relayInfo, error) {
	return view(r, func(s *rules.State) (relayInfo, error) {
		return relayInfo{s.ID, s.Title, s.Brief, s.Roles, s.HasModerator(), s.MaxTurns, s.Status, s.CreatedAt, s.UpdatedAt}, nil
	})
}

type listQuery struct {
	Skip  uint64 `json:"skip,omitzero"`
	Limit uint64 `json:"limit,omitzero" jsonschema:"100 by default, up to 1000."`

	NeedsOwner bool `json:"needs_owner,omitzero" jsonschema:"List only the relays that wait for their owner."`
}

type relayPage struct {
	Relays []relayRow `json:"relays"`
	More   bool       `json:"more"`
}

type relayRow struct {
	RelayID uuid.UUID `json:"relay_id"`
	listing
	NeedsOwner rules.Need `json:"needs_owner,omitzero" jsonschema:"Why the relay cannot go on without its owner."`
	UpdatedAt  time.Time  `json:"updated_at"`
	Cursor     uint64     `json:"cursor"`
}

func listRelays(r *request, q listQuery) (relayPage, error) {
	recent := r.journal.Recent
	if q.NeedsOwner {
		recent = r.needingOwner
	}
	heads, more, err := recent(event.RelayStream, int(min(q.Skip, math.MaxInt32)), pageSize(q.Limit))
	page := relayPage{make([]relayRow, len(heads)), more}
	for i, head := range heads {
		sum := head.Summary.(summary)
		page.Relays[i] = relayRow{head.Stream.ID, sum.listing, sum.Tally.Need(), head.Active, head.LastPublic}
	}
	return page, err
}

// needingOwner is [journal.Journal.Recent] for the relays that wait. Its cost does not depend on the others.
func (s *Service) needingOwner(kind journal.Kind, skip, limit int) (page []journal.Head, more bool, err error) {
	err = s.journal.Walk(journal.Listing{Kind: kind, Label: needsOwnerLabel}, func(head journal.Head, _ journal.Place) bool {
		if skip > 0 {
			skip--
		} else if more = len(page) == limit; !more {
			page = append(page, head)
		}
		return !more
	})
	return page, more, err
}

type recordList struct {
	Records []rules.OpenRecord `json:"records"`
}

func listOpenRecords(r *request, _ none) (recordList, error) {
	return view(r, func(s *rules.State) (recordList, error) { return recordList{s.OpenRecords()}, nil })
}

type findingList struct {
	Findings []rules.FindingView `json:"findings"`
}

func listFindings[In any](r *request, _ In) (findingList, error) {
	return view(r, func(s *rules.State) (findingList, error) { return findingList{s.Findings()}, nil })
}

type planQuery struct {
	Version int `json:"version,omitzero" jsonschema:"An older version to read."`
}

func getPlan(r *request, q planQuery) (rules.Plan, error) {
	return view(r, func(s *rules.State) (rules.Plan, error) {
		return s.Plan(q.Version, func(seq uint64) (json.RawMessage, error) {
			e, err := r.event(s.ID, seq)
			return e.Contract, err
		})
	})
}

type blockerList struct {
	Blockers []rules.Blocker `json:"blockers"`
}

func getBlockers(r *request, _ none) (blockerList, error) {
	return view(r, func(s *rules.State) (blockerList, error) {
		blockers := s.Blockers()
		for i := range blockers {
			route(&blockers[i].Call, s.ID)
		}
		return blockerList{blockers}, nil
	})
}

func getArtifacts(r *request, _ none) (rules.Manifest, error) {
	return view(r, (*rules.State).Manifest)
}

type artifactQuery struct {
	Name string `json:"name"`
}

func getArtifact(r *request, q artifactQuery) (rules.Document, error) {
	return view(r, func(s *rules.State) (rules.Document, error) { return s.Artifact(q.Name) })
}

type verifyRequest struct {
	unusedRetry
	Contract rules.ContractJSON `json:"contract"`
}

type verdict struct {
	Valid  bool            `json:"valid"`
	Errors []rules.Problem `json:"errors"`
}

func verifyContract(_ *request, in verifyRequest) (verdict, error) {
	_, problems, err := rules.CheckContract(in.Contract.RawMessage, nil)
	return verdict{len(problems) == 0, problems}, err
}
