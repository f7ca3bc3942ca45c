package webhook

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// notice is a message that a hook owes. It only points at its record. Its JSON is part of the stored format.
type notice struct {
	Event   string    `json:"event"`
	Subject uuid.UUID `json:"subject"` // the session or the relay
	Seq     uint64    `json:"seq"`
	At      int64     `json:"at"` // of the commit, in Unix nanoseconds
}

func (n notice) time() time.Time { return time.Unix(0, n.At).UTC() }

func (n notice) stream() journal.Stream {
	if strings.HasPrefix(n.Event, "relay.") {
		return journal.Stream{Kind: event.RelayStream, ID: n.Subject}
	}
	return journal.Stream{Kind: event.SessionStream, ID: n.Subject}
}

// id is the same for every try. It differs between hooks, since two may have one receiver.
func (n notice) id(hook string) string {
	return messageID(uuid.NewSHA1(n.Subject, fmt.Appendf(nil, "%s %d %d", hook, n.Seq, n.At)))
}

func messageID(id uuid.UUID) string { return fmt.Sprintf("msg_%x", id[:]) }

var sessionEvents = map[event.Type]string{
	event.GateOpened: gateOpened, event.GateResolved: gateResolved,
	event.TurnDone: turnDone, event.TurnFailed: turnFailed, event.TurnInterrupted: turnInterrupted,
}

// eventOf names the event that a record announces, or is empty. What an import or a fork brings is not news.
func eventOf(e commits.Entry) string {
	switch data := e.Record.Data; {
	case e.Action != commits.Appended || e.Record.Private:
		return ""
	case e.Kind == event.SessionStream:
		return sessionEvents[event.TypeOf(e.Record.Tag)]
	case e.Kind != event.RelayStream:
		return ""
	case textAt(data, "needs_owner") != "":
		return relayNeedsOwner
	case textAt(data, "type") == "StatusChanged" && textAt(data, "status") == "ready":
		return relayReady
	}
	return ""
}

// textAt reads a short string of a record.
func textAt(data []byte, path ...string) string {
	text, _ := jsonscan.Start(jsonscan.Get(data, path...), 64)
	return text
}

// sieve picks the notices out of the feed's entries. It must be given whole commits.
type sieve struct {
	events []string // those that are wanted
	found  []notice
	gates  map[string]notice // the openings so far, by gate id
}

// take passes over a gate that opens and is resolved in one commit, as by a remembered approval: it never waited for anyone.
func (s *sieve) take(e commits.Entry) {
	n := notice{Event: eventOf(e), Subject: e.ID, Seq: e.Record.Seq, At: e.At}
	switch n.Event {
	case "":
		return
	case gateOpened:
		s.gates[textAt(e.Record.Data, "gate", "id")] = n
	case gateResolved:
		if opened := s.gates[textAt(e.Record.Data, "gate_id")]; opened.At == n.At {
			s.found = slices.DeleteFunc(s.found, func(other notice) bool { return other == opened })
			return
		}
	}
	if slices.Contains(s.events, n.Event) {
		s.found = append(s.found, n)
	}
}
