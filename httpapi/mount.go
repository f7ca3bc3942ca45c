package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
)

const relayPrefix = "/relay/v1/"

func (h *Handler) metrics(c *call) error {
	c.renewWriteDeadline()
	h.opts.Metrics.ServeHTTP(c, c.request)
	return nil
}

func (h *Handler) relay(c *call) error {
	err := c.authenticate()
	if c.caller.Owner != "" || c.namesOwner() {
		return errClosedToOwners
	}
	if err == nil {
		c.request = c.request.WithContext(context.WithValue(c.request.Context(), callerKey{}, c.caller))
	}
	h.opts.Relay.ServeHTTP(c, c.request)
	c.route = cmp.Or(c.request.Pattern, unmatched) // A mux in the relay has left its own, finer one.
	return nil
}

// envelope is the relay's under its prefix, so that its clients need to know only one.
func (c *call) envelope(f failure) any {
	if c.handler.opts.Relay != nil && strings.HasPrefix(c.request.URL.Path, relayPrefix) {
		return map[string]any{"ok": false, "error": strings.ToUpper(f.Code), "message": f.Message}
	}
	return errorReply{f}
}

func (h *Handler) console(c *call) error {
	if r := c.request; r.Method != http.MethodGet && r.Method != http.MethodHead {
		if r.URL.Path == "/" {
			return wrongMethod(http.MethodGet)(c)
		}
		return errNoRoute
	}
	c.renewWriteDeadline()
	page := &unlessNotFound{ResponseWriter: c}
	if h.opts.Console.ServeHTTP(page, c.request); page.notFound {
		return errNoRoute
	}
	return nil
}

// unlessNotFound holds back a 404, so that the envelope can take its place.
type unlessNotFound struct {
	http.ResponseWriter
	notFound bool
}

func (w *unlessNotFound) WriteHeader(status int) {
	if w.notFound = status == http.StatusNotFound; !w.notFound {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *unlessNotFound) Write(p []byte) (int, error) {
	if w.notFound {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}
