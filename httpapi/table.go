package httpapi

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
	"github.com/turnlog/turnlog/registry"
)

// routes is the route table, from which both the mux and /openapi.json are made. Only a handler's options decide what is in it.
func (h *Handler) routes() []route {
	all := slices.Concat(h.protocolRoutes(), h.sessionRoutes(), h.listRoutes(), h.conversationRoutes(), h.diffRoutes(), h.reportRoutes(), h.fileRoutes(), h.stockRoutes(), h.accessRoutes(), h.ownerRoutes(), h.webhookRoutes(), h.operatorRoutes())
	return slices.DeleteFunc(all, func(rt route) bool { return rt.off })
}

// protocolRoutes are those of looprig.serve. Its clients refuse unknown keys, so their replies must not grow.
func (h *Handler) protocolRoutes() []route {
	return []route{{
		pattern: "GET /v1/capabilities", scope: Read, owners: noSessions, filters: true, serve: h.capabilities,
		id: "capabilities", summary: "Name the protocol and its features",
		gives: jsonOf[capabilities]("The protocol."),
	}, {
		pattern: "POST /v1/sessions", scope: Write, owners: ownOnly, serve: h.create,
		id: "createSession", summary: "Create a session, and with blocks start its first turn",
		params: []parameter{keyParam}, takes: jsonOf[createRequest](""), status: http.StatusCreated,
		gives: jsonOf[registry.Receipt]("Stored. There is a command_id if there were blocks.").
			withHeader(ignoredHeader, "The first 16 unknown keys of the body, which were dropped: percent-encoded, and joined by commas."),
		fails: []failure{errNameTaken, errKeyConflict, errStoreFull},
	}, {
		pattern: "GET /v1/sessions", scope: Read, owners: ownOnly, filters: true, serve: h.list,
		id: "listSessions", summary: "List the sessions",
		params: []parameter{skipParam, limitParam}, gives: jsonOf[sessionList[reader.Row]]("The latest active come first."),
	}, {
		pattern: "POST /v1/sessions/{sid}/restore", scope: Write, owners: ownSession, serve: h.restore,
		id: "restoreSession", summary: "Make a stored session live",
		gives: jsonOf[sessionName]("Live."), fails: []failure{errStoreFull},
	}, {
		pattern: "POST /v1/sessions/{sid}/input", scope: Write, owners: ownSession, serve: h.input,
		id: "sendInput", summary: "Send input, which runs as a turn of its own",
		params: []parameter{keyParam}, takes: jsonOf[inputRequest](""), gives: jsonOf[inputReceipt]("Stored."),
		fails: []failure{errKeyConflict, errQueueFull, errStoreFull},
	}, {
		pattern: "POST /v1/sessions/{sid}/interrupt", scope: Write, owners: ownSession, serve: h.interrupt,
		id: "interrupt", summary: "Stop the open turn",
		params: []parameter{clearQueueParam, turnParam}, gives: jsonOf[interruptReply]("Whether there was one."), fails: []failure{errStoreFull},
	}, {
		pattern: "POST /v1/sessions/{sid}/gates/{gid}", scope: Write, owners: ownSession, serve: h.answer,
		id: "answerGate", summary: "Answer an open gate",
		params: []parameter{keyParam}, takes: jsonOf[event.GateResponse](""), status: http.StatusAccepted, gives: jsonOf[struct{}]("Stored."),
		fails: []failure{errGateNotFound, errGateAction, errGateKind, errGateNotReady, errGateCapacity, errKeyConflict, errStoreFull},
	}, {
		pattern: "GET /v1/sessions/{sid}/status", scope: Read, owners: ownSession, serve: h.status,
		id: "getStatus", summary: "Say what a session is doing",
		gives: jsonOf[reader.Status]("The status."),
	}, {
		pattern: "GET /v1/sessions/{sid}/journal", scope: Read, owners: ownSession, serve: h.journal,
		id: "readJournal", summary: "Read a session's events",
		params: []parameter{fromParam, limitParam}, gives: jsonOf[journalPage]("The oldest come first."),
	}, {
		pattern: "GET /v1/sessions/{sid}/events", scope: Read, owners: ownSession, serve: h.events,
		id: "followEvents", summary: "Follow a session, from a cursor or live only",
		params: []parameter{fromParam, lastEventIDParam},
		gives: raw(`Frames named enduring hold {"v":1,"event":Event} and have its number as their id. `+
			"Frames named ephemeral hold an Ephemeral, and tell the running step.", "text/event-stream"),
	}}
}

