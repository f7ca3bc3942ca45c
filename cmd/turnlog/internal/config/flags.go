package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
	"github.com/turnlog/turnlog/internal/webhook"
)

// Flags are the flags that choose agents. Embedded in a command, they also let the
// config file's [serve] table set any flag of that command that is not tagged config:"-".
type Flags struct {
	Config            string        `group:"Agents" placeholder:"FILE" help:"Read agents and settings from this TOML file."`
	Coder             string        `group:"Agents" placeholder:"NAME" help:"Run a coding agent so that it asks before it acts: claude, codex, opencode or gemini."`
	ACP               string        `group:"Agents" name:"acp" placeholder:"COMMAND" help:"Run any other ACP agent, as it is set up."`
	Workspace         string        `group:"Agents" placeholder:"KIND" help:"With worktree, each session of --coder or --acp works in a git worktree of its own. With shared, the default, all work in this folder."`
	ModelURL          string        `group:"Agents" name:"model-url" placeholder:"URL" help:"Chat with a model at this API. Its key is read from TURNLOG_MODEL_KEY."`
	Model             string        `group:"Agents" placeholder:"NAME" help:"The model to ask for at --model-url."`
	ModelAPI          string        `group:"Agents" name:"model-api" placeholder:"API" help:"What --model-url speaks: chat (Chat Completions, the default), responses or anthropic."`
	AISDK             string        `group:"Agents" name:"ai-sdk" placeholder:"URL" help:"Run the agent behind this AI SDK chat route. It gets TURNLOG_REMOTE_KEY as a bearer token."`
	AGUI              string        `group:"Agents" name:"ag-ui" placeholder:"URL" help:"Run the agent behind this AG-UI route. It gets TURNLOG_REMOTE_KEY as a bearer token."`
	MaxAgentProcesses int           `group:"Agents" default:"8" placeholder:"N" help:"Run at most this many ACP agents; further turns wait (${default})."`
	AgentIdleTimeout  time.Duration `group:"Agents" default:"10m" placeholder:"DURATION" help:"Stop an ACP agent that has been idle this long (${default})."`

	specs    []spec // from the file
	top      *table
	serve    *table
	fromFile []*kong.Flag

	hooks       []webhook.Config
	hookSecrets []string

	tolerant bool
	unread   error // why a tolerant command has no file
}

// Tolerate makes parsing go on past whatever is wrong with the file, which [Flags.OpenEach] then reports.
func (f *Flags) Tolerate() { f.tolerant = true }

// BeforeResolve is called by kong. It reads the file, whose settings yield to flags and variables.
func (f *Flags) BeforeResolve(ctx *kong.Context) error {
	flags := slices.Clone(ctx.Selected().Flags)
	config := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == "config" })
	path, _ := ctx.FlagValue(flags[config]).(string)
	if path == "" {
		return nil
	}
	top, err := readFile(path)
	if err != nil && f.tolerant {
		f.unread = err
		return nil
	} else if err != nil {
		return err
	}
	f.top, f.specs, f.serve = top, readAgents(top), top.table("serve")
	f.readWebhooks(top)
	top.refuseOthers()

	settings := map[*kong.Flag]any{}
	for _, flag := range slices.Delete(flags, config, config+1) {
		if flag.Tag.Get("config") == "-" {
			continue
		}
		if value := readSetting(f.serve, flag); !slices.Contains(f.serve.wrong, keyOf(flag)) {
			settings[flag] = value
		}
	}
	f.serve.refuseOthers()
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if settings[flag] == nil || slices.ContainsFunc(flag.Envs, isSet) {
			return nil, nil
		}
		f.fromFile = append(f.fromFile, flag)
		return settings[flag], nil
	}))
	if f.tolerant {
		return nil
	}
	return top.file.err()
}

func isSet(variable string) bool { return os.Getenv(variable) != "" }

func keyOf(flag *kong.Flag) string { return strings.ReplaceAll(flag.Name, "-", "_") }

