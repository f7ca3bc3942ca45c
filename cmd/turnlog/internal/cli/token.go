package cli

import (
	"context"

	"github.com/google/uuid"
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
	Name    string  `arg:"" help:"The token's name, which is recorded with the gates that it answers."`
	Scope   string  `env:"-" enum:"read,write,admin" default:"read" help:"read; write, which also sends and answers; or admin, which also deletes and manages tokens."`
	Session *string `env:"-" placeholder:"ID" help:"Limit the token to one session."`
}

func (tokenCreateCommand) Help() string {
	return `Examples:

  turnlog token create dashboard
  secret=$(turnlog token create reviewer --scope write --session 3f2a)`
}

func (c *tokenCreateCommand) Run(ctx context.Context) error {
	return c.run(ctx, func(s server) (err error) {
		var session uuid.UUID
		if c.Session != nil {
			if session, err = s.find(ctx, *c.Session); err != nil {
				return err
			}
		}
		token, err := s.CreateToken(ctx, c.Name, c.Scope, session)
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
		rows := [][]string{{"NAME", "SCOPE", "SESSION", "CREATED"}}
		for _, token := range tokens {
			session := "all"
			if token.SessionID != uuid.Nil {
				session = short(token.SessionID)
			}
			rows = append(rows, []string{token.Name, token.Scope, session, Ago(token.CreatedAt)})
		}
		return PrintTable(rows)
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
