package httpapi

import (
	"net/http"
	"slices"
	"strings"
)

// route is one method of one path, and who may use it.
type route struct {
	pattern string
	scope   Scope // empty if anyone may
	serve   func(*call) error
	// filters opens a route without {sid} to callers who are limited to a session: it shows them no other.
	filters bool
}

// routes lists what this handler's rig, reader and options can serve.
func (h *Handler) routes(description []byte) []route {
	routes := []route{
		{"GET /v1/capabilities", Read, h.capabilities, true},
		{"POST /v1/sessions", Write, h.writes(h.create), false},
		{"GET /v1/sessions", Read, h.list, true},
		{"POST /v1/sessions/{sid}/restore", Write, h.writes(h.restore), false},
		{"POST /v1/sessions/{sid}/input", Write, h.writes(h.input), false},
		{"POST /v1/sessions/{sid}/interrupt", Write, h.writes(h.interrupt), false},
		{"POST /v1/sessions/{sid}/gates/{gid}", Write, h.writes(h.answer), false},
		{"GET /v1/sessions/{sid}/status", Read, h.status, false},
		{"GET /v1/sessions/{sid}/journal", Read, h.journal, false},
		{"GET /v1/sessions/{sid}/events", Read, h.events, false},

		{"GET /v1/overview", Read, h.overview, true},
		{"GET /v1/sessions/{sid}/overview", Read, h.sessionOverview, false},
		{"POST /v1/markdown", Read, h.renderMarkdown, true},
		{"GET /v1/login", Read, h.whoAmI, true},
		{"POST /v1/login", "", h.signIn, false},
		{"DELETE /v1/login", "", signOut, false},
		{"POST /v1/tokens", Admin, h.withTokens(h.writes(h.createToken)), false},
		{"GET /v1/tokens", Admin, h.withTokens(h.listTokens), false},
		{"DELETE /v1/tokens/{name}", Admin, h.withTokens(h.writes(h.revokeToken)), false},

		{"GET /healthz", "", healthy, false},
		{"GET /readyz", "", h.ready, false},
		{"GET /openapi.json", "", func(c *call) error { return c.send(http.StatusOK, description) }, false},

		{"GET /v1/agents", Read, h.needsRegistry(h.agents), true},
		{"DELETE /v1/sessions/{sid}", Admin, h.writes(h.needsRegistry(h.delete)), false},
		{"DELETE /v1/sessions/{sid}/queue/{command_id}", Write, h.writes(h.needsRegistry(h.withdraw)), false},
		{"POST /v1/import", Admin, h.writes(h.needsRegistry(limited(&h.imports, h.importSession))), false},
		{"GET /v1/gates", Read, h.needsReader(h.gates), true},
		{"GET /v1/sessions/{sid}/queue", Read, h.needsReader(h.queue), false},
		{"GET /v1/sessions/{sid}/history", Read, h.needsReader(h.history), false},
		{"GET /v1/sessions/{sid}/export", Read, h.needsReader(limited(&h.downloads, h.export)), false},
	}
	if h.opts.Hub != nil {
		routes = append(routes, route{"GET /v1/changes", Read, h.needsReader(limited(&h.watches, h.changes)), true})
	}
	if h.opts.Journal != nil {
		routes = append(routes, route{"GET /v1/backup", Admin, limited(&h.downloads, h.backup), false})
	}
	if h.opts.Metrics != nil {
		routes = append(routes, route{"GET /metrics", Read, h.metrics, false})
	}
	return routes
}

// register fills the mux, so that no request gets its plain-text 404 or 405.
func (h *Handler) register() error {
	description, err := describeAPI(h.opts.RelayOpenAPI)
	if err != nil {
		return err
	}
	methods := map[string][]string{}
	for _, rt := range h.routes(description) {
		method, path, _ := strings.Cut(rt.pattern, " ")
		methods[path] = append(methods[path], method)
		h.handle(rt.pattern, rt.pattern, h.admit(rt))
	}
	for path, allowed := range methods {
		h.handle(path, unmatched, authenticated(wrongMethod(allowed...)))
	}

	notFound := authenticated(func(*call) error { return errNoRoute })
	h.handle("/v1/", unmatched, notFound)
	h.handle("/v1", unmatched, notFound)
	if h.opts.Relay != nil {
		h.handle(relayPrefix, relayPrefix, h.relay)
	}
	if h.opts.Console == nil {
		h.handle("/", unmatched, notFound)
	} else {
		h.handle("/", "/", h.console)
	}
	return nil
}

func (h *Handler) handle(pattern, route string, serve func(*call) error) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		c := w.(*call) // ServeHTTP is the mux's only caller.
		c.route = route
		if err := serve(c); err != nil {
			c.fail(err)
		}
	})
}

// admit puts a route's steps in order: authentication, authorization, the URL's form, and then the route's own.
func (h *Handler) admit(rt route) func(*call) error {
	if rt.scope == "" {
		return rt.serve
	}
	return authenticated(func(c *call) error {
		if err := c.authorize(rt); err != nil {
			return err
		}
		if err := c.parseURL(); err != nil {
			return err
		}
		return rt.serve(c)
	})
}

func authenticated(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := c.authenticate(); err != nil {
			return err
		}
		return serve(c)
	}
}

// writes marks a route that a read-only handler refuses.
func (h *Handler) writes(serve func(*call) error) func(*call) error {
	if h.rig == nil {
		return func(*call) error { return errReadOnly }
	}
	return serve
}

// needsRegistry marks a route that a bare [Rig] cannot serve.
func (h *Handler) needsRegistry(serve func(*call) error) func(*call) error {
	if h.rig != nil && h.registryExtras == nil {
		return func(*call) error { return errNotImplemented }
	}
	return serve
}

// needsReader marks a route that a bare [Reader] cannot serve.
func (h *Handler) needsReader(serve func(*call) error) func(*call) error {
	if h.readerExtras == nil {
		return func(*call) error { return errNotImplemented }
	}
	return serve
}

func wrongMethod(allowed ...string) func(*call) error {
	if slices.Contains(allowed, http.MethodGet) {
		allowed = append(allowed, http.MethodHead)
	}
	slices.Sort(allowed)
	return func(c *call) error {
		c.Header().Set("Allow", strings.Join(allowed, ", "))
		return errWrongMethod
	}
}
