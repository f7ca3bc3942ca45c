package chat

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// settingFields are, by setting, the fields that carry it in the three APIs.
var settingFields = map[string][]string{
	"instructions":     {"instructions", "system"},
	"temperature":      {"temperature"},
	"max_tokens":       {"max_tokens", "max_completion_tokens", "max_output_tokens"},
	"reasoning_effort": {"reasoning_effort", "reasoning.effort", "output_config.effort", "thinking.type"},
}

// Offers lists the settings that a session may have. It is for the registry.
// One that Extra would overwrite is not offered.
func (a *Agent) Offers() []turns.Offer {
	offers := []turns.Offer{{Name: "model", Choices: a.models}, {Name: "tools"}}
	for _, name := range slices.Sorted(maps.Keys(settingFields)) {
		if !slices.ContainsFunc(settingFields[name], func(path string) bool { return hasField(a.opts.Extra, path) }) {
			offers = append(offers, turns.Offer{Name: name})
		}
	}
	return offers
}

func hasField(fields map[string]any, path string) bool {
	key, rest, isNested := strings.Cut(path, ".")
	value, isSet := fields[key]
	if inner, isTable := value.(map[string]any); isNested && isTable {
		return hasField(inner, rest)
	}
	return isSet
}

// CheckSettings keeps the names of the agent's own tools from the client's. It is for the registry.
func (a *Agent) CheckSettings(settings event.Settings) *turns.SettingError {
	for _, tool := range settings.Tools {
		if own := a.claim(tool.Name, a.servers); own != "" {
			return &turns.SettingError{Setting: "tools", Reason: "the agent keeps the name " + own + " for its own tools"}
		}
	}
	return nil
}

// withSettings returns the agent as one session has it. The copy shares a's tool servers, connections and memory.
func (a *Agent) withSettings(settings event.Settings) *Agent {
	own := *a
	o := &own.opts
	if slices.Contains(a.models, settings.Model) { // The operator may have withdrawn it.
		o.Model = settings.Model
	}
	if o.SystemPrompt != "" && settings.Instructions != "" {
		o.SystemPrompt += "\n\n"
	}
	o.SystemPrompt += settings.Instructions
	o.Temperature = cmp.Or(settings.Temperature, o.Temperature)
	o.MaxTokens = cmp.Or(settings.MaxTokens, o.MaxTokens)
	o.ReasoningEffort = cmp.Or(strings.ToLower(strings.TrimSpace(settings.ReasoningEffort)), o.ReasoningEffort)
	own.model = a.model.With(o.Model, o.Temperature, o.MaxTokens, o.ReasoningEffort)
	return &own
}
