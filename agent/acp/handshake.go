package acp

import (
	"cmp"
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

const (
	contextLost    = "The agent has no record of its own of the earlier conversation, so it is given that as text."
	contextTrimmed = "The agent is given the earlier conversation as text, with parts of it left out."
)

// sessionParams serve for a new, a resumed and a loaded session.
type sessionParams struct {
	SessionID    sdk.SessionId   `json:"sessionId,omitzero"`
	Cwd          string          `json:"cwd"`
	MCPServers   []sdk.McpServer `json:"mcpServers"`
	SystemPrompt object          `json:"systemPrompt,omitzero"`
	Meta         object          `json:"_meta,omitzero"`
}

// handshake greets the program and has it open its session: the earlier one if that is up to date and it can.
func (c *child) handshake(ctx context.Context, turn agent.Turn) error {
	defer time.AfterFunc(c.agent.opts.StartTimeout, func() { c.quit(errStartTimeout) }).Stop()
	defer context.AfterFunc(ctx, func() { c.quit(errStopped) })()

	if err := c.initialize(); err != nil {
		return err
	}
	servers, err := mcpServers(c.servers, c.profile.env())
	if err != nil {
		return cannotStart(err)
	}
	params := sessionParams{Cwd: cmp.Or(c.profile.dir, c.agent.spec.Dir), MCPServers: servers, SystemPrompt: c.systemPrompt(), Meta: c.sessionMeta()}
	earlier, err := loadMemo(turn)
	if err != nil {
		return err
	}
	if earlier.Rewound == c.profile.rewound && earlier.Dir == c.profile.dir { // A program would go on in its record's folder.
		if restored, err := c.restore(turn, earlier, params); restored || err != nil {
			return err
		}
	}

	response, err := request[json.RawMessage](c, sdk.AgentMethodSessionNew, params)
	if err != nil {
		return err
	}
	var created struct{ SessionID sdk.SessionId }
	if json.Unmarshal(response, &created) != nil || created.SessionID == "" {
		return errVersion
	}
	record := memo{Session: created.SessionID, Rewound: c.profile.rewound, Dir: c.profile.dir}
	if c.takesSystemPrompt {
		record.Instructions = c.profile.instructionsDigest()
	}
	if err := c.opened(record, response); err != nil {
		return err
	}
	return c.catchUp(turn, earlier)
}

// catchUp readies the earlier turns for a new record, which the journal learns of only once it has them.
func (c *child) catchUp(turn agent.Turn, earlier memo) error {
	past, err := readPast(turn)
	if err != nil {
		return err
	}
	if past.lines == nil || earlier.Session == "" && !past.answered && !past.full { // as after a start that failed
		return c.memo.save(turn)
	}
	c.past = past.String()
	switch wasRewound := earlier.Session != "" && earlier.Rewound != c.profile.rewound; {
	case !wasRewound:
		return turn.Notice(event.ContextLost, contextLost)
	case past.partial:
		return turn.Notice(event.ContextTrimmed, contextTrimmed)
	}
	return nil
}

// opened takes up the session that a response has opened, and gives it its model and its mode.
func (c *child) opened(record memo, response json.RawMessage) error {
	c.session, c.memo, c.atOpening = record.Session, record, readSessionReport(response)
	c.mode.latest.Store(c.atOpening.currentMode())
	c.model.Store(new(c.atOpening.currentModel()))
	c.mode.wanted = cmp.Or(c.profile.mode, c.agent.mode)
	if c.agent.mode == "" {
		c.mode.wanted = c.memo.Mode.apply(c.profile.mode, c.mode.current())
	}
	c.isOpen.Store(true)
	if err := c.chooseModel(); err != nil { // first, since a change of model can change the mode
		return err
	}
	if err := c.enterMode(c.agent.opts.StartTimeout); err != nil {
		return err
	}
	c.agent.noteApprovals(c.program(), cmp.Or(c.agent.mode, c.atOpening.currentMode()))
	go c.watchMode()
	return nil
}

func (c *child) initialize() error {
	response, err := request[json.RawMessage](c, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	if json.Unmarshal(response, &c.hello) != nil || c.hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return errVersion
	}
	var newer struct { // than the SDK
		AgentCapabilities struct {
			SessionCapabilities struct{ SystemPrompt *struct{} }
		}
	}
	c.takesSystemPrompt = json.Unmarshal(response, &newer) == nil && newer.AgentCapabilities.SessionCapabilities.SystemPrompt != nil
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
			err = c.opened(earlier, response)
			if c.memo.RestoreFailures = 0; err == nil && c.memo != earlier {
				err = c.memo.save(turn)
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
