package httpapi

import "github.com/turnlog/turnlog/reader/view"

// listRoutes show sessions as rows, and what they wait for.
func (h *Handler) listRoutes() []route {
	noReader := when(h.readerExtras == nil, errNotImplemented)
	return []route{{
		pattern: "GET /v1/overview", scope: Read, filters: true, owners: ownOnly, serve: h.overview,
		id: "listOverviews", summary: "List or find sessions, with their descriptions and what they wait for",
		params: []parameter{ownerFilter, agentFilter, nameFilter, stateFilter, archivedFilter, metadataFilter, idPrefixFilter, cursorParam, skipParam, limitParam},
		gives:  jsonOf[overviewList]("The latest active come first."),
	}, {
		pattern: "GET /v1/sessions/{sid}/overview", scope: Read, owners: ownSession, serve: h.sessionOverview,
		id: "getOverview", summary: "Get a session's row of the overview",
		gives: jsonOf[liveOverview]("The row."),
	}, {
		pattern: "GET /v1/search", scope: Read, filters: true, owners: ownOnly, serve: h.search, unavailable: when(h.opts.Search == nil, errSearchOff),
		id: "search", summary: "Find words in titles, messages and tool inputs",
		params: []parameter{searchParam, ownerFilter, agentFilter, nameFilter, stateFilter, archivedFilter, metadataFilter, idPrefixFilter, hitsParam},
		gives:  jsonOf[view.Found]("The hits."),
	}, {
		pattern: "GET /v1/changes", scope: Read, filters: true, owners: ownOnly, serve: h.changes, unavailable: noReader, off: h.opts.Hub == nil,
		id: "followChanges", summary: "Follow changes to the overview",
		params: []parameter{ownerFilter},
		gives:  raw("Frames named changed hold an Overview, and frames named deleted a Session. Nothing is replayed.", "text/event-stream"),
	}, {
		pattern: "GET /v1/feed", scope: Read, serve: h.feed, off: h.opts.Journal == nil,
		id: "readFeed", summary: "Read the events and deletions of all sessions, in the order of their commits",
		params: []parameter{afterParam, limitParam, waitParam}, gives: jsonOf[feedPage]("The oldest come first."), fails: []failure{errCursorGone},
	}, {
		pattern: "GET /v1/gates", scope: Read, filters: true, owners: ownOnly, serve: h.gates, unavailable: noReader,
		id: "listGates", summary: "List the open gates: a page if limit or cursor is given or the caller is bound to an owner, and otherwise all",
		params: []parameter{ownerFilter, cursorParam, limitParam}, gives: jsonOf[gateList]("The oldest come first."),
	}, h.usageRoute()}
}
