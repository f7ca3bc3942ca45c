package httpapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/reader"
)

// rawClient writes HTTP by hand.
type rawClient struct {
	net.Conn
	t *testing.T
}

func (s *server) dial(format string, args ...any) rawClient {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	must(s.t, conn.SetDeadline(time.Now().Add(patience/2)))
	_, err = fmt.Fprintf(conn, format, args...)
	must(s.t, err)
	return rawClient{conn, s.t}
}

func (c rawClient) reply() reply {
	c.t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	must(c.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	return reply{t: c.t, status: resp.StatusCode, header: resp.Header, body: string(body)}
}

func (c rawClient) isDropped() {
	c.t.Helper()
	if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the server kept the connection")
	}
}

const createHead = "POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\n"

func TestSlowRequestsAreCutOff(t *testing.T) {
	s := start(t, setup{limits: ServerOptions{HeaderTimeout: time.Second, RequestTimeout: time.Second}})
	of := s.create("")
	stream := s.follow(of.get("/events"))
	silent, headers, body := s.dial(""), s.dial(createHead), s.dial(createHead+"Content-Length: 10\r\n\r\n{")
	silent.isDropped()
	headers.isDropped()
	contains(t, body.reply().fails(400, "invalid_body").Message, "in time")

	s.do(of.post("/input"), say("a stream outlives the timeouts")).is(200)
	stream.until("TurnDone")
}

func TestImportOutlivesTheRequestTimeout(t *testing.T) {
	source := start(t, setup{})
	export := source.do(source.create("").get("/export"), "").body
	s := start(t, setup{limits: ServerOptions{RequestTimeout: time.Second}})
	upload := s.dial("POST /v1/import HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(export), export[:10])
	eventually(t, "the import has begun", func() bool { return s.handler.imports.left.Load() < maxImports })
	s.dial(createHead + "Content-Length: 10\r\n\r\n").reply().is(400) // It began later, and has timed out.
	_, err := io.WriteString(upload, export[10:])
	must(t, err)
	upload.reply().is(201)
}

func TestLargeRequestsAreRefused(t *testing.T) {
	s := start(t, setup{})
	const limit, tooLarge = 1 << 20, "the body must be at most 1048576 bytes"
	s.do("POST /v1/sessions", strings.Repeat(" ", limit)).is(201)
	s.dial(createHead+"X-Long: %s\r\n\r\n", strings.Repeat("a", 40<<10)).reply().is(431)
	for name, client := range map[string]rawClient{
		"only announced":             s.dial(createHead+"Content-Length: %d\r\n\r\n", limit+1),
		"never ended":                s.dial(createHead+"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s", 2*limit, strings.Repeat(" ", limit+1)),
		"sent whole before any read": s.dial(createHead+"Content-Length: %d\r\n\r\n%s", 8*limit, strings.Repeat(" ", 8*limit)),
	} {
		equal(t, name, client.reply().fails(400, "invalid_body").Message, tooLarge)
		must(t, client.Close())
	}
}

func TestConnectionsHaveALimit(t *testing.T) {
	s := start(t, setup{limits: ServerOptions{MaxConnections: 2}})
	const health = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	first, second := s.dial(health), s.dial(health)
	first.reply().is(200)
	second.reply().is(200)
	_, err := s.dial("").Read(make([]byte, 1))
	equal(t, "the third", err, io.EOF)

	must(t, first.Close())
	eventually(t, "there is room", func() bool {
		resp, err := s.Client().Get(s.URL + "/healthz")
		return err == nil && resp.Body.Close() == nil
	})
}

func TestBytesInFlightHaveALimit(t *testing.T) {
	s := start(t, setup{})
	large := say(strings.Repeat("a", 200<<10))
	of := s.create(large)
	s.await(of, reader.Idle)
	left := &s.handler.memory.left
	eventually(t, "nothing is held", func() bool { return left.Load() == maxBytesInFlight })

	const room = 300 << 10
	left.Store(room)
	stalled := s.dial(createHead+"Content-Length: %d\r\n\r\n%s", 2*len(large), large)
	eventually(t, "the stalled body is counted", func() bool { return left.Load() < room/2 })
	equal(t, "retryable", s.do("POST /v1/sessions", large).fails(503, "overloaded").Retryable, true)
	s.do(of.get("/journal"), "").fails(503, "overloaded")
	s.do(of.post("/input"), say("small requests go on")).is(200)

	must(t, stalled.Close())
	eventually(t, "all is given back", func() bool { return left.Load() == room })
	s.do("POST /v1/sessions", large).is(201)
}
