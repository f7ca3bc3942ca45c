// Package doctor is "turnlog doctor", which tries the agents, the replica and the webhooks that "turnlog serve" would use.
//
// It binds no address and opens no store, so it can run beside a server. It is the one place
// where a child's standard error and a provider's words are shown, and all of it passes a mask.
package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/serve"
	"github.com/turnlog/turnlog/internal/checkup"
	"github.com/turnlog/turnlog/internal/replica"
	"github.com/turnlog/turnlog/internal/webhook"
)

// stopGrace is how long a check may outlast its time, to end its processes.
const stopGrace = 15 * time.Second

// Command is "turnlog doctor".
type Command struct {
	Timeout time.Duration `default:"90s" env:"-" config:"-" placeholder:"DURATION" help:"Give each agent this long (${default})."`
	Serve   serve.Command `embed:""`
}

// BeforeReset is called by kong before the config file is read, whose mistakes are findings here.
func (c *Command) BeforeReset() error {
	c.Serve.AgentFlags.Tolerate()
	return nil
}

// Validate is called by kong once the flags are parsed.
func (c *Command) Validate() error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be above zero")
	}
	return nil
}

// Run prints the findings, and fails if any is broken.
func (c *Command) Run(ctx context.Context) error {
	flags := &c.Serve.AgentFlags
	replicaKeys := replica.Secrets(c.Serve.Replica)
	attempts, mistakes := flags.OpenEach(config.Host{Token: c.Serve.Token, JWTSecret: c.Serve.JWTSecret, Secrets: replicaKeys, Log: zerolog.Nop()})
	out := &report{to: os.Stdout, mask: newMask(append(flags.Secrets(), c.Serve.Token, c.Serve.JWTSecret), flags.Values(), os.Environ())}
	if findings := append(setupFindings(mistakes), c.checkTLS()...); len(findings) > 0 {
		out.heading("Settings")
		out.findings(findings)
	}
	if c.Serve.Replica != "" {
		out.heading("Replica")
		ctx, cancel := context.WithTimeout(ctx, c.Timeout)
		out.findings(replica.Check(ctx, c.Serve.Replica, c.Serve.Data))
		cancel()
	}
	for _, hook := range flags.Webhooks() {
		out.heading("Webhook " + hook.Name)
		out.findings(webhook.Try(ctx, hook))
	}

	// The agents are tried side by side, and reported in their order.
	var checks sync.WaitGroup
	defer checks.Wait()
	places := make(chan struct{}, flags.MaxAgentProcesses)
	results := make([]chan []checkup.Finding, len(attempts))
	for i, attempt := range attempts {
		results[i] = make(chan []checkup.Finding, 1)
		checks.Go(func() {
			places <- struct{}{}
			defer func() { <-places }()
			results[i] <- append(setupFindings(attempt.Errors), c.check(ctx, attempt)...)
		})
	}
	for i, attempt := range attempts {
		out.heading("Agent " + attempt.Name + " (" + attempt.Kind + ")")
		findings := <-results[i]
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		out.findings(findings)
	}
	return out.conclude()
}

func setupFindings(errs []error) (findings []checkup.Finding) {
	for _, err := range errs {
		findings = append(findings, checkup.Finding{
			Part: "setup", Outcome: checkup.Broken, Detail: err.Error(), Next: `Correct this first: "turnlog serve" does not start with it.`,
		})
	}
	return findings
}

func (c *Command) checkTLS() []checkup.Finding {
	if c.Serve.TLSCert == "" {
		return nil
	}
	finding := checkup.Finding{Part: "certificate"}
	switch pair, err := tls.LoadX509KeyPair(c.Serve.TLSCert, c.Serve.TLSKey); {
	case err != nil:
		finding.Outcome, finding.Detail, finding.Next = checkup.Broken, err.Error(), "Give --tls-cert and --tls-key a PEM certificate and its key."
	case time.Now().After(pair.Leaf.NotAfter):
		finding.Outcome, finding.Detail, finding.Next = checkup.Broken, "It expired on "+pair.Leaf.NotAfter.Format(time.DateOnly)+".", "Renew it."
	default:
		finding.Detail = "It is valid until " + pair.Leaf.NotAfter.Format(time.DateOnly) + "."
	}
	return []checkup.Finding{finding}
}

// check tries one agent and closes it. If even that hangs, its keepers end its processes when we exit.
func (c *Command) check(ctx context.Context, attempt config.Attempt) []checkup.Finding {
	checker, ok := attempt.Agent.(checkup.Checker)
	if attempt.Agent == nil || ctx.Err() != nil {
		return nil
	} else if !ok {
		return []checkup.Finding{{Part: "script", Detail: "It needs no model and no program."}}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	done := make(chan []checkup.Finding, 1)
	go func() {
		findings := checker.Check(ctx)
		if closer, ok := checker.(io.Closer); ok {
			_ = closer.Close() // It has run no session, so nothing can be lost.
		}
		done <- findings
	}()
	select {
	case findings := <-done:
		return findings
	case <-time.After(c.Timeout + stopGrace):
		return []checkup.Finding{{Part: "check", Outcome: checkup.Broken, Detail: "It did not end in time.", Next: "Try again with a longer --timeout."}}
	}
}
