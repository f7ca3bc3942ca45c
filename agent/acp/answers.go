package acp

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/rules"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

var askAgain = agent.Result{
	Text:    "The tool was not run: the agent's process had been stopped. It did not report the call's input or folder, so it has to ask again.",
	IsError: true,
}

// answers are those to the gates that an earlier process left open.
type answers []turns.Answer

type toldAnswer struct {
	Call   string `json:"call"`
	Input  any    `json:"input"`
	Answer string `json:"answer"`
	Reason string `json:"reason,omitzero"`
}

// prompt tells a new process the answers. It repeats the turn's input, which a program may not have saved.
func (as answers) prompt(input []event.Block) string {
	var text strings.Builder
	text.WriteString("<answered_calls>\nYou were stopped while tool calls waited for the user's approval. These calls have not run, whatever " +
		"your record says of them, and any other that was running was cut off. Your shell is a new one, so no earlier cd holds. " +
		"Here are the user's answers, one JSON object a line.\n")
	for _, a := range as {
		told := toldAnswer{Call: a.Call.Name, Input: a.Call.Input, Answer: "denied", Reason: a.Reason}
		if a.Call.Summary != "" {
			told.Call = titled(a.Call.Name, a.Call.Summary)
		}
		if len(a.Call.Input) > maxPastTextBytes {
			told.Input = startOf(string(a.Call.Input), maxPastTextBytes)
		}
		if a.Approved {
			told.Answer = "approved"
		} else if a.TimedOut {
			told.Answer = "denied, because nobody answered in time"
		}
		text.WriteString(quoted(told))
	}
	text.WriteString("Each input is as the user was shown it, and may have fields that you did not give. Make each approved call again, with " +
		"exactly the arguments that you gave it before, unless you have done so since. Do not make a denied one. Then go on with your work.\n")
	if asked := event.TextOf(input); asked != "" {
		text.WriteString(quoted(object{"the_user_had_asked": startOf(asked, maxPastTextBytes)}))
	}
	return text.String() + "</answered_calls>\n"
}

// settle finishes the calls that the answers leave nothing to wait for, and keeps the approvals of the others.
func (r *recorder) settle(as answers) {
	r.do(func() {
		for _, a := range as {
			switch {
			case a.Finished:
				continue
			case !a.Approved:
				r.turn.Finish(a.Call.ID, deniedFor(a.Reason))
			case a.Digest == "":
				r.turn.Finish(a.Call.ID, askAgain)
			default:
				r.approvals, r.reserved = append(r.approvals, a), append(r.reserved, a.Call.ID)
				continue
			}
			r.hasResult = true
		}
	})
}

// propose describes the request that call is making, and gives it the approval that was kept for it, if there is one.
// Unless the turn has the call already, it then takes the approved call's place, so that the conversation shows one.
func (r *recorder) propose(call *toolCall, digest string) turns.Proposal {
	proposal := turns.Proposal{Diffs: call.changes, Digest: digest}
	if i := slices.IndexFunc(r.approvals, func(a turns.Answer) bool { return a.Digest == digest }); i >= 0 {
		proposal.Repeats = r.approvals[i].Call.ID
		r.approvals = slices.Delete(r.approvals, i, i+1)
		if !call.inTurn {
			call.key = proposal.Repeats
		}
	}
	return proposal
}

// digest is the same for two requests if their folder, tool, input, title and changes are. It is empty
// if the program does not report all of the input: then requests that look alike may do different things.
func (r *recorder) digest(call *toolCall, req permissionRequest, described *rules.Call) string {
	program, input := r.namer.program, canonical(call.RawInput)
	server, _ := r.namer.mcpTool(call.first)
	isOpencodeCommand := program == opencode && call.first.Kind == sdk.ToolKindExecute
	switch envelope, _ := input.(object); {
	case input == nil, described.Moved,
		program == codex && server == "" && readCodexMeta(req.Meta).IsMCPApproval, // It is tied to no call.
		isOpencodeCommand && rules.Describe(call.arguments).Command == "":         // Only those have its folder.
		return ""
	case program == zedCodex: // These differ each time.
		maps.DeleteFunc(envelope, func(key string, _ any) bool {
			return slices.Contains([]string{"id", "call_id", "approval_id", "turn_id", "started_at_ms"}, key)
		})
	}
	if server != "" || isOpencodeCommand { // The request may have only a part of them, or a question about them.
		input = []any{input, canonical(call.arguments)}
	}
	request, _ := event.Marshal([]any{r.dir, described.Dir, call.name, input, call.Title, call.askedPaths, call.changes}) // They were decoded from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(request))
}

// canonical decodes an input, since the order of its keys means nothing. It is nil for a blank one.
func canonical(raw json.RawMessage) (input any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if isBlank(raw) || decoder.Decode(&input) != nil {
		return nil
	}
	return input
}

// freeKey is the turn's id for a new call. Programs count their ids afresh, and must not revise a call that was approved.
func (r *recorder) freeKey(id string) string {
	for slices.Contains(r.reserved, id) || slices.ContainsFunc(r.calls, func(c *toolCall) bool { return c.key == id }) {
		id += "_"
	}
	return id
}
