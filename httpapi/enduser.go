package httpapi

import (
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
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
	if !isFork || wanted.Agent != "" {
		agent := c.handler.agentForOwners(wanted.Agent)
		wanted.Agent, c.policy = agent.Name, agent.Owners
	}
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
	return c.admitCopy()
}

// admitCopy charges a fork for its source's events, or forks of a long session could fill the store. Files are shared, and cost nothing.
func (c *call) admitCopy() (err error) {
	var bytes int64
	for end := (reader.PageEnd{}); !end.Done; {
		if end, err = c.handler.plainReader.Journal(c.session, end.Next, maxLimit, func(e reader.Entry) { bytes += int64(len(e.Event)) }); err != nil {
			return StoreReadError{"journal", err}
		}
	}
	return c.admitUpload(bytes)
}

func (c *call) admitChanges(changes registry.Changes) error {
	switch {
	case !c.caller.EndUser:
		return nil
	case c.policy == nil:
		return errNotForOwners
	case len(changes.Metadata) > 0:
		return forbidden("end users cannot set metadata")
	}
	for setting := range changes.Settings {
		if !c.policy.MaySet(setting) {
			return forbidden("end users can change only the settings that GET /v1/agents shows them")
		}
	}
	return nil
}

func (c *call) admitAnswer(response event.GateResponse) error {
	approves := response.Action == event.ActionApprove || response.Action == event.ActionApproveAlways
	if approves && c.caller.EndUser && (c.policy == nil || c.policy.StaffApproves) {
		return forbidden("end users cannot approve this agent's tools")
	}
	return nil
}

func (c *call) admitTurn() error {
	if tokens := c.handler.quotas.tokens; tokens != nil {
		if err := c.charge(tokens, 0, "you have used your model tokens for the day"); err != nil {
			return err
		}
	}
	return c.charge(c.handler.quotas.turns, 1, "you have started too many turns in a minute")
}

func (c *call) admitUpload(bytes int64) error {
	return c.charge(c.handler.quotas.uploads, bytes, "you have sent too many bytes in a day")
}
