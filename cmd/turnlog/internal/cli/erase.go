package cli

import (
	"context"
	"errors"
	"fmt"
)

type eraseOwnerCommand struct {
	scripted
	Owner string `arg:"" help:"The end user, exactly as their sessions have it."`
}

func (eraseOwnerCommand) Help() string {
	return `It does not ask. 'turnlog ls --all --owner OWNER' shows what would go.

Examples:

  turnlog erase-owner alice`
}

func (c *eraseOwnerCommand) Run(ctx context.Context) error {
	if c.Owner == "" { // as from a script's unset variable
		return errors.New("the owner is empty")
	}
	return c.run(ctx, func(s server) error {
		erased, err := s.EraseOwner(ctx, c.Owner)
		if err != nil {
			return err
		}
		return c.report(erased, fmt.Sprintf("Erased %s and %s.", count(erased.Sessions, "session"), count(erased.Tokens, "token")))
	})
}
