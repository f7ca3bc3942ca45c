package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// jsonSettings are the settings whose values are not text.
var jsonSettings = []string{"temperature", "max_tokens", "tools"}

// descriptionFlags give what can be changed about a session.
type descriptionFlags struct {
	Title *string           `env:"-" placeholder:"TEXT" help:"The session's title, in place of the one made from its first input."`
	Meta  map[string]string `env:"-" mapsep:"none" placeholder:"KEY=VALUE" help:"Set a key of its metadata. It can be repeated."`
	Set   map[string]string `env:"-" mapsep:"none" placeholder:"NAME=VALUE" help:"Set instructions, model, temperature, max_tokens, reasoning_effort, mode, dir, base or tools (as JSON). It can be repeated."`
}

func (f descriptionFlags) isEmpty() bool { return f.Title == nil && len(f.Meta)+len(f.Set) == 0 }

func (f descriptionFlags) description() (client.Description, error) {
	d := client.Description{Title: f.Title, Metadata: map[string]*string{}, Settings: map[string]any{}}
	for key, value := range f.Meta {
		d.Metadata[key] = &value
	}
	for name, value := range f.Set {
		if d.Settings[name] = value; !slices.Contains(jsonSettings, name) {
			continue
		}
		encoded := json.RawMessage(strings.TrimPrefix(value, "\ufeff"))
		if d.Settings[name] = encoded; !json.Valid(encoded) {
			return d, fmt.Errorf("--set %s takes JSON, such as 0.5, 1000 or a list of tools", name)
		}
	}
	return d, nil
}

// newSessionFlags describe a session that a command starts.
type newSessionFlags struct {
	Agent string  `placeholder:"NAME" help:"The agent of a new session, if not the server's default."`
	Owner *string `env:"-" placeholder:"OWNER" help:"The end user whose session a new one is."`
	Name  *string `env:"-" placeholder:"NAME" help:"Your own id for a new session."`
	Dir   *string `env:"-" placeholder:"FOLDER" help:"Where a new session works, under one of its agent's dirs."`
	Base  *string `env:"-" placeholder:"REF" help:"The branch, tag or commit that a new session's worktree starts from, if not HEAD."`
	descriptionFlags
}

func (f newSessionFlags) session() (wanted client.NewSession, err error) {
	wanted.Agent = f.Agent
	var ownerErr, nameErr error
	wanted.Owner, ownerErr = notEmpty("--owner", f.Owner)
	wanted.Name, nameErr = notEmpty("--name", f.Name)
	wanted.Description, err = f.description()
	return wanted, errors.Join(ownerErr, nameErr, err, f.addFolder(wanted.Settings))
}

// addFolder takes a relative --dir from the working folder if it is there. The server looks for any other under the agent's dirs.
func (f newSessionFlags) addFolder(settings map[string]any) error {
	dir, dirErr := notEmpty("--dir", f.Dir)
	base, baseErr := notEmpty("--base", f.Base)
	if _, err := os.Stat(dir); err == nil {
		dir, dirErr = filepath.Abs(dir)
	}
	if dir != "" {
		settings["dir"] = dir
	}
	if base != "" {
		settings["base"] = base
	}
	return errors.Join(dirErr, baseErr)
}

// checkUnused is for a command that was given a session. An agent may come from the environment, so it is let pass.
func (f newSessionFlags) checkUnused() error {
	if f.Owner != nil || f.Name != nil || f.Dir != nil || f.Base != nil || !f.isEmpty() {
		return errors.New("--owner, --name, --dir, --base, --title, --meta and --set are for a new session; 'turnlog update' changes one that exists")
	}
	return nil
}

// notEmpty returns a flag's value, or "" if it was not given. An empty one, as from a script's unset variable, is an error.
func notEmpty(flag string, value *string) (string, error) {
	switch {
	case value == nil:
		return "", nil
	case *value == "":
		return "", errors.New(flag + " is empty")
	}
	return *value, nil
}

type updateCommand struct {
	scripted
	sessionArg
	descriptionFlags
	UnsetMeta []string `env:"-" sep:"none" placeholder:"KEY" help:"Remove a key of its metadata."`
	Unset     []string `env:"-" placeholder:"NAME" help:"Leave a setting to the agent again."`
	Archive   bool     `env:"-" xor:"archive" help:"Leave it out of 'turnlog ls' until it gets new input."`
	Unarchive bool     `env:"-" xor:"archive" help:"List it again."`
}

func (updateCommand) Help() string {
	return `What is not named stays as it is. Settings count from the next turn.

Examples:

  turnlog update 3f2a --title 'Trip to Kyoto' --meta plan=pro
  turnlog update 3f2a --set instructions="$(cat tone.md)" --unset temperature
  turnlog update 3f2a --archive`
}

func (c *updateCommand) Run(ctx context.Context) error {
	changes, err := c.description()
	if err != nil {
		return err
	}
	for _, key := range c.UnsetMeta {
		changes.Metadata[key] = nil
	}
	for _, name := range c.Unset {
		changes.Settings[name] = nil
	}
	if c.Archive || c.Unarchive {
		changes.Archived = &c.Archive
	} else if c.isEmpty() && len(c.UnsetMeta)+len(c.Unset) == 0 {
		return errors.New("there is nothing to change: 'turnlog update --help' lists the flags")
	}
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		row, err := s.Update(ctx, session, changes)
		if err != nil {
			return err
		}
		return c.report(row, "Updated "+session.String())
	})
}

// descriptionRows are the lines of a status about those parts of a description that a session has.
func descriptionRows(row client.Session) (rows [][]string) {
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, preview(value)})
		}
	}
	if row.Dir != "" {
		rows = append(rows, []string{"Folder", row.Dir}) // whole, to be copied
	}
	add("Branch", row.Branch)
	add("Owner", row.Owner)
	add("Name", row.Name)
	for _, key := range slices.Sorted(maps.Keys(row.Metadata)) {
		add("Metadata", key+"="+row.Metadata[key])
	}
	var settings map[string]json.RawMessage
	if encoded, err := event.Marshal(row.Settings); err == nil && json.Unmarshal(encoded, &settings) == nil {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			add("Setting", name+"="+string(settings[name]))
		}
	}
	return rows
}
