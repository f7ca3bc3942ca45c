package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
)

func TestStrayLinesAreSkipped(t *testing.T) {
	c := connect(t, overStdio(t, "noisy"))
	equal(t, "after a log line", c.do(`{"print":"working\n"}`), done)
	equal(t, "after half a line", c.do(`{"print":"working..."}`), done)
	equal(t, "warnings", strings.Count(c.logged.String(), "skipped"), 1)
}

func TestServersThatTakeOnlyOneOpening(t *testing.T) {
	for _, sort := range []string{"rmcp", "newest"} {
		equal(t, sort, connect(t, overStdio(t, sort)).do(`{}`), done)
	}
}

func sends(status int, kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAHugeResultFailsOnlyItsOwnCall(t *testing.T) {
	// Over HTTP it is sent ready-made: the SDK is slow to encode it under the race detector.
	answer := `{"jsonrpc":"2.0","id":6,"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", 17_000_000) + `"}]}}`
	for name, opts := range map[string]Options{
		"stdio":     overStdio(t, "plain"),
		"SSE":       overHTTP(t, mcp.StreamableHTTPOptions{}, sends(200, "text/event-stream", "data: "+answer+"\n\n")),
		"resumable": overHTTP(t, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}, sends(200, "text/event-stream", "id: 1\ndata:\n\nid: 2\ndata: "+answer+"\n\n")),
		"JSON":      overHTTP(t, mcp.StreamableHTTPOptions{JSONResponse: true, Stateless: true}, sends(200, "application/json", answer)),
	} {
		t.Run(name, func(t *testing.T) {
			c := connect(t, opts)
			other := c.hold()
			huge := c.do(`{"then":"fault","bytes":17000000}`)
			equal(t, "failed", huge.IsError, true)
			contains(t, "result", huge.Text, "over the limit of 16 MiB")
			contains(t, "log", c.logged.String(), `"tool_server":"s","tool":"do","cause":"its answer is over 16 MiB"`)
			equal(t, "healthy", c.Healthy(t.Context(), time.Minute), true)
			equal(t, "the next call", c.do(`{"then":"release"}`), done)
			equal(t, "the other call", <-other, done)
		})
	}
}

func TestLargeResultsTakeTurns(t *testing.T) {
	c := connect(t, overHTTP(t, mcp.StreamableHTTPOptions{}, nil))
	var calls sync.WaitGroup
	for range maxLargeAnswers + 2 {
		calls.Go(func() {
			equal(t, "size", len(c.do(fmt.Sprintf(`{"bytes":%d}`, largeAnswerBytes)).Text), len("done")+largeAnswerBytes)
		})
	}
	calls.Wait()
}

func TestAnHTTPFaultFailsOnlyItsOwnCall(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}
	unknown := agent.OutcomeUnknown.Text
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		want  string
	}{
		"refused":     {sends(413, "text/plain", "sk-secret"), "refused the call (HTTP 413)"},
		"with words":  {sends(400, "application/json", `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"bad"}}`), "bad"},
		"proxy error": {sends(502, "text/html", "sk-secret"), unknown},
		"web page":    {sends(200, "text/html", "sk-secret"), unknown},
		"cut JSON":    {sends(200, "application/json", `{"jsonrpc":`), unknown},
		"bad event":   {sends(200, "text/event-stream", "sk-secret\n\n"), unknown},
		"no event":    {sends(200, "text/event-stream", ""), unknown},
		"endless":     {endless, "over the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, overHTTP(t, mcp.StreamableHTTPOptions{}, c.fault))
			other := client.hold()
			contains(t, "result", client.do(`{"then":"fault"}`).Text, c.want)
			equal(t, "the next call", client.do(`{"then":"release"}`), done)
			equal(t, "the other call", <-other, done)
		})
	}
}

func TestABusyServerIsNotTakenForAHungOne(t *testing.T) {
	c := connect(t, overStdio(t, "busy"))
	other := c.hold()
	c.doubt.Store(true) // as after another session's interrupt
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	c.Healthy(impatient, time.Millisecond)
	equal(t, "judged while a call runs", impatient.Err() == nil, false)
	c.do(`{"then":"release"}`)
	equal(t, "the other call", <-other, done)
	equal(t, "healthy", c.Healthy(t.Context(), time.Minute), true)
}

func TestStructuredContent(t *testing.T) {
	c := connect(t, overStdio(t, "plain"))
	const data = `{"id":9007199254740993,"city":"東京"}`
	for content, want := range map[string]string{
		``:                               data,
		`{"type":"text","text":""}`:      data,
		`{"type":"text","text":" \n"}`:   data,
		`{"type":"image","data":"AA=="}`: data + "\n[The tool also gave content that is not text.]",
		`{"type":"text","text":"words"}`: "words",
	} {
		equal(t, "beside "+content, c.do(`{"result":{"content":[`+content+`]},"structured":`+data+`}`).Text, want)
	}
	equal(t, "neither", c.do(`{"result":{"content":[]},"structured":null}`).Text, "")
}

func TestWhyAServerDidNotStart(t *testing.T) {
	status := func(code int) Options {
		return behind(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sk-secret", code) })
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	plain := status(200)
	gone := httptest.NewServer(nil)
	gone.Close()

	for _, c := range []struct {
		opts        Options
		want, words string
	}{
		{status(401), "wants credentials, or refused those that it got (HTTP 401). Give it a valid token under headers", "sk-secret"},
		{status(403), "denied access (HTTP 403)", "sk-secret"},
		{status(404), "no MCP endpoint at this path (HTTP 404)", "sk-secret"},
		{status(405), "older SSE transport (HTTP 405)", "sk-secret"},
		{status(503), "error of its own (HTTP 503)", "sk-secret"},
		{plain, "such as a web page", "sk-secret"},
		{at(t, strings.Replace(plain.Server.URL, "http", "https", 1)), "does not speak HTTPS", ""},
		{at(t, untrusted.URL), "certificate is not trusted", "x509"},
		{at(t, gone.URL+"/?key=sk-secret"), "Nothing listens", "refused"},
		{program("no-such-program"), "program was not found", ""},
		{program("sh", "-c", "echo sk-secret >&2; exit 3"), "exited with code 3", "sk-secret"},
		{program("sh", "-c", "echo sk-secret"), "did not speak the protocol", "sk-secret"},
		{program("sh", "-c", `read l; echo '{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"sk-secret"}}'; read l`), "refused to open", "sk-secret"},
	} {
		_, err := Dial(t.Context(), c.opts)
		failed, ok := errors.AsType[*StartError](err)
		if !ok {
			t.Fatalf("%s: got %v", c.want, err)
		}
		contains(t, "cause", failed.What+" "+failed.Next, c.want)
		contains(t, "words", failed.Words, c.words)
		equal(t, "a secret in "+err.Error(), strings.Contains(failed.What+failed.Next+err.Error(), "sk-secret"), false)
	}
}

func TestAServerThatNeverAnswers(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	finding, _ := Check(ctx, program("sleep", "60"))
	contains(t, "cause", finding.Detail, "never answered")
}
