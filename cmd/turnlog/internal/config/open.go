package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/registry"
)

// Host is what a server gives to all its agents.
type Host struct {
	Token  string // kept from their child processes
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
	specs := f.flagSpecs()
	secrets := []string{host.Token}
	for _, s := range slices.Concat(specs, f.specs) {
		secrets = append(secrets, s.secrets...)
	}
	for _, s := range f.specs {
		if !slices.ContainsFunc(specs, func(other spec) bool { return other.name == s.name }) {
			specs = append(specs, s)
		}
	}
	if len(specs) == 0 {
		specs = []spec{{name: kindDemo, kind: kindDemo}}
	}

	var agents Agents
	for _, s := range specs {
		s.acp.IdleTimeout = cmp.Or(s.acp.IdleTimeout, f.AgentIdleTimeout)
		opened, err := s.open(host, secrets)
		if err != nil {
			return nil, errors.Join(s.locate(err), agents.Close())
		}
		agents = append(agents, registry.Agent{Name: s.name, Kind: s.kind, Agent: opened})
	}
	return agents, nil
}

// flagSpecs are the agents that flags describe. Each is named after its kind.
func (f *Flags) flagSpecs() (specs []spec) {
	if f.ACP != "" {
		command, _ := splitWords(f.ACP) // It has been checked.
		specs = append(specs, spec{name: kindACP, kind: kindACP, acp: acp.Options{Command: command}})
	}
	if f.ModelURL != "" {
		key := strings.TrimSpace(os.Getenv("TURNLOG_MODEL_KEY"))
		opts := chat.Options{URL: f.ModelURL, Model: f.Model, Key: key}
		specs = append(specs, spec{name: kindChat, kind: kindChat, chat: opts, secrets: []string{key}})
	}
	return specs
}

func (s spec) open(host Host, secrets []string) (agent.Agent, error) {
	log := host.Log.With().Str("agent", s.name).Logger()
	switch s.kind {
	case kindChat:
		s.chat.Secrets, s.chat.Lender, s.chat.Log = secrets, host.Lender, log
		return chat.New(s.chat)
	case kindACP:
		s.acp.Secrets, s.acp.Lender, s.acp.Log, s.acp.Pool = secrets, host.Lender, log, host.Pool
		return acp.New(s.acp)
	}
	return demo.Agent{}, nil
}

// locate says where an agent that could not be built was described. Once a
// file has been read, what can still be wrong is that a program is missing.
func (s spec) locate(err error) error {
	if s.table == nil {
		return fmt.Errorf("%s: %w", map[string]string{kindACP: "--acp", kindChat: "--model-url"}[s.kind], err)
	}
	t, servers := s.table, slices.Concat(s.chat.ToolServers, s.acp.ToolServers)
	i := slices.IndexFunc(servers, func(server agent.ToolServer) bool { return isMissing(server.Command) })
	if i >= 0 && !isMissing(s.acp.Command) {
		t = t.table("mcp").table(servers[i].Name)
	}
	t.fail("command", "%v", err)
	return t.file.err()
}

func isMissing(command []string) bool {
	if len(command) == 0 {
		return false
	}
	_, err := exec.LookPath(command[0])
	return err != nil
}
