package httpapi

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// agentReports is what the route needs of a reader. Only [New] can be given one that lacks it.
type agentReports interface {
	AgentReport(session uuid.UUID) (view.AgentReport, error)
}

func (h *Handler) reportRoutes() []route {
	reports, ok := h.readerExtras.(agentReports)
	serve := func(c *call) error {
		report, err := reports.AgentReport(c.session)
		if err != nil {
			return StoreReadError{"agent", err}
		}
		return c.reply(http.StatusOK, report)
	}
	return []route{{
		pattern: "GET /v1/sessions/{sid}/agent", scope: Read, owners: ownSession, serve: serve, unavailable: when(!ok, errNotImplemented),
		id: "getAgentReport", summary: "Say what plan, mode and model a session's agent last reported",
		gives: jsonOf[view.AgentReport]("Only coding agents report these."),
	}}
}
