package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// maxGateBytes keeps a message below the 100 KB that common web frameworks take.
	maxGateBytes = 32 << 10
	// maxTextRunes limits each other text of a message.
	maxTextRunes = 2000
)

// message is the body of the format "json", from which the others are made.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type data struct {
	SessionID  uuid.UUID `json:"session_id,omitzero"`
	RelayID    uuid.UUID `json:"relay_id,omitzero"`
	Owner      string    `json:"owner"`
	Title      string    `json:"title"`
	JournalSeq uint64    `json:"journal_seq,omitzero"`
	URL        string    `json:"url,omitzero"`

	Agent    string         `json:"agent,omitzero"`
	TurnID   uuid.UUID      `json:"turn_id,omitzero"`
	Gate     *event.Gate    `json:"gate,omitzero"`
	GateCut  bool           `json:"gate_cut,omitzero"`
	ToolName string         `json:"tool_name,omitzero"`
	Action   string         `json:"action,omitzero"`
	Reason   string         `json:"reason,omitzero"`
	Error    *event.Failure `json:"error,omitzero"`

	Need     string `json:"need,omitzero"`
	Question string `json:"question,omitzero"`
}

// composer makes messages from the journal as it is when they are sent.
type composer struct{ Options }

func (c composer) test() message {
	return message{testEvent, time.Now().UTC(), data{Title: "Turnlog", URL: c.link("")}}
}

// compose returns [journal.ErrNotFound] if the notice's session or relay is gone.
func (c composer) compose(n notice) (message, error) {
	m := message{n.Event, n.time(), data{JournalSeq: n.Seq}}
	record, err := c.Journal.Get(n.stream(), n.Seq)
	if err != nil {
		return m, err
	}
	if record.Time.After(n.time()) { // It was deleted, and an import has used its id again.
		return m, journal.ErrNotFound
	}
	if n.stream().Kind == event.RelayStream {
		err = c.addRelay(&m.Data, n, record.Data)
	} else {
		err = c.addSession(&m.Data, n, record.Data)
	}
	return m, err
}

func (c composer) link(page string) string {
	if c.PublicURL == "" {
		return ""
	}
	return c.PublicURL + "/#/" + page
}

func (c composer) addSession(d *data, n notice, record []byte) error {
	head, err := c.Journal.Head(n.stream())
	if err != nil {
		return err
	}
	session, err := c.Describe(head)
	if err != nil {
		return err
	}
	var e struct {
		TurnID uuid.UUID `json:"turn_id"`
		GateID string    `json:"gate_id"`
		Action string
		Reason event.Reason
		Err    *event.Failure
	}
	// A turn's end also has its whole answer, which is not worth decoding.
	if err := json.Unmarshal(jsonscan.Only(record, "turn_id", "gate_id", "action", "reason", "err"), &e); err != nil {
		return err
	}
	d.SessionID, d.URL = n.Subject, c.link("sessions/"+n.Subject.String())
	d.Owner, d.Title, d.Agent = session.Owner, session.Title, session.Agent
	if d.TurnID, d.Action, d.Reason, d.Error = e.TurnID, e.Action, string(e.Reason), e.Err; e.Err != nil {
		e.Err.Message = cut(e.Err.Message, maxTextRunes)
	}
	switch n.Event {
	case gateOpened:
		return d.addGate(record)
	case gateResolved:
		return c.addResolvedGate(d, n, e.GateID)
	}
	return nil
}

func (c composer) addResolvedGate(d *data, n notice, gate string) error {
	var decodeErr error
	_, err := c.Journal.ScanBack(n.stream(), n.Seq, func(r journal.Record) bool {
		found := r.Tag == event.GateOpened.Tag() && textAt(r.Data, "gate", "id") == gate
		if found {
			decodeErr = d.addGate(r.Data)
		}
		return !found
	})
	return cmp.Or(err, decodeErr)
}

// addGate takes a GateOpened event. The text of files is left out, and of a gate
// that is still large it keeps what names it, and the start of its text.
func (d *data) addGate(opened []byte) error {
	gate := jsonscan.Without(jsonscan.Get(opened, "gate"), "diffs")
	d.ToolName, d.Gate = textOf(opened, "tool_name"), new(event.Gate)
	if err := json.Unmarshal(gate, d.Gate); err != nil || len(gate) <= maxGateBytes {
		return err
	}
	g := d.Gate
	d.GateCut, d.Gate = true, &event.Gate{
		ID: g.ID, Kind: g.Kind, Resolver: g.Resolver, Blocks: g.Blocks, Effect: g.Effect, Subject: g.Subject,
		ResponsePolicy: g.ResponsePolicy, Restorable: g.Restorable,
		Prompt: event.GatePrompt{Title: g.Prompt.Title, Body: cut(g.Prompt.Body, maxTextRunes), Controls: g.Prompt.Controls},
	}
	return nil
}

func (c composer) addRelay(d *data, n notice, record []byte) error {
	created, err := c.Journal.Get(n.stream(), 1)
	if err != nil {
		return err
	}
	d.RelayID, d.URL, d.Title = n.Subject, c.link("relays/"+n.Subject.String()), textOf(created.Data, "title")
	if d.Need = textOf(record, "needs_owner"); d.Need == "question" {
		d.Question = textOf(record, "body")
	} else if d.Need != "" {
		d.Reason = textOf(record, "reason")
	}
	return nil
}

// textOf reads a string of a record, cut to the limit.
func textOf(record []byte, key string) string {
	text, _ := jsonscan.Start(jsonscan.Get(record, key), 16*maxTextRunes) // A character takes at most 12 bytes of JSON.
	return cut(text, maxTextRunes)
}

// cut shortens text to so many characters, the last of which is then an ellipsis.
func cut(text string, runes int) string {
	if len(fmt.Sprintf("%.*s", runes, text)) == len(text) {
		return text
	}
	return fmt.Sprintf("%.*s…", runes-1, text)
}
