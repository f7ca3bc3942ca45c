package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/registry"
)

// Host is what a server gives to all its agents.
type Host struct {
	Token, JWTSecret string   // kept from their child processes
	Secrets          []string // likewise

	Pool   *acp.Pool
	Lender agent.ToolLender
	Log    zerolog.Logger
}

// Agents are a server's agents, the default first.
type Agents []registry.Agent

// Close stops their processes.
func (all Agents) Close() (err error) {
	for _, a := range all {
		if closer, ok := a.Agent.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

// Open builds the agents of the flags, then those of the file. With neither, there is the demo agent.
func (f *Flags) Open(host Host) (Agents, error) {
	var agents Agents
	for _, s := range f.chosen() {
		opened, err := f.open(s, host)
		if err != nil {
			return nil, errors.Join(s.locate(err), agents.Close())
		}
		agents = append(agents, registry.Agent{Name: s.name, Kind: s.kind, Agent: opened, Owners: s.owners, Budget: s.budget, Rules: s.rules})
	}
	return agents, nil
}

// chosen are the server's agents. One from a flag replaces the file's of the same name.
func (f *Flags) chosen() []spec {
	specs := f.flagSpecs()
	for _, s := range f.specs {
		if !slices.ContainsFunc(specs, func(other spec) bool { return other.name == s.name }) {
			specs = append(specs, s)
		}
	}
	if len(specs) == 0 {
		return []spec{{name: kindDemo, kind: kindDemo, owners: &registry.OwnerPolicy{}}}
	}
	return specs
}

// flagSpecs are the agents that flags describe.
func (f *Flags) flagSpecs() (specs []spec) {
	if f.Coder != "" {
		specs = append(specs, spec{name: "coder", kind: kindACP, flag: "--coder", acp: acp.Options{Preset: strings.ToLower(f.Coder), Worktree: f.hasWorktrees()}})
	}
	if f.ACP != "" {
		command, _ := splitWords(f.ACP) // It has been checked.
		specs = append(specs, spec{name: kindACP, kind: kindACP, flag: "--acp", acp: acp.Options{Command: command, Worktree: f.hasWorktrees()}})
	}
	if f.ModelURL != "" {
		key := strings.TrimSpace(os.Getenv("TURNLOG_MODEL_KEY"))
		opts := chat.Options{URL: f.ModelURL, Model: f.Model, API: f.modelAPI(), Key: key}
		specs = append(specs, spec{name: kindChat, kind: kindChat, flag: "--model-url", chat: opts, secrets: []string{key}})
	}
	if f.AISDK != "" {
		specs = append(specs, remoteOfFlag(remote.AISDK, f.AISDK))
	}
	if f.AGUI != "" {
		specs = append(specs, remoteOfFlag(remote.AGUI, f.AGUI))
	}
	return specs
}

// Secrets are the agents' keys, the variables that their headers use, and all that is secret of the webhooks.
func (f *Flags) Secrets() (secrets []string) {
	for _, s := range slices.Concat(f.flagSpecs(), f.specs) {
		secrets = append(secrets, s.secrets...)
	}
	return append(secrets, f.hookSecrets...)
}

func (f *Flags) open(s spec, host Host) (agent.Agent, error) {
	secrets, log := slices.Concat(f.Secrets(), host.Secrets, []string{host.Token, host.JWTSecret}), host.Log.With().Str("agent", s.name).Logger()
	switch s.kind {
	case kindChat:
		s.chat.Secrets, s.chat.Lender, s.chat.Log = secrets, host.Lender, log
		return chat.New(s.chat)
	case kindACP:
		s.acp.Secrets, s.acp.Lender, s.acp.Log, s.acp.Pool = secrets, host.Lender, log, host.Pool
		s.acp.IdleTimeout = cmp.Or(s.acp.IdleTimeout, f.AgentIdleTimeout)
		return acp.New(s.acp)
	case kindAISDK, kindAGUI:
		return remote.New(s.remote)
	}
	return demo.Agent{}, nil
}

// locate says where an agent that could not be built was described.
func (s spec) locate(err error) error {
	if s.table == nil {
		return fmt.Errorf("%s: %w", s.flag, err)
	}
	t, key := s.table, "kind"
	switch server := s.serverAtFault(err); {
	case server != "":
		t, key = t.table("mcp").table(server), "command"
	case t.has("command"):
		key = "command"
	case t.has("preset"):
		key = "preset"
	}
	return t.file.describe(t.mistakeAt(key, err.Error()))
}

// serverAtFault returns the name of the tool server that err is about, if it is about one.
func (s spec) serverAtFault(err error) string {
	for _, server := range slices.Concat(s.chat.ToolServers, s.acp.ToolServers) {
		if strings.Contains(err.Error(), fmt.Sprintf("server %q:", server.Name)) {
			return server.Name
		}
	}
	return ""
}
