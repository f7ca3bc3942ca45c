package serve

import (
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/registry"
)

func (s *server) openAgents() error {
	s.agents = []registry.Agent{{Name: "demo", Kind: "demo", Agent: demo.Agent{}}}
	return nil
}
