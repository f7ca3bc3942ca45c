package registry

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxInstructionsBytes = 64 << 10
	maxPathBytes         = 4096
	maxClientTools       = 128
	maxClientToolsBytes  = 256 << 10 // of their JSON
)

// clientToolName is what every model API takes.
var clientToolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// settingRules say, by name, what any agent demands of a setting.
var settingRules = map[string]struct {
	demand string
	isKept func(s *event.Settings) bool
}{
	"instructions":     {"must be text of up to 64 KiB", func(s *event.Settings) bool { return len(s.Instructions) <= maxInstructionsBytes }},
	"model":            {"must be a name of up to 256 bytes", func(s *event.Settings) bool { return isName(s.Model) }},
	"mode":             {"must be a name of up to 256 bytes", func(s *event.Settings) bool { return isName(s.Mode) }},
	"reasoning_effort": {"must be a name of up to 256 bytes", func(s *event.Settings) bool { return isName(s.ReasoningEffort) }},
	"temperature":      {"must be a number from 0 to 2", func(s *event.Settings) bool { return *s.Temperature >= 0 && *s.Temperature <= 2 }},
	"max_tokens":       {"must be a whole number from 1 to 100,000,000", func(s *event.Settings) bool { return s.MaxTokens >= 1 && s.MaxTokens <= 1e8 }},
	"dir":              {"must be a path of up to 4,096 bytes, with no control character", func(s *event.Settings) bool { return isLine(s.Dir, maxPathBytes) }},
	"base": {
		"must be a branch, tag or commit in up to 256 bytes, with no space or colon, and no dash at its start",
		func(s *event.Settings) bool {
			return isLine(s.Base, maxNameBytes) && s.Base[0] != '-' && !strings.ContainsAny(s.Base, " :")
		},
	},
	"tools": {
		"must list up to 128 tools in up to 256 KiB, each with a name of its own (up to 64 letters, digits, _ and -), " +
			"and at most a description and an input_schema that is an object",
		func(s *event.Settings) bool { return areClientTools(s.Tools) },
	},
}

func isName(name string) bool { return name != "" && len(name) <= maxNameBytes }

func isLine(text string, limit int) bool {
	return text != "" && len(text) <= limit && !strings.ContainsFunc(text, unicode.IsControl)
}

func areClientTools(tools []event.ClientTool) bool {
	names := map[string]bool{}
	for _, tool := range tools {
		schema := tool.InputSchema
		if !clientToolName.MatchString(tool.Name) || names[tool.Name] || len(schema) > 0 && (schema[0] != '{' || depth(schema) > maxInputDepth) {
			return false
		}
		names[tool.Name] = true
	}
	encoded, err := event.Marshal(tools)
	return err == nil && len(tools) <= maxClientTools && len(encoded) <= maxClientToolsBytes
}

// Offers lists the settings that sessions of the named agent take.
func (r *Registry) Offers(agentName string) []turns.Offer { return offersOf(r.agent(agentName)) }

func offersOf(a agent.Agent) []turns.Offer {
	if configurable, ok := a.(turns.Configurable); ok {
		return configurable.Offers()
	}
	return nil
}

// changeSettings returns current with changes, each of which a must be able to honour.
func changeSettings(a agent.Agent, current event.Settings, changes map[string]json.RawMessage) (changed event.Settings, err error) {
	values := map[string]json.RawMessage{}
	if err := recode(current, &values); err != nil {
		return changed, err
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		value := json.RawMessage(bytes.ToValidUTF8(bytes.TrimSpace(changes[name]), []byte("\ufffd")))
		if _, known := settingRules[name]; !known {
			return changed, FieldError{"settings", "the keys are " + strings.Join(slices.Sorted(maps.Keys(settingRules)), ", ")}
		}
		if delete(values, name); len(value) == 0 || string(value) == "null" {
			continue
		}
		if reason := refusal(a, name, value); reason != "" {
			return changed, FieldError{"settings." + name, reason}
		}
		values[name] = value
	}
	if err := recode(values, &changed); err != nil {
		return changed, err
	}
	if configurable, ok := a.(turns.Configurable); ok {
		if refused := configurable.CheckSettings(changed); refused != nil {
			return changed, FieldError{"settings." + refused.Setting, refused.Reason}
		}
	}
	return changed, nil
}

// refusal says why a does not take a value for a setting, or is empty.
func refusal(a agent.Agent, name string, value json.RawMessage) string {
	var alone event.Settings
	if rule := settingRules[name]; recode(map[string]json.RawMessage{name: value}, &alone) != nil || !rule.isKept(&alone) {
		return rule.demand
	}
	offers := offersOf(a)
	i := slices.IndexFunc(offers, func(o turns.Offer) bool { return o.Name == name })
	if i < 0 {
		return "this session's agent does not take this setting"
	}
	var choice string
	if choices := offers[i].Choices; len(choices) > 0 && (json.Unmarshal(value, &choice) != nil || !slices.Contains(choices, choice)) {
		return "must be one of " + strings.Join(choices, ", ")
	}
	return ""
}

// recode copies from into to by way of JSON, and refuses keys that to has no field for.
func recode(from, to any) error {
	data, err := event.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(to)
}
