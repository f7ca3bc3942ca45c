package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/mcpclient"
	"github.com/turnlog/turnlog/journal/event"
)

// toolbox is the tools of one turn.
type toolbox struct {
	servers []*server  // the lent ones first, so that their names win
	client  []toolSpec // those of the session's client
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

func (a *Agent) newToolbox(session uuid.UUID, client []event.ClientTool) *toolbox {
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
	for _, t := range client {
		if a.claim(t.Name, box.servers) == "" { // The server may be lent, or newer than the setting.
			box.client = append(box.client, clientSpec(t))
		}
	}
	return box
}

// claim returns the pattern of the agent's own tools that name matches, or "". A server
// has all the names with its prefix, so that none has to be started to tell.
func (a *Agent) claim(name string, servers []*server) string {
	if name == askUser.Name && !a.opts.NoAskUser {
		return name
	}
	for _, s := range servers {
		if prefix := plainStart(s.Name + "__"); strings.HasPrefix(name, prefix) {
			return prefix + "*"
		}
	}
	return ""
}

func clientSpec(t event.ClientTool) toolSpec {
	spec := toolSpec{Name: t.Name, Description: t.Description}
	decoder := json.NewDecoder(bytes.NewReader(t.InputSchema))
	decoder.UseNumber()
	_ = decoder.Decode(&spec.Schema) // The request mends one that is missing.
	return spec
}

func (b *toolbox) isClients(name string) bool {
	return slices.ContainsFunc(b.client, func(t toolSpec) bool { return t.Name == name })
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
	b.offered = append(b.offered, b.client...) // Last, so that they cannot crowd out the agent's own.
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
	if !notInNames.MatchString(name) && name != "" && len(name) <= maxNameBytes {
		return name
	}
	return fmt.Sprintf("%s_%08x", plainStart(name), crc32.ChecksumIEEE([]byte(name)))
}

// plainStart is what [plainName] keeps of a name that it changes.
func plainStart(name string) string {
	return fmt.Sprintf("%.*s", maxNameBytes-len("_12345678"), notInNames.ReplaceAllString(name, "_"))
}
