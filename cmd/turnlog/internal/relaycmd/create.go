package relaycmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/httpapi/client"
)

type createCommand struct {
	remote
	Title     string               `arg:"" help:"What the relay is about, in a few words."`
	Brief     string               `env:"-" xor:"brief" placeholder:"TEXT" help:"What the agents are to plan."`
	BriefFile kong.FileContentFlag `env:"-" xor:"brief" placeholder:"FILE" help:"Read the brief from a file."`
	Roles     []string             `env:"-" default:"a,b" placeholder:"A,B" help:"The two roles (${default}). The first starts."`
	Seat      map[string]string    `env:"-" mapsep:"," placeholder:"ROLE=AGENT" help:"Fill a role with one of the server's own agents."`
	Moderator bool                 `env:"-" help:"Also invite a moderator."`
	MaxTurns  int                  `env:"-" default:"40" placeholder:"N" help:"Pause after this many turns (${default})."`
}

func (createCommand) Help() string {
	return `Examples:

  turnlog relay create 'Todo app' --roles server,web --brief-file brief.md
  turnlog relay create 'Todo app' --brief 'A todo list.' --seat a=coder --seat b=coder`
}

type invitation struct {
	Role         string    `json:"role"`
	Code         string    `json:"code"`
	ExpiresAt    time.Time `json:"expires_at"`
	Instructions string    `json:"instructions"`
}

func (i invitation) String() string {
	return fmt.Sprintf("======== Paste this into the agent for %q by %s ========\n\n%s\n",
		i.Role, i.ExpiresAt.Local().Format("15:04"), i.Instructions)
}

func (c *createCommand) Run(ctx context.Context) error {
	brief, err := c.brief()
	if err != nil {
		return err
	}
	for i, role := range c.Roles {
		c.Roles[i] = strings.TrimSpace(role)
	}
	request := map[string]any{"title": c.Title, "brief": brief, "roles": c.Roles, "seats": c.Seat, "moderator": c.Moderator, "max_turns": c.MaxTurns}
	return c.run(func(api *client.Client) error {
		var created struct {
			RelayID     uuid.UUID    `json:"relay_id"`
			Invitations []invitation `json:"invitations"`
		}
		if err := api.Do(ctx, http.MethodPost, relaysPath, request, &created); err != nil {
			return err
		}
		var text strings.Builder
		for _, i := range created.Invitations {
			fmt.Fprintln(&text, i)
		}
		fmt.Fprintf(&text, "Created relay %s. Follow it with: turnlog relay watch %s", created.RelayID, short(created.RelayID))
		return c.report(created, text.String())
	})
}

func (c *createCommand) brief() (string, error) {
	if c.BriefFile == nil {
		return c.Brief, nil
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(c.BriefFile))
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("--brief-file is not UTF-8 text: save it as UTF-8")
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("--brief-file is empty")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

type inviteCommand struct {
	target
	Role string `arg:"" help:"The role to invite."`
}

func (inviteCommand) Help() string {
	return `The role's old token works until the new code is redeemed. The transcript stays.

Examples:

  turnlog relay invite 3f2a web`
}

func (c *inviteCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var i invitation
		if err := h.post(ctx, "/invitations/"+url.PathEscape(c.Role), nil, &i); err != nil {
			return err
		}
		return c.report(i, i.String())
	})
}
