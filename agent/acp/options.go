package acp

import (
	"encoding/json"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
)

// sessionReport is what a program says of its mode and model, in an update or as it opens a session.
// ACP has two ways to put each: a field of its own, and a config option of that category.
type sessionReport struct {
	CurrentModeID string
	Modes         struct {
		CurrentModeID  string
		AvailableModes []struct{ ID string }
	}
	Models struct {
		CurrentModelID  string
		AvailableModels []struct{ ModelID string }
	}
	ConfigOptions []configOption
}

type configOption struct {
	ID, Category string
	CurrentValue any // not a string in every category
	Options      []struct {
		Value   string
		Options []struct{ Value string } // if it is a group
	}
}

func readSessionReport(data json.RawMessage) (report sessionReport) {
	_ = json.Unmarshal(data, &report) // What is malformed counts as not said.
	return report
}

func (r sessionReport) option(category string) configOption {
	if i := slices.IndexFunc(r.ConfigOptions, func(o configOption) bool { return o.Category == category }); i >= 0 {
		return r.ConfigOptions[i]
	}
	return configOption{}
}

func (o configOption) current() string {
	value, _ := o.CurrentValue.(string)
	return value
}

func (o configOption) values() (values []string) {
	for _, choice := range o.Options {
		if choice.Value != "" {
			values = append(values, choice.Value)
		}
		for _, member := range choice.Options {
			values = append(values, member.Value)
		}
	}
	return values
}

// setOption is the request that changes a config option. Its response says what came of it.
func (c *child) setOption(id, value string) (method string, params object) {
	return sdk.AgentMethodSessionSetConfigOption, object{"sessionId": c.session, "configId": id, "value": value}
}
