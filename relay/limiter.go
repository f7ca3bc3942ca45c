package relay

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

const (
	rateWindow = 60 * time.Second
	maxWindows = 1 << 16 // past this, newcomers share one
)

// limiter counts requests by key, in windows that each begin with a request.
type limiter struct {
	limit int

	mu      sync.Mutex
	windows map[string]window
	swept   time.Time
}

type window struct {
	ends  time.Time
	count int
}

func newLimiter(limit int) *limiter { return &limiter{limit: limit, windows: map[string]window{}} }

// allow counts a request, or refuses it.
func (l *limiter) allow(key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) >= rateWindow {
		l.swept = now
		maps.DeleteFunc(l.windows, func(_ string, w window) bool { return !now.Before(w.ends) })
	}
	if _, known := l.windows[key]; !known && len(l.windows) >= maxWindows {
		key = ""
	}
	w := l.windows[key]
	if !now.Before(w.ends) {
		w = window{ends: now.Add(rateWindow)}
	}
	if w.count >= l.limit {
		seconds := int((w.ends.Sub(now) + time.Second - 1) / time.Second)
		return rules.Refuse(rules.RateLimited, "The limit is %d of these requests in 60 seconds. Try again in %d seconds.", l.limit, seconds).
			With(retryAfterField, seconds)
	}
	w.count++
	l.windows[key] = w
	return nil
}

// addressOf is a request's client, for the limits: the nearest address that is
// no trusted proxy. An IPv6 client is its /64, as it can have all of that.
func (s *Service) addressOf(r *http.Request) string {
	addr := peerOf(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		next, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !s.trusts(addr) {
			break
		}
		addr = next.Unmap()
	}
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}

// baseURL is where an invited agent reaches the routes, without a final slash.
func (s *Service) baseURL(r *http.Request) string {
	origin := "http://" + r.Host
	switch {
	case s.opts.PublicURL != "":
		origin = strings.TrimRight(s.opts.PublicURL, "/")
	case r.TLS != nil, s.trusts(peerOf(r)) && r.Header.Get("X-Forwarded-Proto") == "https":
		origin = "https://" + r.Host
	}
	return origin + strings.TrimSuffix(Prefix, "/")
}

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // Peers without an IP address count as one.
	return peer.Addr().Unmap().WithZone("")
}

func (s *Service) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(s.opts.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}
