package event

import "encoding/json"

// Settings are what one session asks of its agent. A zero field leaves the choice to the agent.
type Settings struct {
	// Instructions follow the agent's system prompt. They are never part of an event.
	Instructions    string       `json:"instructions,omitzero"`
	Model           string       `json:"model,omitzero"`
	Temperature     *float64     `json:"temperature,omitzero"`
	MaxTokens       int          `json:"max_tokens,omitzero"`
	ReasoningEffort string       `json:"reasoning_effort,omitzero"`
	Mode            string       `json:"mode,omitzero"`
	Tools           []ClientTool `json:"tools,omitempty"`
	Dir             string       `json:"dir,omitzero"`  // the folder to work in
	Base            string       `json:"base,omitzero"` // the commit that a worktree starts from
}

// ClientTool is a tool that the session's client runs. A call of it opens a [ClientToolGate].
type ClientTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	InputSchema json.RawMessage `json:"input_schema,omitzero"`
}
