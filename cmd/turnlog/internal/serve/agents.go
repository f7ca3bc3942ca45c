package serve

import (
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
)

func (s *server) openAgents() error {
	s.pool = acp.NewPool(s.AgentFlags.MaxAgentProcesses)
	agents, err := s.AgentFlags.Open(config.Host{Token: s.Token, Pool: s.pool, Lender: s.lender, Log: s.log})
	s.agents = agents
	s.onClose(agents.Close)
	return err
}
