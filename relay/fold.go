package relay

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// summaryVersion changes with what a summary or its labels hold, and the journal then makes the stored ones again.
const summaryVersion = 2

// tagSummary marks the records that change a listing.
const tagSummary = 1

// needsOwnerLabel lists the relays that wait for their owner.
const needsOwnerLabel = "needs_owner"

// summary is what the list, retention and start-up need, without loading the relay.
type summary struct {
	Version int `json:"v"`
	listing
	Tally rules.Tally `json:"tally"`
}

// listing is the part of a summary that the list shows as it is.
type listing struct {
	Title     string       `json:"title"`
	Roles     []string     `json:"roles"`
	Moderator bool         `json:"moderator"`
	Hosted    bool         `json:"hosted" jsonschema:"It was created with a hosted seat."`
	Status    rules.Status `json:"status"`
	CreatedAt time.Time    `json:"created_at"`
}

// Fold is the [journal.Fold] of [event.RelayStream].
func Fold(snapshot []byte) (journal.FoldState, error) {
	if len(snapshot) == 0 {
		return summary{Version: summaryVersion}, nil
	}
	var s summary
	err := json.Unmarshal(snapshot, &s)
	if err == nil && s.Version != summaryVersion {
		err = fmt.Errorf("a relay's summary has version %d, not %d", s.Version, summaryVersion)
	}
	return s, err
}

// Next runs in the journal's committer, so it decodes only the records that it reads.
func (s summary) Next(records []journal.Record) (_ journal.FoldState, err error) {
	for _, r := range records {
		var e rules.Event
		if r.Tag == tagSummary || rules.Type(jsonscan.Unquote(jsonscan.Get(r.Data, "type"))).Tallied() {
			if e, err = decode(r); err != nil {
				return nil, err
			}
		}
		switch s.Tally = s.Tally.After(e, len(r.Data)); e.Type {
		case rules.RelayCreated:
			s.listing = listing{Title: e.Title, Roles: e.Roles, Moderator: e.Moderator, Status: rules.Setup, CreatedAt: e.CreatedAt}
		case rules.RoleJoined:
			s.Hosted = s.Hosted || e.Agent != ""
		case rules.StatusChanged:
			s.Status = e.Status
		}
	}
	return s, nil
}

func (s summary) Labels() []journal.Label {
	if s.Tally.Need() == "" {
		return nil
	}
	return []journal.Label{{Name: needsOwnerLabel}}
}

// Unfinished holds while a seat may have to be woken.
func (s summary) Unfinished() bool {
	return s.Hosted && (s.Status == rules.Active || s.Status == rules.Handoff)
}

func (s summary) Snapshot() []byte {
	data, _ := json.Marshal(s) // Its fields came from JSON.
	return data
}

// The keys by which records are found without their relay's id.
func createKey(requestID string) string   { return "create:" + requestID }
func sessionKey(session uuid.UUID) string { return "seat:" + session.String() }

func encode(e rules.Event) (r journal.Record, err error) {
	r.Private = e.Type.Private()
	if e.Type == rules.RelayCreated || e.Type == rules.RoleJoined || e.Type == rules.StatusChanged {
		r.Tag = tagSummary
	}
	switch {
	case e.Type == rules.RelayCreated && e.RequestID != "":
		r.Key = createKey(e.RequestID)
	case e.Type == rules.SeatStarted:
		r.Key = sessionKey(e.SessionID)
	}
	r.Data, err = event.Marshal(e)
	return r, err
}

func decode(r journal.Record) (e rules.Event, err error) {
	if err := json.Unmarshal(r.Data, &e); err != nil {
		return e, fmt.Errorf("relay event %d: %w", r.Seq, err)
	}
	if e.V != rules.Format {
		return e, fmt.Errorf("relay event %d has format %d, and this build reads %d", r.Seq, e.V, rules.Format)
	}
	e.Seq = r.Seq
	return e, nil
}
