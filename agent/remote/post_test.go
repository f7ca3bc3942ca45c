package remote

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func replies(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// keepsSending sends text until the connection closes.
func keepsSending(text string, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		for req.Context().Err() == nil {
			fmt.Fprint(w, text)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(pause)
		}
	}
}

func TestPostFailsOneTurnWithASentence(t *testing.T) {
	const patience = 2 * time.Second
	for name, c := range map[string]struct {
		opts    Options
		route   http.HandlerFunc
		want    string
		hasText bool
	}{
		"hangs up": {route: hangsUp, want: "closed the connection without an answer"},
		"cut":      {route: begins(hangsUp), want: "was cut off", hasText: true},
		"cut after one of merged answers": {route: begins(func(w http.ResponseWriter, req *http.Request) {
			streams(finish, textDelta)(w, req)
			hangsUp(w, req)
		}), want: "was cut off", hasText: true},
		"long id": {route: streams(call(strings.Repeat("a", 300)), approval(strings.Repeat("a", 300)), finish), want: "256 bytes for an approval's id"},

		"ends early":     {route: streams(textStart, textDelta), want: "was cut off", hasText: true},
		"empty stream":   {route: streams(), want: "was cut off"},
		"no content":     {route: replies(204, "", ""), want: "did not answer with a stream"},
		"web page":       {route: replies(200, "text/html", "<!doctype html>\n<p>Sign in"), want: "did not answer with a stream"},
		"plain JSON":     {route: replies(200, "application/json", `{"text":"hi"}`), want: "did not answer with a stream"},
		"not JSON":       {route: begins(streams("{oops " + rigSecret)), want: "not of its protocol", hasText: true},
		"redirect":       {route: replies(307, "", ""), want: "redirected the request (HTTP 307)"},
		"see other":      {route: replies(303, "", ""), want: "redirected the request (HTTP 303)"},
		"credentials":    {route: replies(401, "text/plain", "bad key "+rigSecret), want: "credentials (HTTP 401)"},
		"no route":       {route: replies(404, "text/html", "<p>"), want: "no chat route at its URL (HTTP 404)"},
		"unavailable":    {route: replies(503, "text/plain", rigSecret), want: "reported an error (HTTP 503)"},
		"reports":        {route: begins(streams(`{"type":"error","errorText":"No credit for ` + rigSecret + `."}`)), want: "No credit for [masked].", hasText: true},
		"never answers":  {opts: Options{StallTimeout: patience}, route: stalls, want: "sent nothing for 2s"},
		"stalls":         {opts: Options{StallTimeout: patience}, route: begins(stalls), want: "sent nothing for 2s", hasText: true},
		"only pings":     {opts: Options{StallTimeout: patience}, route: begins(keepsSending(": ping\n\n", 10*time.Millisecond)), want: "sent nothing", hasText: true},
		"never ends":     {opts: Options{StreamTimeout: patience}, route: begins(keepsSending("data: "+textDelta+"\n\n", 10*time.Millisecond)), want: "not finished after 2s", hasText: true},
		"endless line":   {route: begins(keepsSending(strings.Repeat("x", 1<<20), 0)), want: "too large to keep", hasText: true},
		"endless stream": {route: begins(keepsSending(":"+strings.Repeat("x", 1<<20)+"\n", 0)), want: "too large to keep", hasText: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.opts, c.route, answers)
			r.submit("first")
			r.has("the failure", r.await(event.TurnFailed).Err.Message, c.want)
			r.posted(1)
			if c.hasText {
				r.has("the steps", r.stored(event.StepDone), "so far")
			}
			r.submit("second")
			r.await(event.TurnDone)
			r.has("the next request", r.posted(2).body, "first", "second")
		})
	}
}

func TestPostReadsAStreamAsServersWriteIt(t *testing.T) {
	stream := "\ufeff: hello\r\n\r\nevent: message\r\nid: 1\r\ndata:" + textStart + "\r\n\r\ndata: {\"type\":\"text-delta\",\r\ndata: \"id\":\"t\",\"delta\":\"whole\"}\r\n\r\ndata:\r\n\r\ndata: " + finish
	r := newRig(t, Options{}, replies(200, "text/plain", stream))
	r.submit("hi")
	r.await(event.TurnDone)
	r.has("the steps", r.stored(event.StepDone), `"whole"`)
}

