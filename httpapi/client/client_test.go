package client_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func readAll(t *testing.T, body io.ReadCloser) string {
	t.Helper()
	defer body.Close()
	return string(must(io.ReadAll(body))(t))
}

func TestServerRoutes(t *testing.T) {
	s := newStack(t)
	check(t, errors.Join(s.Healthy(s.ctx), s.Ready(s.ctx)))
	want(t, "protocol", must(s.Capabilities(s.ctx))(t).Protocol, "looprig.serve")
	want(t, "agent", must(s.Agents(s.ctx))(t)[0], client.Agent{Name: "demo", Kind: "demo"})

	session := s.create("hi")
	token := must(s.CreateToken(s.ctx, "me@work", "write", session))(t)
	guest := must(client.New(s.url+"/v1/", client.Options{Token: token.Secret}))(t)
	want(t, "caller", must(guest.WhoAmI(s.ctx))(t), client.Caller{Auth: true, Name: "me@work", Scope: "write", SessionID: session})
	token.Secret = ""
	want(t, "listed token", must(s.Tokens(s.ctx))(t)[0], token)
	check(t, s.RevokeToken(s.ctx, token.Name))
	_, err := guest.WhoAmI(s.ctx)
	if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Status != http.StatusUnauthorized || refused.RequestID == "" {
		t.Errorf("with a revoked token: %#v", err)
	}

	store, size, err := s.Backup(s.ctx)
	check(t, err)
	want(t, "backup size", int64(len(readAll(t, store))), size)
}

func TestSessionRoutes(t *testing.T) {
	s := newStack(t)
	older := s.create("older")
	s.await(older, event.SessionIdle)
	session := s.create("/ask")
	gate := s.await(session, event.GateOpened).Gate.ID
	want(t, "open gate", must(s.Gates(s.ctx))(t)[0].Gate.ID, gate)
	want(t, "state", must(s.Status(s.ctx, session))(t).State, reader.WaitingOnGate)

	command := must(s.Input(s.ctx, session, text("later")))(t)
	want(t, "waiting input", must(s.Queue(s.ctx, session))(t)[0].CommandID, command)
	row := must(s.Overview(s.ctx, 0, 1))(t).Sessions[0]
	want(t, "live with a gate and input", row.Live && row.OpenGates == 1 && row.WaitingInputs == 1, true)
	want(t, "one row", must(s.OverviewOf(s.ctx, session))(t), row)
	want(t, "second page", must(s.List(s.ctx, must(s.List(s.ctx, 0, 1))(t).NextSkip, 1))(t).Sessions[0].SessionID, older)
	check(t, s.Withdraw(s.ctx, session, command))

	answer := event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": "blue"}}
	check(t, s.Answer(s.ctx, session, gate, answer))
	want(t, "second answer", client.Code(s.Answer(s.ctx, session, gate, answer)), "gate_not_found")
	want(t, "reply", event.TextOf(s.await(session, event.TurnDone).Blocks()), "tool said: blue")
	want(t, "interrupted when idle", must(s.Interrupt(s.ctx, session, false))(t), false)
	must(s.Input(s.ctx, session, text("/slow 10000")))(t)
	must(s.Input(s.ctx, session, text("never")))(t)
	want(t, "interrupted", must(s.Interrupt(s.ctx, session, true))(t), true)
	want(t, "queue", len(must(s.Queue(s.ctx, session))(t)), 0)
}

func TestPagesAndCopies(t *testing.T) {
	s := newStack(t)
	session := s.create("hello")
	s.await(session, event.SessionIdle)
	var forwards, backwards []uint64
	for page := (client.Page{}); !page.Done; {
		page = must(s.Journal(s.ctx, session, page.Next, 1))(t)
		forwards = append(forwards, page.Events[0].JournalSeq)
	}
	for page := (client.Page{}); !page.Done; {
		page = must(s.History(s.ctx, session, page.Next, 1))(t)
		backwards = slices.Insert(backwards, 0, page.Events[0].JournalSeq)
	}
	if len(forwards) != 8 || !slices.Equal(forwards, backwards) {
		t.Errorf("forwards %v, backwards %v; want the same 8", forwards, backwards)
	}

	want(t, "Markdown has the title", strings.HasPrefix(readAll(t, must(s.ExportMarkdown(s.ctx, session))(t)), "# hello\n"), true)
	export := readAll(t, must(s.Export(s.ctx, session))(t))
	check(t, s.Delete(s.ctx, session))
	want(t, "imported", must(s.Import(s.ctx, strings.NewReader(export)))(t), session)
	_, err := s.Input(s.ctx, session, text("hi"))
	want(t, "input to a stored session", client.Code(err), "session_not_found")
	check(t, s.Restore(s.ctx, session))
	must(s.Input(s.ctx, session, text("hi")))(t)
}

func TestALostReplyTakesEffectOnce(t *testing.T) {
	s := newStack(t)
	var connections, cuts atomic.Int64
	loseTwoOfThree := func(conn net.Conn) net.Conn {
		if connections.Add(1)%3 == 0 {
			return conn
		}
		return &cutConn{Conn: conn, err: io.EOF, cuts: &cuts}
	}
	c := s.faulty(client.Options{RetryFor: time.Minute}, loseTwoOfThree)

	session := must(c.Create(s.ctx, "", text("/tool")))(t).SessionID
	gate := s.await(session, event.GateOpened).Gate.ID
	must(c.Input(s.ctx, session, text("once")))(t)
	want(t, "waiting inputs", len(must(c.Queue(s.ctx, session))(t)), 1)
	check(t, c.Answer(s.ctx, session, gate, event.GateResponse{Action: event.ActionDeny}))
	want(t, "sessions", len(must(s.List(s.ctx, 0, 10))(t).Sessions), 1)
	want(t, "lost replies", cuts.Load(), 8)

	if _, err := c.Interrupt(s.ctx, session, false); err == nil || cuts.Load() != 9 {
		t.Errorf("Interrupt = %v after %d lost replies; it must not be repeated", err, cuts.Load())
	}
	key := client.IdempotencyKey("mine")
	want(t, "a repeat with one's own key", must(c.Create(s.ctx, "", nil, key))(t), must(s.Create(s.ctx, "", nil, key))(t))
}

func TestNewRefusesABadURL(t *testing.T) {
	for _, url := range []string{"", "localhost:8080", "ftp://localhost", "http://", "http://me:secret@localhost", "http://localhost/?a=b"} {
		if _, err := client.New(url, client.Options{}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("New(%q) = %v", url, err)
		}
	}
}
