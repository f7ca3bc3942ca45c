package acp

import (
	"cmp"
	"encoding/json"
	"slices"
)

// methodSetModel is how a program with no config option for its model changes it, as gemini-cli does.
const methodSetModel = "session/set_model"

var (
	errOwnModel = failure("The agent could not go back to the model that it began this session with. Choose one with the setting model.")
	errModel    = failure("The agent does not take this session's setting model. Choose one that GET /v1/agents lists, or remove the setting.")
)

func (r sessionReport) currentModel() string {
	return cmp.Or(r.option("model").current(), r.Models.CurrentModelID)
}

func (r sessionReport) offeredModels() []string {
	ids := r.option("model").values()
	if ids == nil {
		for _, model := range r.Models.AvailableModels {
			ids = append(ids, model.ModelID)
		}
	}
	return ids
}

// chooseModel gives the session the model of its settings, or the program's own again.
func (c *child) chooseModel() error {
	offered := c.atOpening.offeredModels()
	c.agent.models.Store(&offered)
	want := c.memo.Model.apply(c.profile.model, c.atOpening.currentModel())
	// The operator's list may have an alias, or a model that the program takes but does not list.
	isListed := slices.Contains(offered, want)
	switch {
	case want == "":
		return nil
	case c.profile.model != "" && !isListed && len(c.agent.opts.Models) == 0:
		return errModel
	}
	method, params := methodSetModel, object{"sessionId": c.session, "modelId": want}
	if id := c.atOpening.option("model").ID; id != "" {
		method, params = c.setOption(id, want)
	}
	response, err := request[json.RawMessage](c, method, params)
	switch {
	case err != nil && c.alive.Err() != nil:
		return err
	case err == nil && (!isListed || cmp.Or(readSessionReport(response).currentModel(), want) == want):
		c.model.Store(new(cmp.Or(readSessionReport(response).currentModel(), want)))
		return nil
	case c.profile.model == "":
		return errOwnModel
	}
	return errModel
}
