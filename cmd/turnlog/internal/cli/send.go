package cli

import (
	"context"
	"strings"

	"github.com/google/uuid"
)

const newSession = "new"

type sendCommand struct {
	waitFlags
	Session string   `arg:"" offers:"new" help:"A session's id, the start of it, or 'new'."`
	Text    []string `arg:"" optional:"" help:"The input. With -, or with neither text nor files, standard input is read."`

	Attach []string `env:"-" sep:"none" placeholder:"FILE" help:"Upload a file and attach it. It can be repeated."`
	newSessionFlags
	Key *string `name:"idempotency-key" env:"-" placeholder:"KEY" help:"Send once, however often this command is run with the key in 24 hours."`
}

func (sendCommand) Help() string {
	return `Success means that the input is stored. If a turn is running, the input runs after it.
With --wait, standard output gets the answer alone, and the exit code tells how the turn ended:
0 done, 3 failed, 4 interrupted or cancelled, 5 not ended within --timeout,
6 done with a denied call, given --fail-on-deny.

Examples:

  turnlog send new 'Hello' --wait
  id=$(turnlog send new 'Run the tests')
  turnlog send new 'What is this?' --attach photo.jpg --owner alice
  turnlog send new 'Fix the flaky test' --dir ~/src/shop --base main
  git diff | turnlog send 3f2a --wait > review.md
  turnlog send 3f2a 'Deploy' --idempotency-key "deploy-$BUILD"`
}

func (c *sendCommand) Run(ctx context.Context) error {
	key, err := notEmpty("--idempotency-key", c.Key)
	if err != nil {
		return err
	}
	wanted, err := c.session()
	if err != nil {
		return err
	}
	var in input
	defer in.close()
	if err := in.read(c.Text, c.Attach); err != nil {
		return err
	}
	return c.run(ctx, func(s server) error {
		session, err := c.target(ctx, s)
		if err != nil {
			return err
		}
		receipt, err := s.say(ctx, session, wanted, &in, key)
		if err != nil {
			return err
		}
		c.announce = session == uuid.Nil
		return c.finish(ctx, s, receipt)
	})
}

// target is [uuid.Nil] for a new session.
func (c *sendCommand) target(ctx context.Context, s server) (uuid.UUID, error) {
	if strings.EqualFold(c.Session, newSession) {
		return uuid.Nil, c.checkAgent(ctx, s)
	}
	if err := c.checkUnused(); err != nil {
		return uuid.Nil, err
	}
	return s.find(ctx, c.Session)
}

// checkAgent passes on the warning of a new session's agent. The default agent needs no lookup to be used, so its lookup may fail.
func (c *sendCommand) checkAgent(ctx context.Context, s server) error {
	agent, err := s.agent(ctx, c.Agent)
	if c.Agent == "" {
		err = nil
	}
	if agent.Warning != "" {
		Hint("%s", warning(agent))
	}
	return err
}
