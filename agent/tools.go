package agent

import "github.com/google/uuid"

// ToolServer is an MCP server: a Command to run, or the URL of a streamable HTTP endpoint.
type ToolServer struct {
	Name    string
	Command []string
	Env     []string // NAME=value, for Command
	URL     string
	Headers map[string]string // for URL
	Trusted bool              // its tools need no approval
}

// ToolLender gives one session tool servers of its own. An agent calls it when
// it starts work for the session, and calls release when it stops; credentials
// in the servers are good in between. Most sessions get no servers.
type ToolLender func(session uuid.UUID) (servers []ToolServer, release func())
