package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/httpapi/client"
)

const (
	newSession = "new"
	// maxInputBytes is the largest body that a server can be set to take.
	maxInputBytes = 10 << 20
)

type sendCommand struct {
	scripted
	Session string   `arg:"" help:"A session's id, the start of it, or 'new'."`
	Text    []string `arg:"" optional:"" help:"The input. Without it, or with -, standard input is read."`

	Wait    bool          `short:"w" help:"Print the answer as it is written, and end with the turn."`
	Timeout time.Duration `placeholder:"DURATION" help:"Wait no longer than this, such as 10m; implies --wait. The turn goes on."`
	Agent   string        `placeholder:"NAME" help:"The agent of a new session, if not the server's default."`
	Key     *string       `name:"idempotency-key" env:"-" placeholder:"KEY" help:"Send once, however often this command is run with the key in 24 hours."`
}

func (sendCommand) Help() string {
	return `Success means that the input is stored. If a turn is running, the input runs after it.
With --wait, standard output gets the answer alone, and the exit code tells how the turn ended:
0 done, 3 failed, 4 interrupted or cancelled, 5 not ended within --timeout.

Examples:

  turnlog send new 'Hello' --wait
  id=$(turnlog send new 'Run the tests')
  git diff | turnlog send 3f2a --wait > review.md
  turnlog send 3f2a 'Deploy' --idempotency-key "deploy-$BUILD"`
}

func (c *sendCommand) Run(ctx context.Context) error {
	if c.Key != nil && *c.Key == "" { // as from a script's unset variable
		return errors.New("--idempotency-key is empty")
	}
	text, err := c.input()
	if err != nil {
		return err
	}
	return c.run(ctx, func(s server) error {
		receipt, err := c.send(ctx, s, text)
		switch {
		case err != nil:
			return err
		case c.Wait || c.Timeout > 0:
			return c.wait(ctx, s, receipt)
		}
		return c.report(receipt, receipt.SessionID.String())
	})
}

func (c *sendCommand) input() (string, error) {
	text := strings.Join(c.Text, " ")
	if text == "-" || (len(c.Text) == 0 && !isTerminal(os.Stdin)) {
		data, err := io.ReadAll(io.LimitReader(stdinText(), maxInputBytes+1))
		if err != nil {
			return "", fmt.Errorf("reading standard input: %w", err)
		}
		text = strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
		if len(data) > maxInputBytes {
			return "", errors.New("the input is over 10 MiB, which no server takes")
		}
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("there is nothing to send: give the text after the session, or on standard input")
	}
	return text, nil
}

func stdinText() io.Reader { return transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)) }

func (c *sendCommand) send(ctx context.Context, s server, text string) (receipt client.Receipt, err error) {
	var session uuid.UUID
	if !strings.EqualFold(c.Session, newSession) {
		session, err = s.find(ctx, c.Session)
	} else {
		err = c.checkAgent(ctx, s)
	}
	if err != nil {
		return receipt, err
	}
	if c.Key != nil {
		return s.say(ctx, session, c.Agent, text, client.IdempotencyKey(*c.Key))
	}
	return s.say(ctx, session, c.Agent, text)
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
