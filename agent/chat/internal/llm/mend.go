package llm

import (
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// Mend is a change to a request that some servers need. Its name is stored, and shown to operators.
type Mend string

// The mends. One that does not apply to a request changes nothing.
const (
	NoUsage          Mend = "no stream_options"
	NoInclude        Mend = "no include"
	NoCaching        Mend = "no cache_control"
	NoTemperature    Mend = "no temperature"
	NoEffort         Mend = "no reasoning_effort"
	EffortNone       Mend = "reasoning_effort none"
	ThinkingBudget   Mend = "a budget for thinking"
	CompletionTokens Mend = "max_completion_tokens"
	NoStream         Mend = "no streaming"
	NoSystemRole     Mend = "the system prompt as a user's text"
	ShortIDs         Mend = "call ids of nine characters"
	AllReasoning     Mend = "reasoning in every answer"
	NoReasoning      Mend = "no earlier reasoning"
	StandInSignature Mend = "a stand-in for missing signatures"
	PlainSchemas     Mend = "plain tool schemas"
)

// NoField leaves out one of [Kept.Names], which a server sends but does not take back.
func NoField(name string) Mend { return Mend("no " + name) }

// Mends is a set of mends.
type Mends []Mend

// Has reports whether m is in the set.
func (all Mends) Has(m Mend) bool { return slices.Contains(all, m) }

// With returns a new set.
func (all Mends) With(more ...Mend) Mends {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(all, more))))
}

// mended applies the mends that are the same in every API. It changes req's messages in place.
func mended(opts Options, req Request) (Options, Request) {
	if req.Mends.Has(NoTemperature) {
		opts.Temperature = nil
	}
	if req.Mends.Has(NoEffort) {
		opts.Effort = ""
	}
	if req.Mends.Has(EffortNone) {
		opts.Effort = "none"
	}
	if key, isExtra := strings.CutPrefix(req.Unset, "extra."); isExtra {
		opts.Extra = maps.Clone(opts.Extra)
		delete(opts.Extra, key)
	} else if req.Unset == "max_tokens" {
		if opts.MaxTokens = 0; opts.API == "anthropic" { // which needs some
			opts.MaxTokens = minThinkingBudget
		}
	}
	if req.Mends.Has(NoSystemRole) && req.System != "" && len(req.Messages) > 0 {
		first := &req.Messages[0]
		first.Parts, req.System = slices.Insert(first.Parts, 0, Part{Text: req.System}), ""
	}
	form := anyID
	if req.Mends.Has(ShortIDs) {
		form = shortID
	} else if opts.API == "anthropic" {
		form = anthropicID
	}
	renameCalls(req.Messages, form)
	return opts, req
}

var (
	anyID       = regexp.MustCompile(`.`)
	anthropicID = regexp.MustCompile(`^[\w-]+$`)
	shortID     = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`) // the one form that every server takes
)

// renameCalls gives each call an id of its own that has the form. Some servers count from 0 in each answer.
func renameCalls(messages []Message, form *regexp.Regexp) {
	taken, renamed, uses := map[string]bool{}, map[string]string{}, map[string]int{}
	for i := range messages {
		m := &messages[i]
		for j, call := range m.Calls {
			id := call.ID
			for ; taken[id] || !form.MatchString(id); uses[call.ID]++ {
				id = fmt.Sprintf("c%08x", crc32.ChecksumIEEE(fmt.Append(nil, call.ID, " ", uses[call.ID])))
			}
			taken[id], renamed[call.ID], m.Calls[j].ID = true, id, id
		}
		if m.Role == event.RoleTool {
			m.CallID = renamed[m.CallID]
		}
	}
}
