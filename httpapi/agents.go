package httpapi

import (
	"net/http"
	"slices"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/registry"
)

type agentList struct {
	Agents []agentRow `json:"agents"`
}

type agentRow struct {
	registry.Agent
	Settings []turns.Offer `json:"settings,omitempty" jsonschema:"Those that the caller may give the agent's sessions. One without choices takes any value."`
}

func (h *Handler) agents(c *call) error {
	rows := []agentRow{}
	if h.registryExtras == nil {
		return c.reply(http.StatusOK, agentList{rows})
	}
	for _, a := range h.registryExtras.Agents() {
		if !c.caller.mayUse(a) {
			continue
		}
		row := agentRow{Agent: a}
		if editor := h.editor(); editor != nil {
			row.Settings = slices.DeleteFunc(slices.Clone(editor.Offers(a.Name)), func(o turns.Offer) bool { return !c.caller.maySet(a, o.Name) })
		}
		rows = append(rows, row)
	}
	return c.reply(http.StatusOK, agentList{rows})
}