func TestPostSaysWhoIsAsking(t *testing.T) {
	r := newRig(t, Options{}, answers)
	r.submit("hi")
	r.await(event.TurnDone)
	header := r.posted(1).header
	r.has("the headers", fmt.Sprint(header), "Turnlog-Session:["+r.session.String()+"]", "Authorization:[Bearer "+rigSecret+"]")
	if owner := header["Turnlog-Owner"]; owner != nil {
		t.Errorf("a session without an owner sent %q", owner)
	}

	receipt, err := r.registry.Start(t.Context(), registry.NewSession{Owner: "Zoë a+b/c\r\nX: 1"}, registry.Origin{})
	r.must(err)
	r.session, r.seen = receipt.SessionID, 0
	r.submit("hi")
	r.await(event.TurnDone)
	r.has("the headers", fmt.Sprint(r.posted(2).header), "Turnlog-Owner:[Zo%C3%AB%20a+b%2Fc%0D%0AX:%201]")
}

// deadAddress is where nothing listens.
func deadAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String()) // The port of an open client takes no connection, and goes to nobody else.
	if err != nil {
		t.Fatal(err)
	}
	peer, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), peer.Close() })
	return "http://" + conn.LocalAddr().String()
}

func TestPostGivesUpOnARemoteThatIsDown(t *testing.T) {
	r := newRig(t, Options{URL: deadAddress(t), ConnectTimeout: 300 * time.Millisecond}, answers)
	r.submit("hi")
	r.has("the failure", r.await(event.TurnFailed).Err.Message, "could not be reached")
}

func TestPostRefusesAnUnknownCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(answers)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	r := newRig(t, Options{URL: server.URL, ConnectTimeout: time.Hour}, answers)
	r.submit("hi")
	r.has("the failure", r.await(event.TurnFailed).Err.Message, "certificate is not trusted")
}

func TestPostThatDidNotLeaveWaitsThroughARestart(t *testing.T) {
	r := newRig(t, Options{URL: deadAddress(t), ConnectTimeout: time.Hour}, answers)
	r.submit("patient")
	r.opts.URL = r.server.URL
	r.restart()
	r.await(event.TurnDone)
	r.has("the request", r.posted(1).body, "patient")
}

func TestPostThatLeftIsNotRepeatedAfterARestart(t *testing.T) {
	arrived := make(chan struct{})
	r := newRig(t, Options{}, func(w http.ResponseWriter, req *http.Request) { close(arrived); stalls(w, req) }, answers)
	r.submit("once")
	<-arrived
	r.restart()
	r.await(event.TurnInterrupted)
	r.submit("next")
	r.await(event.TurnDone)
	r.posted(2)
}

func TestPostLeavesOutTheOldestFilesAndTurns(t *testing.T) {
	r := newRig(t, Options{MaxRequestBytes: 100_000}, answers)
	picture := func(fill byte, size int) (event.Block, string) {
		data := bytes.Repeat([]byte{fill}, size)
		return event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: data}}, "data:image/png;base64," + base64.StdEncoding.EncodeToString(data)
	}
	say := func(count int, text string, more ...event.Block) string {
		r.submit(text, more...)
		r.await(event.TurnDone)
		return r.posted(count).body
	}
	old, oldURL := picture(1, 30_000)
	newer, newerURL := picture(2, 30_000)
	huge, hugeURL := picture(3, 300_000)
	say(1, "oldest", old)
	r.has("a request with room", say(2, "b", newer), oldURL, newerURL)
	if len(r.events(event.ContextTrimmed)) > 0 {
		t.Error("a request that fits was said to be trimmed")
	}
	if body := say(3, strings.Repeat("c", 40_000)); strings.Contains(body, oldURL) {
		t.Error("the oldest file was sent")
	} else {
		r.has("a full request", body, "oldest", "It is left out.", newerURL)
	}
	r.has("the notices", r.stored(event.ContextTrimmed), "max_request_bytes")
	r.has("a turn over the limit", say(4, "d", huge), hugeURL)
	if body := say(5, strings.Repeat("e", 70_000)); strings.Contains(body, "oldest") || len(body) > 100_000 {
		t.Errorf("a request of %d bytes has too much", len(body))
	}
}
