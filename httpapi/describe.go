package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// settingChanges are settings by name. The registry checks them, as it knows the session's agent.
type settingChanges map[string]json.RawMessage

type updateRequest struct {
	Title    *string            `json:"title,omitzero" jsonschema:"Up to 1,024 bytes. It replaces the one made from the first input."`
	Archived *bool              `json:"archived,omitzero" jsonschema:"Leaves the session out of the overview unless asked for. New input clears it."`
	Metadata map[string]*string `json:"metadata,omitzero" jsonschema:"Up to 32 strings of up to 512 bytes each. Null removes a key."`
	Settings settingChanges     `json:"settings,omitzero"`
}

func (r *updateRequest) changes() registry.Changes {
	return registry.Changes{Title: r.Title, Archived: r.Archived, Metadata: r.Metadata, Settings: r.Settings}
}

type createRequest struct {
	Agent  string        `json:"agent,omitzero" jsonschema:"One of the names in GET /v1/agents. Without it, the first, or for a fork its source's."`
	Blocks []event.Block `json:"blocks,omitzero"`
	Owner  string        `json:"owner,omitzero" jsonschema:"The end user whose session it is, in up to 255 bytes."`
	Name   string        `json:"name,omitzero" jsonschema:"The caller's own id for it, in up to 255 bytes. It is unique for one owner and agent."`
	updateRequest
}

func (r *createRequest) session() registry.NewSession {
	return registry.NewSession{Agent: r.Agent, Owner: r.Owner, Name: r.Name, Blocks: r.Blocks, Changes: r.changes()}
}

// isPlain reports whether [Rig.Create] can say all that is wanted.
func isPlain(wanted *registry.NewSession) bool {
	return wanted.Owner == "" && wanted.Name == "" && wanted.Title == nil && wanted.Archived == nil && len(wanted.Metadata) == 0 && len(wanted.Settings) == 0
}

func (h *Handler) create(c *call) error {
	origin, err := c.origin()
	if err != nil {
		return err
	}
	body, unknown, err := h.parseCreate(origin.Body)
	if err != nil {
		return err
	}
	c.nameIgnored(unknown)
	wanted := body.session()
	if err := c.admitSession(&wanted); err != nil {
		return err
	}
	var receipt registry.Receipt
	switch editor := h.editor(); {
	case isPlain(&wanted):
		receipt, err = h.rig.Create(c.request.Context(), wanted.Agent, wanted.Blocks, origin)
	case editor == nil:
		err = errNotImplemented
	default:
		receipt, err = editor.Start(c.request.Context(), wanted, origin)
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, receipt)
}

// parseCreate takes a description for unknown keys if the rig can make only plain sessions.
func (h *Handler) parseCreate(body []byte) (request createRequest, unknown []string, err error) {
	if h.editor() != nil {
		unknown, err = parseRequest(body, &request, &request.Blocks)
		return request, unknown, err
	}
	var plain struct {
		Agent string `json:"agent"`
	}
	unknown, err = parseRequest(body, &plain, &request.Blocks)
	request.Agent = plain.Agent
	return request, unknown, err
}

func (h *Handler) update(c *call) error {
	origin, err := c.origin()
	if err != nil {
		return err
	}
	var body updateRequest
	if err := parseStrictly(origin.Body, &body, nil); err != nil {
		return err
	}
	if err := c.admitChanges(body.changes()); err != nil {
		return err
	}
	if err := h.editor().Update(c.request.Context(), c.session, body.changes(), origin); err != nil {
		return err
	}
	return h.sessionOverview(c)
}
