package acp

import (
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/internal/rules"
)

// Claude Code's shell keeps its folder from one call to the next and does not report it, and an unknown
// program's may too. After a cd, the same line may therefore mean other files, until the process goes.

// hasFreshShells are the programs that start each command in a folder that they report.
var hasFreshShells = []string{codex, zedCodex, opencode, geminiCLI}

func (r *recorder) usesKeptShell(call *toolCall) bool {
	return call.first.Kind == sdk.ToolKindExecute && !slices.Contains(hasFreshShells, r.namer.program)
}

// noteMove is for a call that is let through, or has run unasked.
func (r *recorder) noteMove(call *toolCall) {
	if r.usesKeptShell(call) && !r.shellMoved.Load() && rules.Describe(call.RawInput).MayLeave(r.dir) {
		r.shellMoved.Store(true)
	}
}
