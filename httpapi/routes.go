package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// route is one row of the route table: a method and a path, who may use it, and what /openapi.json says of it.
type route struct {
	pattern string
	scope   Scope // empty if anyone may
	// filters opens a route without {sid} to callers who are limited to a session: it shows them no other.
	filters bool
	owners  ownerAccess // how it treats a caller who is bound to an owner
	serve   func(*call) error
	places  *budget // if set, how many may be served at once

	off         bool  // the options lack what it serves, so there is no such route
	unavailable error // if set, the answer to those who may use it

	id, summary  string
	params       []parameter
	takes, gives body
	status       int       // of success; 200 if not set
	orNothing    string    // if set, when the reply is a 204 instead
	fails        []failure // beside those of its kind, which failures adds
}

// writes reports whether a read-only handler refuses the route.
func (rt *route) writes() bool {
	return rt.scope.Includes(Write) && !strings.HasPrefix(rt.pattern, "GET ")
}

func (rt *route) isStream() bool { return slices.Contains(rt.gives.mediaTypes, "text/event-stream") }

// register fills the mux, so that no request gets its plain-text 404 or 405.
func (h *Handler) register() {
	methods := map[string][]string{}
	for _, rt := range h.routes() {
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
}

func (h *Handler) handle(pattern, route string, serve func(*call) error) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, routed *http.Request) {
		c := w.(*call) // ServeHTTP is the mux's only caller.
		if c.route = route; routed != c.request {
			takePathValues(c.request, routed)
		}
		if err := serve(c); err != nil {
			c.fail(err)
		}
	})
}

// admit puts a route's steps in order: authentication, authorization, an end user's quotas, the URL's form,
// whose session it names, and then the route's own.
func (h *Handler) admit(rt route) func(*call) error {
	if rt.writes() && h.rig == nil {
		rt.unavailable = cmp.Or(rt.unavailable, error(errReadOnly))
	}
	if rt.scope == "" {
		return rt.run
	}
	takeShare := h.shareOut(&rt)
	return authenticated(func(c *call) error {
		if err := c.authorize(&rt); err != nil {
			return err
		}
		if err := takeShare(c); err != nil {
			return err
		}
		if err := c.parseURL(); err != nil {
			return err
		}
		if err := c.keepToOwner(); err != nil {
			return err
		}
		return rt.run(c)
	})
}

func (rt *route) run(c *call) error {
	if rt.unavailable != nil {
		return rt.unavailable
	}
	if rt.places != nil {
		if !rt.places.take(1) {
			return errOverloaded
		}
		defer rt.places.give(1)
	}
	return rt.serve(c)
}

func authenticated(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := c.authenticate(); err != nil {
			return err
		}
		return serve(c)
	}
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
