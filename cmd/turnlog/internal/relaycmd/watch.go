package relaycmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/httpapi/client"
)

type watchCommand struct{ target }

func (watchCommand) Help() string {
	return "It rides through a restart of the server.\n\n" + example("watch 3f2a && turnlog relay save 3f2a")
}

func (c *watchCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var state struct{ Cursor uint64 }
		if err := h.get(ctx, "/state", &state); err != nil {
			return err
		}
		over := false
		for frame, err := range h.client.Follow(ctx, h.path("/events?from_journal_seq=0"), client.StreamOptions{}) {
			if ctx.Err() != nil {
				break
			}
			if err != nil {
				return err
			}
			if frame.Seq == 0 {
				continue
			}
			m, err := c.print(frame)
			if over = over || m.Status == "ready" || m.Status == "closed"; err != nil || (over && frame.Seq >= state.Cursor) {
				return err
			}
		}
		return nil
	})
}

func (c *watchCommand) print(frame client.Frame) (m message, err error) {
	if err := json.Unmarshal(frame.Data, &m); err != nil {
		return m, err
	}
	text := fmt.Sprintf("%s %s %s", m.CreatedAt.Local().Format(time.TimeOnly), m.By, m.headline())
	if body := cmp.Or(m.Body, m.Brief); body != "" {
		text += "\n" + quoted(body)
	}
	return m, c.report(map[string]any{"seq": frame.Seq, "event": frame.Data}, text)
}

// message is an event of a relay, as far as it is printed.
type message struct {
	Type, By, Title, Brief, Body string
	Role, Agent, Status, Reason  string
	Severity, Verdict, Name      string
	To                           []string
	Turn, Version                int
	RecordID                     string    `json:"record_id"`
	TurnHolder                   string    `json:"turn_holder"`
	SessionID                    string    `json:"session_id"`
	CreatedAt                    time.Time `json:"created_at"`
}

// headlines follow the name of who acted.
var headlines = map[string]string{
	"RelayCreated":          "created {title}",
	"RoleInvited":           "invited {role}",
	"RoleJoined":            "joined",
	"SeatStarted":           "started session {session} for {role}",
	"StatusChanged":         "set the status to {status} ({reason})",
	"TurnTaken":             "took turn {turn}",
	"TurnPassed":            "passed the turn to {holder}",
	"QuestionAsked":         "asked {to} question {id}",
	"QuestionAnswered":      "answered {id}",
	"InterventionOpened":    "opened intervention {id} for {to}",
	"InterventionAnswered":  "responded to {id}",
	"InterventionWithdrawn": "withdrew {id}",
	"DecisionProposed":      "proposed decision {id}",
	"DecisionAccepted":      "accepted {id}",
	"DecisionRejected":      "rejected {id}",
	"FindingRaised":         "raised finding {id} ({severity})",
	"FindingResolved":       "resolved {id}",
	"PlanRevised":           "wrote version {version} of the plan",
	"PlanReviewed":          "reviewed version {version}: {verdict}",
	"ApprovalsVoided":       "voided the reviews because of {id}",
	"PlanFrozen":            "froze version {version}",
	"ReceiptConfirmed":      "received {name}",
	"ReadinessDeclared":     "is ready to code",
	"WorkStarted":           "told {role} to build, in session {session}",
	"RelayFilled":           "is full, and can only be closed",
	"ModeratorStopped":      "stopped the moderator",
	"ModeratorStarted":      "started the moderator",
}

func (m message) headline() string {
	switch {
	case m.Type == "RoleJoined" && m.Agent != "":
		return fmt.Sprintf("seated %s as %s", cli.SafeLine(m.Agent), m.Role)
	case m.Type == "ApprovalsVoided" && m.Role != "":
		return fmt.Sprintf("voided the reviews because %s is a newcomer", m.Role)
	}
	return strings.NewReplacer(
		"{title}", cli.SafeLine(m.Title), "{role}", m.Role, "{session}", m.SessionID, "{status}", m.Status,
		"{reason}", strings.TrimSpace(m.Reason+" "+m.Role), "{turn}", fmt.Sprint(m.Turn), "{holder}", m.TurnHolder,
		"{to}", strings.Join(m.To, " and "), "{id}", m.RecordID, "{severity}", m.Severity,
		"{version}", fmt.Sprint(m.Version), "{verdict}", m.Verdict, "{name}", m.Name,
	).Replace(cmp.Or(headlines[m.Type], m.Type))
}