// sessionRoutes are Turnlog's own routes about sessions.
func (h *Handler) sessionRoutes() []route {
	noRegistry := when(h.rig != nil && h.registryExtras == nil, errNotImplemented)
	noReader := when(h.readerExtras == nil, errNotImplemented)
	return []route{{
		pattern: "GET /v1/agents", scope: Read, owners: noSessions, filters: true, serve: h.agents, unavailable: noRegistry,
		id: "listAgents", summary: "List the agents",
		gives: jsonOf[agentList]("The default comes first."),
	}, {
		pattern: "GET /v1/sessions/{sid}/history", scope: Read, owners: ownSession, serve: h.history, unavailable: noReader,
		id: "readHistory", summary: "Read a session's events backwards",
		params: []parameter{beforeParam, limitParam}, gives: jsonOf[historyPage]("The newest come first."),
	}, {
		pattern: "GET /v1/sessions/{sid}/queue", scope: Read, owners: ownSession, serve: h.queue, unavailable: noReader,
		id: "listQueue", summary: "List a session's waiting input",
		gives: jsonOf[inputList]("In the order in which it will run."),
	}, {
		pattern: "DELETE /v1/sessions/{sid}/queue/{command_id}", scope: Write, owners: ownSession, serve: h.withdraw, unavailable: noRegistry,
		id: "withdrawInput", summary: "Withdraw waiting input",
		status: http.StatusNoContent, gives: raw("Withdrawn."), fails: []failure{errInputNotFound, errStoreFull},
	}, {
		pattern: "DELETE /v1/sessions/{sid}", scope: Admin, owners: ownSession, serve: h.delete, unavailable: noRegistry,
		id: "deleteSession", summary: "Stop a session and remove it for good",
		status: http.StatusNoContent, gives: raw("Deleted."), fails: []failure{errStoreFull},
	}, {
		pattern: "GET /v1/sessions/{sid}/export", scope: Read, owners: ownSession, serve: h.export, places: &h.downloads, unavailable: noReader,
		id: "exportSession", summary: "Export a session",
		params: []parameter{formatParam}, gives: raw("The file.", "application/x-ndjson", "text/markdown"),
	}, {
		pattern: "POST /v1/import", scope: Admin, serve: h.importSession, places: &h.imports, unavailable: noRegistry,
		id: "importSession", summary: "Load an export, all or nothing",
		takes: raw("What GET /v1/sessions/{sid}/export gave.", "application/x-ndjson"), status: http.StatusCreated,
		gives: jsonOf[sessionName]("Stored, and not live."), fails: []failure{errSessionExists, errStoreFull},
	}, {
		pattern: "POST /v1/markdown", scope: Read, owners: noSessions, filters: true, serve: h.renderMarkdown,
		id: "renderMarkdown", summary: "Render untrusted Markdown as safe HTML",
		takes: jsonOf[markdownRequest](""), gives: jsonOf[markdownReply]("One for each text."),
	}, {
		pattern: "POST /v1/diff", scope: Read, owners: noSessions, filters: true, serve: h.renderDiff,
		id: "renderDiff", summary: "Lay out a patch, or the change from one text to another, for reading",
		takes: jsonOf[diffRequest](""), gives: jsonOf[diffReply]("One file for two texts, or those of the patch."),
	}}
}

