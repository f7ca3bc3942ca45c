// Package inflight keeps track of a handler's open requests, so that a shutdown can wait for them or end them.
package inflight

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/turnlog/turnlog/internal/sleep"
)

// When an [http.Server] shuts down, it waits for its requests, and a stream never ends by
// itself. So the contexts of its requests end after endAfter, and their connections after cutAfter.
const (
	endAfter = time.Second
	cutAfter = 3 * time.Second
)

// Requests is a set of open requests. The zero value is empty.
type Requests struct {
	mu        sync.Mutex
	open      map[*request]struct{}
	servers   map[*http.Server]bool // each that has sent a request; true once it shuts down
	finishing bool                  // Finish is in charge of every server's requests
}

type request struct {
	server *http.Server // nil if the handler was called without one
	writer http.ResponseWriter
	cancel context.CancelFunc // nil if a read deadline does the same
}

// end ends the request's context. On HTTP/1, net/http does that when a read of the
// connection fails, which spares each idle stream a kilobyte for a context of its own.
func (req *request) end() {
	if req.cancel != nil {
		req.cancel()
	} else {
		_ = http.NewResponseController(req.writer).SetReadDeadline(time.Now()) // It fails only on a closed connection.
	}
}

// Serve calls next, with the request in the set.
func (rs *Requests) Serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	req := &request{server: server, writer: w}
	// Without a ReadTimeout or a body, clearing the deadline changes nothing, and shows whether a middleware hides it.
	if server == nil || r.ProtoMajor != 1 || server.ReadTimeout > 0 && r.ContentLength != 0 ||
		http.NewResponseController(w).SetReadDeadline(time.Time{}) != nil {
		var ctx context.Context
		ctx, req.cancel = context.WithCancel(r.Context())
		defer req.cancel()
		r = r.WithContext(ctx)
	}
	rs.add(req)
	defer rs.remove(req)
	next.ServeHTTP(w, r)
}

func (rs *Requests) add(req *request) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.open == nil {
		rs.open, rs.servers = map[*request]struct{}{}, map[*http.Server]bool{}
	}
	rs.open[req] = struct{}{}
	switch shuttingDown, known := rs.servers[req.server]; {
	case shuttingDown: // The request was on its way.
		go rs.followShutdown(req.server)
	case !known && req.server != nil:
		rs.servers[req.server] = false
		req.server.RegisterOnShutdown(func() { rs.followShutdown(req.server) })
	}
}

func (rs *Requests) remove(req *request) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.open, req)
}

// followShutdown ends one server's requests. Those of other servers go on.
func (rs *Requests) followShutdown(server *http.Server) {
	rs.mu.Lock()
	rs.servers[server] = true
	rs.mu.Unlock()

	ofServer := func(req *request) bool { return req.server == server && !rs.finishing }
	ctx, cancel := context.WithTimeout(context.Background(), cutAfter)
	defer cancel()
	soon, cancel := context.WithTimeout(ctx, endAfter)
	defer cancel()
	if !rs.await(soon, ofServer) {
		rs.each(ofServer, func(req *request) { req.end() })
	}
	if !rs.await(ctx, ofServer) {
		rs.each(ofServer, (*request).cut)
	}
}

// Finish shuts server down, if it is not nil, and waits until no request is open.
// If ctx ends first, it cuts off what is left, and reports that.
func (rs *Requests) Finish(ctx context.Context, server *http.Server) (cut bool, err error) {
	rs.mu.Lock()
	rs.finishing = true
	rs.mu.Unlock()

	if server != nil && server.Shutdown(ctx) != nil {
		cut, err = true, server.Close()
	}
	all := func(*request) bool { return true }
	if !rs.await(ctx, all) && rs.each(all, (*request).cut) > 0 {
		cut = true
	}
	return cut, err
}

// await reports whether the chosen requests were over before ctx was. It polls, as [http.Server.Shutdown] does.
func (rs *Requests) await(ctx context.Context, chosen func(*request) bool) bool {
	for rs.each(chosen, func(*request) {}) > 0 {
		if sleep.For(ctx, 10*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// each visits and counts the chosen requests. None of their handlers can return meanwhile.
func (rs *Requests) each(chosen func(*request) bool, visit func(*request)) (count int) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for req := range rs.open {
		if chosen(req) {
			visit(req)
			count++
		}
	}
	return count
}

// cut frees a handler that waits for a client which neither sends nor reads.
func (req *request) cut() {
	req.end()
	control := http.NewResponseController(req.writer)
	_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now()) // A writer without deadlines has no client to wait for.
}
