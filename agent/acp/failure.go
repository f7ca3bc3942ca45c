package acp

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
)

// JSON-RPC error codes that ACP gives a meaning.
const (
	codeAuthRequired       = -32000
	codeUnsupportedVersion = -32022
)

// Reasons for a process to go that explain puts into words, once its last ones are known.
var (
	errExited       = errors.New("the program closed its pipe")
	errStartTimeout = fmt.Errorf("the program's start: %w", context.DeadlineExceeded)
)

var (
	errStopped        = failure("The agent was stopped.")
	errVersion        = failure("The agent does not speak version 1 of the Agent Client Protocol. Install a release that does.")
	errNoHTTPTools    = failure("The agent cannot use MCP servers over HTTP, and this session has one.")
	errLogin          = failure("The agent needs a login or an API key. Log in with the agent's own command, as the user that runs the server, then send the input again.")
	errIgnoredCancel  = failure("The agent ignored the interrupt and was stopped. The next input starts it again.")
	errMessageTooLong = failure("The agent sent a message of over 10 MiB and was stopped. The next input starts it again.")
)

func failure(message string) error { return &agent.Failure{Message: message} }

func cannotStart(err error) error {
	if errors.Is(err, errStopped) {
		return err
	}
	cause := proc.LikelyCause(nil, err)
	return &agent.Failure{Message: "The agent did not start. " + cause.What + " " + cause.Next, Cause: err}
}

// startFailure explains why a program that ran never opened its session.
func (c *child) startFailure(why error) error {
	message := "The agent did not start. "
	if errors.Is(why, errStartTimeout) {
		message = "The agent did not start in time. "
	}
	cause := proc.LikelyCause(c.process, why)
	return failure(message + cause.What + " " + cause.Next)
}

// explain turns a request's error into words for the user. Of the program's own error only the
// code is kept, also for the log: its text may quote the prompt or a key, and is only matched.
func (c *child) explain(method string, err error) error {
	var code int
	if refusal, ok := errors.AsType[*sdk.RequestError](err); ok {
		code = refusal.Code
		if c.alive.Err() == nil {
			c.lastRefusal.Store(new(refusal.Error()))
		}
	}
	switch {
	case code == codeAuthRequired:
		c.quit(errLogin) // it may read its credentials only when it starts
		return errLogin
	case code == codeUnsupportedVersion:
		return errVersion
	case c.alive.Err() != nil:
		return c.explainEnd(method)
	}
	return failure(fmt.Sprintf("The agent answered %s with error %d. %s", method, code, advice(method, err.Error())))
}

// causes are the usual ones behind an error. Programs give them all the same code, so their words have to do.
var causes = []struct {
	words       *regexp.Regexp
	guess, next string
}{
	{regexp.MustCompile(`(?i)quota|rate.limit|too many requests|credit balance`), "its model's rate limit or quota is used up", "Wait, or raise the limit."},
	{regexp.MustCompile(`(?i)api.key|unauthori[sz]ed|authentication`), "its model server refused its key", "Check the key, or log in again."},
	{regexp.MustCompile(`(?i)context.(length|size|window)|(prompt|input) is too long`), "the conversation is too long for its model", "Start a new session."},
	{regexp.MustCompile(`(?i)model.{0,80}(not.?found|does not exist)|unknown model`), "its model server knows no such model", "Check the model's name in its settings."},
	{regexp.MustCompile(`(?i)(cannot|unable to) connect|connection refused|fetch failed|error sending request|ECONNREFUSED`), "it cannot reach its model server", "Check the address and the network."},
}

func advice(method, words string) string {
	for _, cause := range causes {
		if cause.words.MatchString(words) {
			return "It seems that " + cause.guess + ". " + cause.next
		}
	}
	if method == sdk.AgentMethodSessionPrompt {
		return "Check its model, key and quota, or see its own log."
	}
	return "Check its configuration, or see its own log."
}

func (c *child) explainEnd(method string) error {
	why := context.Cause(c.alive)
	switch {
	case errors.Is(why, context.Canceled):
		return errStopped
	case errors.Is(why, errExited) && method == sdk.AgentMethodSessionPrompt:
		return failure(fmt.Sprintf("The agent exited with code %d in the middle of the turn. The next input starts it again.", c.process.Stop()))
	case errors.Is(why, errExited), errors.Is(why, errStartTimeout):
		return c.startFailure(why)
	}
	return why
}

// stopFailure is nil for a turn that ended well. That includes "cancelled", with which codex ends a turn after a denial.
func stopFailure(reason sdk.StopReason) error {
	switch reason {
	case sdk.StopReasonMaxTokens:
		return failure("The agent reached its limit on tokens before it had finished.")
	case sdk.StopReasonMaxTurnRequests:
		return &agent.Failure{Kind: "tool_limit", Message: "The agent reached its limit on model requests in one turn. Send more input to go on."}
	case sdk.StopReasonRefusal:
		return failure("The agent refused to go on with this input.")
	}
	return nil
}
