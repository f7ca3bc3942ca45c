package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/mcpclient"
)

// toolbox is the tools of one turn.
type toolbox struct {
	servers []*server // the lent ones first, so that their names win
	close   func()

	byName  map[string]tool // by the model's name for it; nil until loaded
	offered []toolSpec
}

// toolSpec is a tool as a model is told of it. The values in Schema are shared between turns.
type toolSpec struct {
	Name, Description string
	Schema            map[string]any
}

type tool struct {
	server *server
	name   string // the server's name for it
	policy Policy
}

func (a *Agent) newToolbox(session uuid.UUID) *toolbox {
	var specs []agent.ToolServer
	var release func()
	if a.opts.Lender != nil {
		specs, release = a.opts.Lender(session)
	}
	lent := a.newServers(specs)
	box := &toolbox{servers: slices.Concat(lent, a.servers), close: func() {
		closeServers(lent)
		if release != nil {
			release()
		}
	}}
	if !a.opts.NoAskUser {
		box.offered = []toolSpec{askUser}
	}
	return box
}

// load asks the servers for their tools, once.
func (b *toolbox) load(ctx context.Context) error {
	if b.byName != nil {
		return nil
	}
	b.byName = map[string]tool{}
	for _, s := range b.servers {
		_, tools, err := s.connect(ctx)
		if err != nil {
			message := fmt.Sprintf("The tool server %q could not be started or reached.", s.Name)
			if start, ok := errors.AsType[*mcpclient.StartError](err); ok {
				message += " " + start.What + " " + start.Next
			}
			return &agent.Failure{Message: message, Cause: err}
		}
		for _, t := range tools {
			b.add(s, t)
		}
	}
	return nil
}

func (b *toolbox) add(s *server, t *mcp.Tool) {
	name, policy := plainName(s.Name+"__"+t.Name), s.policy(t.Name)
	if _, taken := b.byName[name]; taken || policy != Ask && policy != Allow {
		return
	}
	b.byName[name] = tool{server: s, name: t.Name, policy: policy}
	schema, _ := t.InputSchema.(map[string]any) // The request mends one that is missing.
	b.offered = append(b.offered, toolSpec{Name: name, Description: t.Description, Schema: schema})
}

func (s *server) policy(tool string) Policy {
	policies, otherwise := s.agent.opts.Policies[s.Name], Ask
	if s.Trusted {
		otherwise = Allow
	}
	return cmp.Or(policies[tool], policies["*"], otherwise)
}

const maxNameBytes = 64

var notInNames = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// plainName makes name one that model servers take. A checksum keeps changed names apart.
func plainName(name string) string {
	plain := notInNames.ReplaceAllString(name, "_")
	if plain == name && name != "" && len(name) <= maxNameBytes {
		return name
	}
	return fmt.Sprintf("%.*s_%08x", maxNameBytes-len("_12345678"), plain, crc32.ChecksumIEEE([]byte(name)))
}
