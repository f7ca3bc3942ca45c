package acp

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Offers lists the settings that a session can have. Until the program has been started
// once its models are not known, and a model that it does not offer fails the turn instead.
func (a *Agent) Offers() []turns.Offer {
	offers := []turns.Offer{{Name: "instructions"}}
	switch known := a.models.Load(); {
	case len(a.opts.Models) > 0:
		offers = append(offers, turns.Offer{Name: "model", Choices: a.opts.Models})
	case known == nil:
		offers = append(offers, turns.Offer{Name: "model"})
	case len(*known) > 0:
		offers = append(offers, turns.Offer{Name: "model", Choices: *known})
	}
	if len(a.opts.Modes) > 0 {
		offers = append(offers, turns.Offer{Name: "mode", Choices: a.opts.Modes})
	}
	return append(offers, a.folderOffers()...)
}

// CheckSettings refuses nothing that [Agent.Offers] allows.
func (a *Agent) CheckSettings(event.Settings) *turns.SettingError { return nil }

// profile is what a process is started for. A turn with another gets a new process.
type profile struct {
	session                   uuid.UUID
	owner                     string
	model, mode, instructions string // the session's settings
	rewound                   uint64
	dir                       string // empty for the agent's
}

// profileOf checks the settings again, since the agent's options may have changed since they were stored.
func (a *Agent) profileOf(turn agent.Turn) (profile, error) {
	session, err := turns.Of(turn).Session()
	s := session.Settings
	switch {
	case err != nil:
	case s.Mode != "" && !slices.Contains(a.opts.Modes, s.Mode):
		err = failure("This session's setting mode is no longer one of the agent's modes. Change or remove it.")
	case s.Model != "" && len(a.opts.Models) > 0 && !slices.Contains(a.opts.Models, s.Model):
		err = failure("This session's setting model is no longer one of the agent's models. Change or remove it.")
	case !reflect.DeepEqual(s, event.Settings{Instructions: s.Instructions, Model: s.Model, Mode: s.Mode, Dir: s.Dir, Base: s.Base}):
		err = failure("This agent takes no settings but instructions, model, mode, dir and base. Remove the session's others.")
	case a.opts.Worktree && session.Dir == "":
		err = failure("The session got no worktree, since the embedding program wraps its agent or its turns.")
	}
	return profile{turn.SessionID(), session.Owner, s.Model, s.Mode, s.Instructions, session.Rewound, a.ownDir(session)}, err
}

// env tells the program and its tools whom they work for.
func (p profile) env() []string {
	return []string{"TURNLOG_SESSION_ID=" + p.session.String(), "TURNLOG_OWNER=" + p.owner}
}

// choice lets a setting be removed again, although the program's record keeps what was set.
type choice struct {
	Own        string `json:"own,omitzero"` // the program's, when the record was first seen
	Overridden bool   `json:"overridden,omitzero"`
}

// apply returns the value to set, or "" to leave the program's current one alone.
func (c *choice) apply(setting, current string) (want string) {
	c.Own = cmp.Or(c.Own, current)
	if want = setting; want == "" && c.Overridden {
		want = c.Own
	}
	c.Overridden = setting != ""
	return want
}