// readSetting returns a flag's value in a form that kong parses, or nil.
func readSetting(t *table, flag *kong.Flag) any {
	key := keyOf(flag)
	value, ok := get[any](t, key, "")
	if !ok {
		return nil
	}
	_, isList := stringsOf(value)
	text, isText := value.(string)
	switch kind := flag.Target.Kind(); {
	case kind == reflect.String && !isText:
		t.fail(key, "must be a string in quotes")
	case kind == reflect.Slice && !isText && !isList:
		t.fail(key, "must be a list of strings")
	case kind != reflect.Slice && !isText:
		value = fmt.Sprint(value) // As a number, a duration would pass for nanoseconds.
	case text != "" && (flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR" || flag.Name == "replica" && !strings.Contains(text, "://")):
		value = t.file.resolve(text)
	}
	scan := kong.Scan().PushTyped(value, kong.FlagValueToken)
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scan}, reflect.New(flag.Target.Type()).Elem()); err != nil {
		t.fail(key, "%v", err)
	}
	return value
}

// BeforeApply is called by kong. It runs the command's checks early, to give
// the line of a value that came from the file.
func (f *Flags) BeforeApply(ctx *kong.Context) error {
	if _, err := ctx.Apply(); err != nil {
		return err
	}
	err := cmp.Or(ctx.Validate(), f.check())
	if err == nil {
		return nil
	}
	i := slices.IndexFunc(f.fromFile, func(flag *kong.Flag) bool { return slices.Contains(strings.Fields(err.Error()), "--"+flag.Name) })
	if i < 0 {
		return err
	}
	flag := f.fromFile[i]
	f.serve.fail(keyOf(flag), "%s", strings.TrimPrefix(err.Error(), ctx.Selected().Name+": "))
	if !f.tolerant {
		return f.serve.file.err()
	}

	// Go on as if the file did not have the setting.
	f.fromFile = slices.Delete(f.fromFile, i, i+1)
	ctx.Path = slices.DeleteFunc(slices.Clone(ctx.Path), func(step *kong.Path) bool { return step.Flag == flag })
	flag.Set = false
	if err := flag.Reset(); err != nil {
		return err
	}
	return f.BeforeApply(ctx)
}

func (f *Flags) modelAPI() chat.API { return chat.API(strings.ToLower(f.ModelAPI)) }

func (f *Flags) hasWorktrees() bool { return strings.EqualFold(f.Workspace, workspaceWorktree) }

func (f *Flags) check() error {
	switch {
	case (f.ModelURL == "") != (f.Model == ""):
		return errors.New("--model-url and --model must be used together")
	case f.ModelAPI != "" && !slices.Contains([]chat.API{chat.ChatCompletions, chat.Responses, chat.Anthropic}, f.modelAPI()):
		return errors.New("--model-api must be one of chat, responses, anthropic")
	case f.ModelAPI != "" && f.ModelURL == "":
		return errors.New("--model-api goes with --model-url; an agent in a config file has the key api")
	case f.Coder != "" && !slices.Contains(acp.Presets(), strings.ToLower(f.Coder)):
		return fmt.Errorf("--coder must be one of %s; for another agent, give --acp its command", strings.Join(acp.Presets(), ", "))
	case f.Workspace != "" && !f.hasWorktrees() && !strings.EqualFold(f.Workspace, workspaceShared):
		return errors.New("--workspace must be one of shared, worktree")
	case f.hasWorktrees() && f.Coder == "" && f.ACP == "":
		return errors.New("--workspace goes with --coder or --acp; an agent in a config file has the key workspace")
	case f.MaxAgentProcesses < 1:
		return errors.New("--max-agent-processes must be 1 or more")
	case f.AgentIdleTimeout <= 0:
		return errors.New("--agent-idle-timeout must be above zero")
	}
	if _, err := splitWords(f.ACP); err != nil {
		return fmt.Errorf("--acp %w", err)
	}
	return nil
}
