package cli

import (
	"context"
	"strconv"
	"time"
)

type webhookCommand struct {
	List webhookListCommand `cmd:"" aliases:"ls" help:"List the webhooks, each with its backlog and its last error."`
	Test webhookTestCommand `cmd:"" help:"Have the server send a test message."`
}

func (webhookCommand) Help() string {
	return `A webhook is a [webhooks.NAME] table in the server's config file. These need the scope admin.

Examples:

  turnlog webhook list
  turnlog webhook test phone`
}

type webhookListCommand struct {
	scripted
}

func (webhookListCommand) Help() string {
	return `Examples:

  turnlog webhook list
  turnlog webhook list --json | jq .backlog`
}

func (c *webhookListCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		hooks, err := s.Webhooks(ctx)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printEachJSON(hooks)
		case len(hooks) == 0:
			Hint("No webhooks. A [webhooks.NAME] table in the server's config file makes one.")
			return nil
		}
		since := func(t time.Time, rest string) string {
			if t.IsZero() {
				return ""
			}
			return Ago(t) + rest
		}
		rows := [][]string{{"NAME", "FORMAT", "BACKLOG", "DELIVERED", "DROPPED", "LAST DELIVERY", "LAST ERROR"}}
		for _, hook := range hooks {
			backlog := strconv.Itoa(hook.Backlog)
			if hook.More {
				backlog += "+"
			}
			rows = append(rows, []string{
				hook.Name, hook.Format, backlog, strconv.FormatUint(hook.Delivered, 10), strconv.FormatUint(hook.Dropped, 10),
				since(hook.LastDeliveredAt, ""), since(hook.LastErrorAt, ": "+hook.LastError),
			})
		}
		return PrintTable(withoutIfEmpty(rows, "LAST DELIVERY", "LAST ERROR"))
	})
}

type webhookTestCommand struct {
	scripted
	Name string `arg:"" completes:"webhook" help:"The webhook's name."`
}

func (webhookTestCommand) Help() string {
	return `It fails, and says why, unless the receiver accepts the message.

Examples:

  turnlog webhook test phone`
}

func (c *webhookTestCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		if err := s.TestWebhook(ctx, c.Name); err != nil {
			return err
		}
		return c.report(map[string]string{"name": c.Name}, "The receiver of "+c.Name+" accepted a test message.")
	})
}
