package relaycmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/internal/progress"
)

type startCommand struct{ target }

func (startCommand) Help() string {
	return "No seat is started twice, so it is safe to repeat.\n\n" + example("watch 3f2a && turnlog relay start 3f2a")
}

// builder is a session that was told to build a role's tasks.
type builder struct {
	Role      string    `json:"role"`
	Agent     string    `json:"agent"`
	SessionID uuid.UUID `json:"session_id"`
}

func (c *startCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var reply struct {
			Started  []string  `json:"started"`
			Sessions []builder `json:"sessions"`
		}
		var relay row
		if err := h.get(ctx, "", &relay); err != nil {
			return err
		}
		if err := h.post(ctx, "/start", nil, &reply); err != nil {
			return err
		}
		var text strings.Builder
		for _, role := range relay.Roles {
			switch i := slices.IndexFunc(reply.Sessions, func(b builder) bool { return b.Role == role }); {
			case i < 0:
				fmt.Fprintf(&text, "%s is an outside agent: tell it yourself to build its handoff\n", role)
			case slices.Contains(reply.Started, role):
				fmt.Fprintf(&text, "Started %s in session %s\n", role, short(reply.Sessions[i].SessionID))
			default:
				fmt.Fprintf(&text, "%s was already started in session %s\n", role, short(reply.Sessions[i].SessionID))
			}
		}
		fmt.Fprintf(&text, "Follow the work with: turnlog relay show %s", short(h.id))
		return c.report(reply, text.String())
	})
}

// work is how far a builder has come.
type work struct {
	builder
	State   string `json:"state"`
	Branch  string `json:"branch,omitzero"`
	Problem string `json:"problem,omitzero"`
	Files   []struct {
		progress.File
		BelongsTo string `json:"belongs_to,omitzero"`
	} `json:"files"`
}

// describe links to the session in the console at an address.
func (w work) describe(console string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Work of %s: %s, in session %s\n", w.Role, w.State, short(w.SessionID))
	if w.State == "deleted" {
		return text.String()
	}
	fmt.Fprintf(&text, "    %s/#/sessions/%s\n", console, w.SessionID)
	switch {
	case w.Problem != "":
		fmt.Fprintf(&text, "    Its changes could not be read: %s\n", cli.SafeLine(w.Problem))
	case w.Branch == "":
		text.WriteString("    It has no worktree of its own, so its changes are not known.\n")
	case len(w.Files) == 0:
		fmt.Fprintf(&text, "    No changes on %s.\n", w.Branch)
	default:
		fmt.Fprintf(&text, "    Changes on %s; 'turnlog diff %s' prints them:\n", w.Branch, short(w.SessionID))
	}
	for _, file := range w.Files {
		name := file.Path
		if file.OldPath != "" {
			name = file.OldPath + " -> " + name
		}
		fmt.Fprintf(&text, "    %-8s %s  +%d -%d", file.Status, cli.SafeLine(name), file.Added, file.Removed)
		if file.BelongsTo != "" {
			fmt.Fprintf(&text, "  ! the contract gave it to %s", file.BelongsTo)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
