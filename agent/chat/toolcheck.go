package chat

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/turnlog/turnlog/agent/internal/mcpclient"
	"github.com/turnlog/turnlog/internal/checkup"
)

// checkToolServers tries all the tool servers at once, on connections of its own.
func (a *Agent) checkToolServers(ctx context.Context) []checkup.Finding {
	findings := make([]checkup.Finding, len(a.servers))
	var checks sync.WaitGroup
	for i, s := range a.servers {
		checks.Go(func() { findings[i] = s.check(ctx) })
	}
	checks.Wait()
	return findings
}

func (s *server) check(ctx context.Context) checkup.Finding {
	finding, tools := mcpclient.Check(ctx, s.options())
	if idle := s.idlePolicies(tools); finding.Outcome == checkup.Works && len(idle) > 0 {
		finding.Outcome = checkup.Warning
		finding.Detail = fmt.Sprintf("It works, but has no tool named %s, which a policy names.", strings.Join(idle, " or "))
		finding.Next = fmt.Sprintf("Correct the names under tools. It offers %s.", strings.Join(tools, ", "))
	}
	return finding
}
