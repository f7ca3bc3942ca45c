package demo

import (
	"context"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Offers takes the settings of a chat agent, with any value. "/session" shows them.
func (Agent) Offers() []turns.Offer {
	return []turns.Offer{{Name: "instructions"}, {Name: "model"}, {Name: "temperature"}, {Name: "max_tokens"}, {Name: "reasoning_effort"}, {Name: "tools"}}
}

// CheckSettings keeps the names of the script's own tools.
func (Agent) CheckSettings(settings event.Settings) *turns.SettingError {
	if hasTool(settings, "deploy") || hasTool(settings, "ask_user") {
		return &turns.SettingError{Setting: "tools", Reason: "deploy and ask_user are the agent's own tools"}
	}
	return nil
}

func hasTool(settings event.Settings, name string) bool {
	return slices.ContainsFunc(settings.Tools, func(tool event.ClientTool) bool { return tool.Name == name })
}

func callClient(ctx context.Context, turn turns.Turn, name string) error {
	session, err := turn.Session()
	if err != nil {
		return err
	}
	if !hasTool(session.Settings, name) {
		return &agent.Failure{Message: "The demo agent needs the name of a tool in the session's setting tools."}
	}
	return useTool(turn, agent.ToolCall{Name: name}, func(id string) (agent.Result, error) { return turn.CallClient(ctx, id) })
}

// describe tells only the size of the instructions, which end users must not see.
func describe(turn turns.Turn) error {
	session, err := turn.Session()
	if err != nil {
		return err
	}
	size := len(session.Settings.Instructions)
	session.Settings.Instructions = ""
	text, err := event.Marshal(map[string]any{
		"owner": session.Owner, "metadata": session.Metadata, "settings": session.Settings, "instructions_bytes": size,
	})
	turn.Text(string(text))
	return err
}
