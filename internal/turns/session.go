package turns

import "github.com/turnlog/turnlog/journal/event"

// Session is what an application has said about a session. No model can change any of it.
type Session struct {
	Owner    string
	Name     string            // the caller's own id for it, which another owner's session may share
	Metadata map[string]string // must not be modified
	Settings event.Settings
	// Dir is the folder of an agent that works in one, with its links resolved.
	Dir string
	// Rewound changes with each rewind, and is 0 before the first. An agent that keeps
	// its own record of the conversation stores it, to know when that record is out of date.
	Rewound uint64
}

// Configurable is an agent that honours settings. Any other takes none.
type Configurable interface {
	// Offers lists the settings that it takes.
	Offers() []Offer
	// CheckSettings refuses what Offers cannot express, such as a client tool with the name
	// of one of its own. It must be quick. The error is shown to the caller.
	CheckSettings(event.Settings) *SettingError
}

// Offer is a setting that an agent takes.
type Offer struct {
	Name    string   `json:"name"`
	Choices []string `json:"choices,omitzero"` // any value will do if there are none
}

// SettingError refuses a setting. Its Reason holds nothing that the caller sent.
type SettingError struct{ Setting, Reason string }
