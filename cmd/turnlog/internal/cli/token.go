package cli

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
)

type tokenCommand struct {
	Create tokenCreateCommand `cmd:"" help:"Create a token and print it, this once."`
	List   tokenListCommand   `cmd:"" aliases:"ls" help:"List the tokens, without their secrets."`
	Revoke tokenRevokeCommand `cmd:"" aliases:"rm" help:"Revoke a token and end its open streams."`
}

func (tokenCommand) Help() string {
	return `These need a server that was started with --token, and that token or one with the scope admin.

Examples:

  turnlog token create dashboard --scope read
  turnlog token list
  turnlog token revoke dashboard`
}

type tokenCreateCommand struct {
	scripted
	Name      string         `arg:"" help:"The token's name, which is recorded with the gates that it answers."`
	Scope     string         `env:"-" enum:"read,write,admin" default:"read" help:"read; write, which also sends and answers; or admin, which also deletes and manages tokens."`
	Session   *string        `env:"-" placeholder:"ID" help:"Limit the token to one session."`
	Owner     *string        `env:"-" placeholder:"OWNER" help:"Make it an end user's token, which reaches only their sessions."`
	ExpiresIn *time.Duration `env:"-" placeholder:"DURATION" help:"End it after this long, such as 12h."`
}

func (tokenCreateCommand) Help() string {
	return `Examples:

  turnlog token create dashboard
  secret=$(turnlog token create reviewer --scope write --session 3f2a)
  turnlog token create alice-cli --scope write --owner alice --expires-in 720h`
}

func (c *tokenCreateCommand) Run(ctx context.Context) error {
	if _, err := notEmpty("--owner", c.Owner); err != nil {
		return err
	}
	wanted := client.NewToken{Name: c.Name, Scope: c.Scope, Owner: c.Owner}
	if c.ExpiresIn != nil {
		if wanted.ExpiresIn = *c.ExpiresIn; wanted.ExpiresIn <= 0 {
			return errors.New("--expires-in must be more than 0")
		}
	}
	return c.run(ctx, func(s server) (err error) {
		if c.Session != nil {
			if wanted.SessionID, err = s.find(ctx, *c.Session); err != nil {
				return err
			}
		}
		token, err := s.IssueToken(ctx, wanted)
		if err != nil {
			return err
		}
		if !c.JSON {
			defer Hint("Keep it now: the server stores only its hash.")
		}
		return c.report(token, token.Secret)
	})
}

type tokenListCommand struct {
	scripted
}

func (tokenListCommand) Help() string {
	return `Examples:

  turnlog token list
  turnlog token list --json | jq -r .name`
}

func (c *tokenListCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		tokens, err := s.Tokens(ctx)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printEachJSON(tokens)
		case len(tokens) == 0:
			Hint("No named tokens. 'turnlog token create NAME' makes one.")
			return nil
		}
		rows := [][]string{{"NAME", "SCOPE", "SESSION", "CREATED", "OWNER", "EXPIRES"}}
		for _, token := range tokens {
			session := "all"
			if token.SessionID != uuid.Nil {
				session = short(token.SessionID)
			}
			expires := ""
			if !token.ExpiresAt.IsZero() {
				expires = token.ExpiresAt.Local().Format(time.DateTime)
			}
			rows = append(rows, []string{token.Name, token.Scope, session, Ago(token.CreatedAt), token.Owner, expires})
		}
		return PrintTable(withoutIfEmpty(rows, "OWNER", "EXPIRES"))
	})
}

type tokenRevokeCommand struct {
	scripted
	Name string `arg:"" help:"The token's name."`
}

func (tokenRevokeCommand) Help() string {
	return `Examples:

  turnlog token revoke dashboard`
}

func (c *tokenRevokeCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) error {
		if err := s.RevokeToken(ctx, c.Name); err != nil {
			return err
		}
		return c.report(map[string]string{"name": c.Name}, "Revoked "+c.Name)
	})
}
