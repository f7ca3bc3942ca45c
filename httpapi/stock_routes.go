package httpapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/aguiapi"
	"github.com/turnlog/turnlog/httpapi/internal/aichat"
	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/registry"
)

// justEnded is how long after its end a turn is still given to a client that resumes, which may have only a part of it.
const justEnded = time.Minute

var (
	errAgentNotFound = define(http.StatusNotFound, "agent_not_found", "no agent has this name; GET /v1/agents lists them")
	errChatChanged   = define(http.StatusConflict, "chat_changed", "the chat has changed elsewhere; load its messages again")

	rewindParam = parameter{
		"rewind", "query", "A new message replaces whatever the session has after the user's message before it in the request.",
		object{"type": "boolean", "default": false},
	}
)

// chatSource is what the stock routes need of a registry.
type chatSource interface{ Chats() chats.Sessions }

type chatHistory struct {
	SessionID uuid.UUID        `json:"session_id,omitzero" jsonschema:"Absent until the chat has had a message."`
	Messages  []map[string]any `json:"messages" jsonschema:"The AI SDK's UIMessages, oldest first."`
}

// stockRoutes are for chat clients that know nothing of Turnlog. A chat's id is its session's name.
func (h *Handler) stockRoutes() []route {
	_, chatty := h.registryExtras.(chatSource)
	missing := when(h.rig != nil && !chatty || h.plainReader == nil, errNotImplemented)
	const eventStream = "text/event-stream"
	postFails := []failure{errAgentNotFound, errChatChanged, errTurnRunning, errGateAction, errQueueFull, errStoreFull}
	stopped := jsonOf[interruptReply]("Whether there was one.")
	return []route{{
		pattern: "POST /v1/chat/{agent}", scope: Write, owners: ownOnly, serve: h.postChat(aichat.Read), unavailable: missing,
		id: "postChat", summary: "Take a request of the AI SDK's DefaultChatTransport",
		params: []parameter{rewindParam}, takes: raw("What that transport posts.", "application/json"),
		gives: raw("A UI message stream.", eventStream), fails: postFails,
	}, {
		pattern: "GET /v1/chat/{agent}/{id}/stream", scope: Read, owners: ownOnly, serve: h.resumeChat, unavailable: missing,
		id: "resumeChat", summary: "Follow a chat's running turn, or one that has just ended, from its start",
		gives: raw("A UI message stream.", eventStream), orNothing: "There is no such turn.", fails: []failure{errAgentNotFound},
	}, {
		pattern: "GET /v1/chat/{agent}/{id}", scope: Read, owners: ownOnly, serve: h.readChat, unavailable: missing,
		id: "readChat", summary: "Read a chat as the AI SDK's messages",
		gives: jsonOf[chatHistory]("An unknown id has no messages."), fails: []failure{errAgentNotFound},
	}, {
		pattern: "POST /v1/chat/{agent}/{id}/stop", scope: Write, owners: ownOnly, serve: h.stopChat("id"), unavailable: missing,
		id: "stopChat", summary: "Stop a chat's open turn, and cancel its waiting input",
		gives: stopped, fails: []failure{errAgentNotFound, errStoreFull},
	}, {
		pattern: "POST /v1/ag-ui/{agent}", scope: Write, owners: ownOnly, serve: h.postChat(aguiapi.Read), unavailable: missing,
		id: "runAgent", summary: "Take a run of AG-UI's HttpAgent",
		params: []parameter{rewindParam}, takes: raw("A RunAgentInput.", "application/json"),
		gives: raw("AG-UI events.", eventStream), fails: postFails,
	}, {
		pattern: "POST /v1/ag-ui/{agent}/{thread}/stop", scope: Write, owners: ownOnly, serve: h.stopChat("thread"), unavailable: missing,
		id: "stopRun", summary: "Stop a thread's open turn, and cancel its waiting input",
		gives: stopped, fails: []failure{errAgentNotFound, errStoreFull},
	}}
}

// chat is a call of a stock route. Its session is nil until the chat has had a message.
type chat struct {
	*call
	histories chats.Histories
	sessions  chats.Sessions // nil on a read-only server
	agentName string
	name      string
	told      uint64 // the start of the turn that is told, once it has one
}

// chatOf finds the agent in the call's path.
func (h *Handler) chatOf(c *call) (*chat, error) {
	name := c.request.PathValue("agent")
	if h.rig == nil { // It has no agents, so any name will do.
		return &chat{call: c, histories: h.plainReader.Chats(), agentName: name}, nil
	}
	if c.caller.EndUser {
		if c.agent = h.agentForOwners(name); c.agent.Owners == nil {
			return nil, errNotForOwners
		}
	} else if !slices.ContainsFunc(h.registryExtras.Agents(), func(a registry.Agent) bool { return a.Name == name }) {
		return nil, errAgentNotFound
	}
	sessions := h.registryExtras.(chatSource).Chats()
	return &chat{call: c, histories: sessions, sessions: sessions, agentName: name}, nil
}

// find looks only among the sessions of the caller's owner or, for a caller who is not bound, among those that have none.
func (c *chat) find(name string) (err error) {
	c.name = name
	c.session, err = c.histories.Named(c.caller.Owner, c.agentName, name)
	return err
}

// chatInPath is chatOf and find, for the routes that name the chat in a segment of their path.
func (h *Handler) chatInPath(c *call, segment string) (*chat, error) {
	found, err := h.chatOf(c)
	if err != nil {
		return nil, err
	}
	return found, found.find(c.request.PathValue(segment))
}

func (h *Handler) resumeChat(call *call) error {
	c, err := h.chatInPath(call, "id")
	if err != nil {
		return err
	}
	if c.session == uuid.Nil || c.sessions == nil {
		return c.noContent()
	}
	for _, err := range c.postponed { // The history ends with that message, and a client would add the last answer after it again.
		if err != nil {
			return err
		}
		return c.noContent()
	}
	last, ended, err := c.sessions.Last(c.session)
	if err != nil {
		return err
	}
	_, state, err := h.plainReader.State(c.session)
	if err != nil {
		return err
	}
	awaitsRestore := state.Held() && !h.registryExtras.Live(c.session) // which no GET brings about
	if last == nil || awaitsRestore || !ended.IsZero() && time.Since(ended) > h.justEnded {
		return c.noContent()
	}
	return c.replay(aichat.Resume, stock.Watching, last)
}

func (h *Handler) readChat(call *call) error {
	c, err := h.chatInPath(call, "id")
	if err != nil {
		return err
	}
	reply := c.replyFor(stock.Watching)
	reply.Postponed = c.postponed
	messages, err := aichat.History(reply)
	if err != nil {
		return err
	}
	start := []byte("{")
	if c.session != uuid.Nil {
		start = append(jsonscan.AppendString(append(start, `"session_id":`...), c.session.String()), ',')
	}
	return c.send(http.StatusOK, slices.Concat(start, []byte(`"messages":`), messages, []byte("}")))
}

func (h *Handler) stopChat(segment string) func(*call) error {
	return func(call *call) error {
		c, err := h.chatInPath(call, segment)
		if err != nil {
			return err
		}
		var reply interruptReply
		if c.session == uuid.Nil {
			return c.reply(http.StatusOK, reply)
		}
		if err := h.rig.Restore(c.request.Context(), c.session); err != nil {
			return err
		}
		if reply.Interrupted, err = h.rig.Interrupt(c.request.Context(), c.session, true); err != nil {
			return err
		}
		return c.reply(http.StatusOK, reply)
	}
}
