// Package checkup is what agents report to "turnlog doctor".
package checkup

import "context"

// Checker is an agent that can try out its parts without a session.
type Checker interface {
	// Check reports on each part, and leaves no process of its own behind.
	Check(ctx context.Context) []Finding
}

// Outcome says how a part did.
type Outcome int

// The outcomes, from best to worst.
const (
	Works   Outcome = iota
	Warning         // it works, but not as the operator may expect
	Broken
)

// Finding is the result of trying one part. It is for the operator alone: any field
// may quote a key or hold control characters, which whoever prints it must mask.
type Finding struct {
	Part    string // such as "model qwen3" or "tool server files"
	Outcome Outcome
	Detail  string // what was seen, or the cause
	Words   string // a child's standard error, or a provider's own message
	Next    string // what to do about it
}
