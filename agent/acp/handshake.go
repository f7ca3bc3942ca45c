package acp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// maxRestoreFailures is how often in a row a record may crash or hang the program
// before it is given up. Once may be chance; for ever would end the session.
const maxRestoreFailures = 2

const contextLost = "The agent could not get the earlier conversation back, and goes on without it."

// memo is what the journal keeps for us. It is part of the stored format.
type memo struct {
	Session         sdk.SessionId `json:"acp_session"`
	RestoreFailures int           `json:"restore_failures,omitzero"`
}

func loadMemo(turn agent.Turn) (memo, error) {
	data, err := turn.Memo()
	var m memo
	if json.Unmarshal(data, &m) != nil { // none yet, or another kind of agent's
		m = memo{}
	}
	return m, err
}

func (m memo) save(turn agent.Turn) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return turn.SetMemo(data)
}

// handshake greets the program and has it open its session: the earlier one if it can.
func (c *child) handshake(ctx context.Context, turn agent.Turn) error {
	defer time.AfterFunc(c.agent.opts.StartTimeout, func() { c.quit(errStartTimeout) }).Stop()
	defer context.AfterFunc(ctx, func() { c.quit(errStopped) })()

	if err := c.initialize(); err != nil {
		return err
	}
	servers, err := mcpServers(c.servers)
	if err != nil {
		return cannotStart(err)
	}
	earlier, err := loadMemo(turn)
	if err != nil {
		return err
	}
	if restored, err := c.restore(turn, earlier, servers); restored || err != nil {
		return err
	}

	created, err := request[sdk.NewSessionResponse](c, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: c.agent.spec.Dir, McpServers: servers})
	if err != nil {
		return err
	}
	c.session = created.SessionId
	if earlier.Session != "" || hasAnswers(turn) {
		if err := turn.Notice(event.ContextLost, contextLost); err != nil {
			return err
		}
	}
	return memo{Session: c.session}.save(turn)
}

func (c *child) initialize() (err error) {
	c.hello, err = request[sdk.InitializeResponse](c, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	if c.hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return errVersion
	}
	can := c.hello.AgentCapabilities
	c.agent.takes.Store(&can.PromptCapabilities)
	if !can.McpCapabilities.Http && slices.ContainsFunc(c.servers, func(s agent.ToolServer) bool { return s.URL != "" }) {
		return errNoHTTPTools
	}
	return nil
}

// restore reopens the earlier session, if there is one and the program still has it.
// It prefers resume, which spares the replay.
func (c *child) restore(turn agent.Turn, earlier memo, servers []sdk.McpServer) (restored bool, err error) {
	if earlier.Session == "" || earlier.RestoreFailures >= maxRestoreFailures {
		return false, nil
	}
	var methods []string
	if c.hello.AgentCapabilities.SessionCapabilities.Resume != nil {
		methods = append(methods, sdk.AgentMethodSessionResume)
	}
	if c.hello.AgentCapabilities.LoadSession {
		methods = append(methods, sdk.AgentMethodSessionLoad)
	}
	params := sdk.LoadSessionRequest{SessionId: earlier.Session, Cwd: c.agent.spec.Dir, McpServers: servers} // resume takes the same
	for _, method := range methods {
		_, err := request[json.RawMessage](c, method, params)
		switch {
		case err == nil:
			c.session = earlier.Session
			if earlier.RestoreFailures > 0 {
				err = memo{Session: c.session}.save(turn)
			}
			return true, err
		case errors.Is(err, errLogin), errors.Is(err, errStopped):
			return false, err
		case c.alive.Err() != nil:
			earlier.RestoreFailures++
			return false, errors.Join(err, earlier.save(turn))
		}
		c.agent.opts.Log.Warn().Err(err).Stringer("session_id", turn.SessionID()).Msg("an agent refused to reopen its session")
	}
	return false, nil
}

// hasAnswers reports whether an agent has spoken in the session, as in one that was imported.
func hasAnswers(turn agent.Turn) bool {
	for messages, err := range turn.History() {
		if err != nil || slices.ContainsFunc(messages, func(m event.Message) bool { return m.Role == event.RoleAssistant }) {
			return true
		}
	}
	return false
}
