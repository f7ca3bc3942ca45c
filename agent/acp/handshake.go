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

// sessionParams serve for a new, a resumed and a loaded session.
type sessionParams struct {
	SessionID  sdk.SessionId   `json:"sessionId,omitzero"`
	Cwd        string          `json:"cwd"`
	MCPServers []sdk.McpServer `json:"mcpServers"`
	Meta       object          `json:"_meta,omitzero"`
}

// handshake greets the program and has it open its session: the earlier one if it can, and in the agent's mode.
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
	params := sessionParams{Cwd: c.agent.spec.Dir, MCPServers: servers, Meta: c.agent.sessionMeta(c.program())}
	earlier, err := loadMemo(turn)
	if err != nil {
		return err
	}
	if restored, err := c.restore(turn, earlier, params); restored || err != nil {
		return err
	}

	response, err := request[json.RawMessage](c, sdk.AgentMethodSessionNew, params)
	if err != nil {
		return err
	}
	var created struct{ SessionID sdk.SessionId }
	if json.Unmarshal(response, &created) != nil || created.SessionID == "" {
		return errVersion
	}
	if err := c.opened(created.SessionID, response); err != nil {
		return err
	}
	if earlier.Session != "" || hasAnswers(turn) {
		if err := turn.Notice(event.ContextLost, contextLost); err != nil {
			return err
		}
	}
	return memo{Session: c.session}.save(turn)
}

// opened takes up the session that a response has opened, in whatever mode the program or its settings chose.
func (c *child) opened(session sdk.SessionId, response json.RawMessage) error {
	c.session, c.mode.atOpening = session, readModeReport(response)
	c.mode.latest.Store(c.mode.atOpening.current())
	c.isOpen.Store(true)
	if err := c.enterMode(c.agent.opts.StartTimeout); err != nil {
		return err
	}
	c.agent.noteApprovals(c.program(), c.mode.current())
	go c.watchMode()
	return nil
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
func (c *child) restore(turn agent.Turn, earlier memo, params sessionParams) (restored bool, err error) {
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
	params.SessionID = earlier.Session
	for _, method := range methods {
		response, err := request[json.RawMessage](c, method, params)
		switch {
		case err == nil:
			if err = c.opened(earlier.Session, response); err == nil && earlier.RestoreFailures > 0 {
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
