package view

// Spent is what a session's ended turns have used.
type Spent struct {
	InputTokens  int64    `json:"input_tokens,omitzero" jsonschema:"With those read from a cache and written to it."`
	OutputTokens int64    `json:"output_tokens,omitzero"`
	Cost         *float64 `json:"cost,omitzero" jsonschema:"In US dollars. Absent if it is known for no turn."`
}

// Grouping says what the rows of a [Usage] stand for.
type Grouping string

// The groupings.
const (
	BySession Grouping = "session"
	ByOwner   Grouping = "owner"
	ByAgent   Grouping = "agent"
	ByModel   Grouping = "model"
	ByDay     Grouping = "day" // in UTC
)

// Usage is a report of what turns have used.
type Usage struct {
	Rows      []UsageRow `json:"rows"`
	Total     UsageSum   `json:"total" jsonschema:"With the rows that were left out."`
	Truncated bool       `json:"truncated,omitzero" jsonschema:"There are more rows than the limit."`
}

// UsageRow is one group of a [Usage].
type UsageRow struct {
	Key   string `json:"key" jsonschema:"Empty for sessions with no owner, and for turns whose model is not known."`
	Title string `json:"title,omitzero" jsonschema:"Of the session, if the rows are sessions."`
	UsageSum
}

// UsageSum adds up ended turns.
type UsageSum struct {
	Turns         int      `json:"turns"`
	InputTokens   int64    `json:"input_tokens" jsonschema:"With those read from a cache and written to it."`
	OutputTokens  int64    `json:"output_tokens"`
	Cost          *float64 `json:"cost,omitzero" jsonschema:"In US dollars. Absent if it is known for no turn."`
	UnpricedTurns int      `json:"unpriced_turns,omitzero" jsonschema:"Turns that used tokens at an unknown cost, which cost leaves out."`
}