// conversationRoutes change a session's description, and read or change its conversation as a whole. They need no restore.
func (h *Handler) conversationRoutes() []route {
	noEditor := when(h.rig != nil && h.editor() == nil, errNotImplemented)
	return []route{{
		pattern: "PATCH /v1/sessions/{sid}", scope: Write, owners: ownSession, serve: h.update, unavailable: noEditor,
		id: "updateSession", summary: "Change a session's title, metadata or settings, or archive it",
		params: []parameter{keyParam}, takes: jsonOf[updateRequest](""), gives: jsonOf[liveOverview]("Stored. This is the row as it is now."),
		fails: []failure{errKeyConflict, errStoreFull},
	}, {
		pattern: "POST /v1/sessions/{sid}/rewind", scope: Write, owners: ownSession, serve: h.rewind, unavailable: noEditor,
		id: "rewindSession", summary: "Set a turn and all later ones aside, and run that input again or another",
		params: []parameter{keyParam}, takes: jsonOf[rewindRequest](""), gives: jsonOf[inputReceipt]("Stored."),
		fails: []failure{errTurnNotFound, errTurnRunning, errKeyConflict, errStoreFull},
	}, {
		pattern: "POST /v1/sessions/{sid}/fork", scope: Write, owners: ownSession, serve: h.fork, unavailable: noEditor,
		id: "forkSession", summary: "Make a new session with a copy of the conversation",
		params: []parameter{keyParam}, takes: jsonOf[forkRequest](""), status: http.StatusCreated,
		gives: jsonOf[registry.Receipt]("Stored. There is a command_id if there were blocks."),
		fails: []failure{errTurnNotFound, errTurnRunning, errNameTaken, errKeyConflict, errStoreFull},
	}, {
		pattern: "GET /v1/sessions/{sid}/messages", scope: Read, owners: ownSession, serve: h.messages, unavailable: when(h.conversations() == nil, errNotImplemented),
		id: "readMessages", summary: "Read the conversation as it stands",
		params: []parameter{beforeTurnParam, limitParam}, gives: jsonOf[turnPage[view.Turn]]("The latest turns, the oldest of them first."),
		fails: []failure{errTurnNotFound},
	}}
}

func (h *Handler) accessRoutes() []route {
	noLogin := when(h.tokens == nil, errTokensOff)
	noTokens := cmp.Or(noLogin, when(h.opts.Journal == nil, errTokensOff))
	return []route{{
		pattern: "GET /v1/login", scope: Read, owners: noSessions, filters: true, serve: h.whoAmI,
		id: "whoAmI", summary: "Say who the caller is",
		gives: jsonOf[login]("The caller."),
	}, {
		pattern: "POST /v1/login", serve: h.signIn, unavailable: noLogin,
		id: "signIn", summary: "Trade a token, in the body or the Authorization header, for a cookie",
		takes: jsonOf[loginRequest](""), gives: jsonOf[login]("The cookie is set."), fails: []failure{errUnauthorized},
	}, {
		pattern: "DELETE /v1/login", serve: signOut,
		id: "signOut", summary: "Clear the cookie",
		status: http.StatusNoContent, gives: raw("Cleared."),
	}, {
		pattern: "POST /v1/tokens", scope: Admin, serve: h.createToken, unavailable: noTokens,
		id: "createToken", summary: "Create a named token",
		takes: jsonOf[tokenRequest](""), status: http.StatusCreated, gives: jsonOf[newToken]("The only reply that holds the secret."),
		fails: []failure{errSessionNotFound, errTokenExists, errTooManyTokens, errStoreFull},
	}, {
		pattern: "GET /v1/tokens", scope: Admin, serve: h.listTokens, unavailable: noTokens,
		id: "listTokens", summary: "List the named tokens",
		gives: jsonOf[tokenList]("By name."),
	}, {
		pattern: "DELETE /v1/tokens/{name}", scope: Admin, serve: h.revokeToken, unavailable: noTokens,
		id: "revokeToken", summary: "Revoke a token and end its streams",
		status: http.StatusNoContent, gives: raw("Revoked."), fails: []failure{errTokenNotFound, errStoreFull},
	}}
}

func (h *Handler) operatorRoutes() []route {
	return []route{{
		pattern: "GET /v1/backup", scope: Admin, serve: h.backup, places: &h.downloads, off: h.opts.Journal == nil,
		id: "backup", summary: "Copy the whole store",
		gives: raw("A consistent journal.db.", "application/octet-stream"), fails: []failure{errStoreFull},
	}, {
		pattern: "GET /metrics", scope: Read, serve: h.metrics, off: h.opts.Metrics == nil,
		id: "metrics", summary: "Get Prometheus metrics",
		gives: raw("The metrics.", "text/plain"),
	}, {
		pattern: "GET /healthz", serve: healthy,
		id: "health", summary: "Say that the server answers",
		gives: jsonOf[health]("It does."),
	}, {
		pattern: "GET /readyz", serve: h.ready,
		id: "readiness", summary: "Say whether the store takes writes",
		gives: jsonOf[health]("It does, or the server is read-only."), fails: []failure{errNotReady},
	}, {
		pattern: "GET /openapi.json", serve: h.sendDocument,
		id: "openAPI", summary: "Get this document",
		gives: jsonOf[map[string]any]("The document."),
	}}
}

func when(holds bool, err error) error {
	if holds {
		return err
	}
	return nil
}
