package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/mcpclient"
	"github.com/turnlog/turnlog/internal/checkup"
	"github.com/turnlog/turnlog/internal/proc"
	"github.com/turnlog/turnlog/journal/event"
)

// Check is for "turnlog doctor". It tries the tool servers, starts the program, opens a session
// in its mode and asks its model for a word. Whatever the program asks leave for is denied.
func (a *Agent) Check(ctx context.Context) []checkup.Finding {
	servers := a.checkToolServers(ctx) // first, since one may not bear the program's copy beside it
	return slices.Concat(a.folders.Check(ctx), a.checkProgram(ctx), servers)
}

// checkToolServers connects to them itself: ACP does not report whether the program could.
func (a *Agent) checkToolServers(ctx context.Context) []checkup.Finding {
	if deadline, ok := ctx.Deadline(); ok { // A silent server leaves the program half the time.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	findings := make([]checkup.Finding, len(a.opts.ToolServers))
	var checks sync.WaitGroup
	for i, server := range a.opts.ToolServers {
		program := a.spec
		program.Command, program.Env = server.Command, slices.Concat(program.Env, server.Env)
		checks.Go(func() {
			findings[i], _ = mcpclient.Check(ctx, mcpclient.Options{Server: server, Program: program, Transport: http.DefaultTransport})
		})
	}
	checks.Wait()
	return findings
}

func (a *Agent) checkProgram(ctx context.Context) []checkup.Finding {
	program := checkup.Finding{Part: "program " + a.spec.Command[0]}
	turn := &trial{id: uuid.New()}
	c, err := a.startTrial(ctx, turn.id)
	if err != nil {
		cause := proc.LikelyCause(nil, err)
		program.Outcome, program.Detail, program.Words, program.Next = checkup.Broken, cause.What, err.Error(), cause.Next
		return []checkup.Finding{program}
	}
	defer c.stop()
	if err := c.handshake(ctx, turn); err != nil {
		if ctx.Err() != nil {
			err = c.startFailure(errStartTimeout)
		}
		return []checkup.Finding{c.broken(program.Part, err, "")}
	}
	program.Detail = "It opened a session."
	if info := c.hello.AgentInfo; info != nil {
		program.Detail = fmt.Sprintf("%s %s opened a session.", info.Name, info.Version)
	}
	return []checkup.Finding{program, a.approvals(c.mode.current()), c.checkModel(ctx, turn)}
}

// startTrial starts a process that trusts no server, and that reports a model's error where it would retry for minutes.
func (a *Agent) startTrial(ctx context.Context, id uuid.UUID) (*child, error) {
	spec := a.spec
	spec.Env = slices.Concat(spec.Env, []string{"CLAUDE_CODE_MAX_RETRIES=1"})
	c, err := a.start(ctx, profile{session: id}, spec, nil, func(bool) {})
	if err == nil {
		c.servers = slices.Clone(c.servers)
		for i := range c.servers {
			c.servers[i].Trusted = false
		}
	}
	return c, err
}

func (a *Agent) approvals(mode string) checkup.Finding {
	finding := checkup.Finding{Part: "approvals", Detail: "It asks before it acts."}
	if mode != "" {
		finding.Detail = fmt.Sprintf("It asks before it acts, in its mode %q.", mode)
	}
	if warning := a.Warning(); warning != "" {
		finding.Outcome = checkup.Warning
		finding.Detail, finding.Next = splitAdvice(warning)
	}
	return finding
}

func (c *child) checkModel(ctx context.Context, turn *trial) checkup.Finding {
	const part = "model"
	err := c.prompt(ctx, turn, nil)
	answer := turn.answer()
	switch {
	case ctx.Err() != nil:
		err = failure("Its model did not answer in time. Check that the agent can reach its model server, and that its key is good.")
	case err == nil && answer == "":
		err = failure("Its model said nothing. Check the model's name and key in the agent's own settings.")
	case err == nil:
		start, _ := event.Fit(answer, 80)
		return checkup.Finding{Part: part, Detail: fmt.Sprintf("It answered %q.", start)}
	}
	return c.broken(part, err, answer)
}

// broken stops the program, and reports err with all that the program said.
func (c *child) broken(part string, err error, said string) checkup.Finding {
	c.stop()
	finding := checkup.Finding{Part: part, Outcome: checkup.Broken, Detail: err.Error()}
	if known, ok := errors.AsType[*agent.Failure](err); ok {
		finding.Detail, finding.Next = splitAdvice(known.Message)
	}
	words := []string{strings.TrimSpace(c.process.Stderr()), said, *cmp.Or(c.lastRefusal.Load(), new(string))}
	finding.Words = strings.Join(slices.DeleteFunc(words, func(s string) bool { return s == "" }), "\n")
	return finding
}

// splitAdvice parts one of our messages from its last sentence, which says what to do.
func splitAdvice(message string) (what, next string) {
	if i := strings.LastIndex(message, ". "); i >= 0 {
		return message[:i+1], message[i+2:]
	}
	return message, ""
}
