package httpapi

import (
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// This file has what an end user may ask for. A handler calls one of the admit methods for every caller, just before it acts.

var errNotForOwners = forbidden("end users can use only the agents that GET /v1/agents shows them")

func (c Caller) mayUse(a registry.Agent) bool { return !c.EndUser || a.Owners != nil }

func (c Caller) maySet(a registry.Agent, setting string) bool {
	return !c.EndUser || a.Owners.MaySet(setting)
}

// agentForOwners finds an agent that end users may use. With no name, it is the first.
func (h *Handler) agentForOwners(name string) registry.Agent {
	if h.registryExtras != nil {
		agents := h.registryExtras.Agents()
		if i := slices.IndexFunc(agents, func(a registry.Agent) bool { return a.Owners != nil && (name == "" || name == a.Name) }); i >= 0 {
			return agents[i]
		}
	}
	return registry.Agent{}
}

// admitSession gives a new session or a fork the caller's owner, and an end user's its agent and metadata.
func (c *call) admitSession(wanted *registry.NewSession) error {
	if c.caller.Owner == "" {
		return nil
	}
	if wanted.Owner != "" && wanted.Owner != c.caller.Owner {
		return errWrongOwner
	}
	if wanted.Owner = c.caller.Owner; !c.caller.EndUser {
		return nil
	}
	isFork := c.session != uuid.Nil
	if !isFork {
		c.agent = c.handler.agentForOwners(wanted.Agent)
	} else if wanted.Agent != "" && wanted.Agent != c.agent.Name { // It would bring along settings that they may not give that agent.
		return forbidden("an end user's fork keeps its source's agent")
	}
	wanted.Agent = c.agent.Name
	if err := c.admitChanges(wanted.Changes); err != nil {
		return err
	}
	wanted.Metadata = map[string]*string{}
	for key, value := range c.metadata {
		wanted.Metadata[key] = &value
	}
	if len(wanted.Blocks) > 0 {
		if err := c.admitTurn(); err != nil {
			return err
		}
	}
	if err := c.charge(c.handler.quotas.sessions, 1, "you have made too many sessions in a minute"); err != nil || !isFork {
		return err
	}
	return c.admitStoredAgain(c.eventBytes)
}

func (c *call) admitChanges(changes registry.Changes) error {
	switch {
	case !c.caller.EndUser:
		return nil
	case c.agent.Owners == nil:
		return errNotForOwners
	case len(changes.Metadata) > 0:
		return forbidden("end users cannot set metadata")
	}
	for setting := range changes.Settings {
		if !c.agent.Owners.MaySet(setting) {
			return forbidden("end users can change only the settings that GET /v1/agents shows them")
		}
	}
	if len(changes.Settings) > 0 && c.session != uuid.Nil {
		return c.admitStoredAgain(c.settingsBytes)
	}
	return nil
}

func (c *call) admitAnswer(response event.GateResponse) error {
	approves := response.Action == event.ActionApprove || response.Action == event.ActionApproveAlways
	if c.caller.EndUser && (c.agent.Owners == nil || c.agent.Owners.StaffApproves) {
		if approves {
			return forbidden("end users cannot approve this agent's tools")
		}
		delete(response.Values, "payload") // A remote agent might read an approval in it.
	}
	return c.checkTokens() // Any answer sets the model going again.
}

func (c *call) checkTokens() error {
	if c.handler.quotas.tokens == nil {
		return nil
	}
	return c.charge(c.handler.quotas.tokens, 0, "you have used your model tokens for the day")
}

func (c *call) admitRewind(to registry.Rewind) error {
	if err := c.admitTurn(); err != nil || len(to.Blocks) > 0 {
		return err
	}
	return c.admitStoredAgain(func() (int, error) { return c.inputBytes(to.TurnID) })
}

func (c *call) admitTurn() error {
	if err := c.checkTokens(); err != nil {
		return err
	}
	return c.charge(c.handler.quotas.turns, 1, "you have started too many turns in a minute")
}

func (c *call) admitUpload(bytes int64) error {
	return c.charge(c.handler.quotas.uploads, bytes, "you have sent too many bytes in a day")
}
