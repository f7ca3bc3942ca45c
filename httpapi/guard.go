package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps web pages from using a browser's place on the network, or its cookie.
type guard struct {
	anyHost bool // with authentication, a name rebound to this address gains nothing
	hosts   []string
	origins []string
	writes  *http.CrossOriginProtection
}

func newGuard(opts Options) (*guard, error) {
	g := &guard{anyHost: opts.authenticates(), writes: http.NewCrossOriginProtection()}
	for _, host := range opts.AllowedHosts {
		if hostName(host) == "" || strings.ContainsAny(host, "/* ") {
			return nil, fmt.Errorf("the allowed host %q is not a name like turnlog.example", host)
		}
		g.hosts = append(g.hosts, hostName(host))
	}
	for _, written := range opts.AllowedOrigins {
		origin := canonicalOrigin(written)
		if g.writes.AddTrustedOrigin(origin) != nil || strings.Contains(origin, "*") {
			return nil, fmt.Errorf("the allowed origin %q is not of the form https://app.example", written)
		}
		g.origins = append(g.origins, origin)
	}
	return g, nil
}

// check refuses what a page must not do, and adds the CORS headers for an allowed origin.
// A preflight is answered by those headers alone.
func (g *guard) check(reply http.Header, r *http.Request) (preflight bool, err error) {
	if !g.anyHost {
		if name := hostName(r.Host); !isLoopback(name) && !slices.Contains(g.hosts, name) {
			return false, forbidden("Host must be loopback or an allowed host, as this server has no authentication")
		}
	}
	if g.writes.Check(r) != nil {
		return false, forbidden("a page of another origin may not write")
	}
	origin := r.Header.Get("Origin")
	if !slices.Contains(g.origins, origin) {
		return false, nil
	}
	reply.Set("Vary", "Origin")
	reply.Set("Access-Control-Allow-Origin", origin)
	reply.Set("Access-Control-Allow-Credentials", "true")
	reply.Set("Access-Control-Expose-Headers", "X-Request-Id, Retry-After, Content-Disposition, Turnlog-Ignored")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false, nil
	}
	reply.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	reply.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	reply.Set("Access-Control-Max-Age", "600")
	return true, nil
}

// hostName drops the port, brackets, final dot and letter case of a Host.
func hostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func isLoopback(name string) bool {
	addr, err := netip.ParseAddr(name)
	return name == "localhost" || (err == nil && addr.IsLoopback())
}

// canonicalOrigin writes an origin as a browser sends it.
func canonicalOrigin(origin string) string {
	origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}
