package httpapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// plainRequest is a protocol that says just what a [stock.Request] has, and gets one line for each piece.
type plainRequest struct {
	Chat    string
	Message *event.Message
	Intent  stock.Intent
	After   string
	Of      string
	Answers []struct {
		stock.Answer
		Payload json.RawMessage `json:",omitempty"`
	}
	Tools  []event.ClientTool
	Fields map[string]json.RawMessage
}

func readPlain(body []byte) (stock.Request, error) {
	var plain plainRequest
	err := json.Unmarshal(body, &plain)
	r := stock.Request{
		Chat: plain.Chat, Message: plain.Message, Intent: plain.Intent, After: plain.After, Of: plain.Of, Tools: plain.Tools,
		Fields: turns.Fields{Protocol: "plain", Values: plain.Fields},
	}
	for _, a := range plain.Answers {
		a.Answer.Payload = a.Payload
		r.Answers = append(r.Answers, a.Answer)
	}
	r.Translate = func(reply *stock.Reply) (stock.Translator, error) {
		return func(buf []byte, p *piece.Piece) ([]byte, error) {
			if p.Kind == piece.Joined {
				return fmt.Appendf(buf, "<%s>\n", [...]string{"started", "continued", "repeated", "stale", "watching"}[reply.Cause]), nil
			}
			return append(append(buf, lineOf(p)...), '\n'), nil
		}, nil
	}
	return r, err
}

// lineOf is text as it is, and anything else in angle brackets.
func lineOf(p *piece.Piece) string {
	data := func(e *event.Extra) string {
		if e == nil {
			return ""
		}
		return " " + string(e.Data)
	}
	switch p.Kind {
	case piece.Text:
		return p.Text
	case piece.Thinking:
		return strings.ToUpper(p.Text)
	case piece.Start:
		return "<start " + p.Turn.Input.ID + ">"
	case piece.Extra:
		return "<" + map[bool]string{false: "extra", true: "transient"}[p.Transient] + data(p.Extra) + ">"
	case piece.Called:
		return "<call " + p.Call.ID + ">"
	case piece.Asked:
		return "<ask " + p.Call.ID + data(p.Gate.Extra) + ">"
	case piece.Answered:
		return strings.TrimSpace(fmt.Sprintf("<answer %s %s %s", p.Call.ID, p.Gate.Answer.Action, p.Gate.Answer.Payload)) + ">"
	case piece.Finished:
		return "<result " + p.Call.ID + " " + p.Call.Result.Text + data(p.Extra) + ">"
	case piece.Paused:
		return fmt.Sprintf("<paused %d>", len(p.Gates))
	case piece.End:
		return "<end" + map[bool]string{true: " stopped"}[p.End.Stopped] + strings.TrimRight(" "+p.End.Error, " ") + ">"
	}
	return ""
}

// plainChat is a client of one chat.
type plainChat struct {
	*server
	agent, query string
}

func startPlain(t *testing.T, with setup, agent string) plainChat {
	with.build = func(b Backend, opts Options) (*Handler, error) {
		h, err := NewHandler(b, opts)
		rt := route{pattern: "POST /v1/plain/{agent}", scope: Write, owners: ownOnly, serve: h.postChat(readPlain)}
		h.handle(rt.pattern, rt.pattern, h.admit(rt))
		return h, err
	}
	return plainChat{server: start(t, with), agent: agent}
}

// crash takes the journal away first, so that nothing is stored about the stop.
func (c plainChat) crash(with setup) plainChat {
	must(c.t, c.journal.Close())
	c.stop()
	with.dir = c.dir
	return startPlain(c.t, with, c.agent)
}

// message is the part of a body that has a user's message of text.
func message(id, text string) string {
	return fmt.Sprintf(`"message":{"id":%q,"blocks":[{"type":"text","text":%q}]}`, id, text)
}

const (
	asEdit       = `,"intent":1`
	asRegenerate = `,"intent":2`
	onlyWatching = `"of":""`
)

func (c plainChat) begin(members string) *http.Response {
	c.t.Helper()
	return c.open("POST /v1/plain/"+c.agent+c.query, strings.NewReader(`{"chat":"a/é",`+members+"}"))
}

// post returns the whole reply on one line, or the status and the code of a refusal.
func (c plainChat) post(members string) string {
	c.t.Helper()
	resp := c.begin(members)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	if resp.StatusCode != http.StatusOK {
		return fmt.Sprint(resp.StatusCode, " ", bodyOf[struct{ Error envelope }](reply{t: c.t, body: string(body)}).Error.Code)
	}
	return strings.ReplaceAll(string(body), "\n", "")
}

func (c plainChat) want(members, want string) {
	c.t.Helper()
	equal(c.t, fmt.Sprintf("the reply to %.200s", members), c.post(members), want)
}

// leaveAt reads a reply up to a line, and closes the connection.
func (c plainChat) leaveAt(members, line string) {
	c.t.Helper()
	resp := c.begin(members)
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Text() != line; {
		equal(c.t, "the reply has "+line, lines.Scan(), true)
	}
}

func (c plainChat) session() session {
	c.t.Helper()
	return session("/v1/sessions/" + c.do("GET /v1/chat/"+c.agent+"/a%2F%C3%A9", "").is(200).field("session_id"))
}

// inputs lists the texts of the turns that stand.
func (c plainChat) inputs() string {
	c.t.Helper()
	var texts []string
	for _, turn := range bodyOf[struct {
		Turns []struct{ Messages []event.Message }
	}](c.do(c.session().get("/messages"), "").is(200)).Turns {
		texts = append(texts, event.TextOf(turn.Messages[0].Blocks))
	}
	return strings.Join(texts, "|")
}

// stockBodies has a first message for each POST of the stock routes that takes one.
var stockBodies = map[string]string{
	"POST /v1/chat/{agent}":  `{"id":"shared","trigger":"submit-message","messages":[{"id":"m1","role":"user","parts":[{"type":"text","text":"TEXT"}]}]}`,
	"POST /v1/ag-ui/{agent}": `{"threadId":"shared","runId":"r1","tools":[],"messages":[{"id":"m1","role":"user","content":"TEXT"}]}`,
}

var stockPaths = strings.NewReplacer("{agent}", "demo", "{id}", "shared", "{thread}", "shared")

// isStock picks the routes that TestAChatIDNamesOnlyTheCallersOwnSession holds to their owner.
func isStock(rt route) bool { return strings.Contains(rt.pattern, "{agent}") }

// whole is do for a stream that ends by itself.
func (s *server) whole(request, body string) reply {
	s.t.Helper()
	resp := s.open(stockPaths.Replace(request), strings.NewReader(body))
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	must(s.t, err)
	return reply{s.t, request, resp.StatusCode, resp.Header, string(content)}
}
