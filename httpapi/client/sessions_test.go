package client_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

func same(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

// settled waits for the end of an input's turn, and returns the conversation.
func (s *stack) settled(session, command uuid.UUID) []view.Turn {
	s.t.Helper()
	started := false
	for u, err := range s.Events(s.ctx, session, 0, client.StreamOptions{}) {
		if check(s.t, err); u.Event == nil {
			continue
		}
		if started = started || u.Event.Cause.CommandID == command; started && u.Event.Type == event.TurnDone {
			break
		}
	}
	return must(s.Messages(s.ctx, session, client.MessageQuery{}))(s.t).Turns
}

func TestDescribeRewindAndFork(t *testing.T) {
	s := newStack(t)
	same(t, must(s.Settings(s.ctx))(t)["demo"][0].Name, "instructions")
	made := must(s.Start(s.ctx, client.NewSession{Owner: "alice", Name: "n", Blocks: text("one"), Description: client.Description{
		Metadata: map[string]*string{"plan": new("pro"), "team": new("a")}, Settings: map[string]any{"model": "big", "max_tokens": 9},
	}}))(t)
	id, first := made.SessionID, s.settled(made.SessionID, made.CommandID)[0]

	row := must(s.Update(s.ctx, id, client.Description{Title: new("Trip"), Metadata: map[string]*string{"team": nil}, Settings: map[string]any{"model": nil}}))(t)
	same(t, []any{row.Owner, row.Name, row.Title, row.Metadata, row.Settings.Model == "", row.Settings.MaxTokens, row.Live}, "[alice n Trip map[plan:pro] true 9 true]")

	fork := must(s.Fork(s.ctx, id, client.Fork{TurnID: first.TurnID, NewSession: client.NewSession{Blocks: text("two")}}))(t)
	second := s.settled(fork.SessionID, fork.CommandID)[1]
	earlier := must(s.Messages(s.ctx, fork.SessionID, client.MessageQuery{Before: second.TurnID, Limit: 1}))(t)
	same(t, []any{event.TextOf(earlier.Turns[0].Messages[0].Blocks), earlier.Done}, "[one true]")
	same(t, must(s.Session(s.ctx, fork.SessionID))(t).Owner, "alice")

	turns := s.settled(id, must(s.Rewind(s.ctx, id, client.Rewind{TurnID: first.TurnID, Blocks: text("uno")}))(t))
	same(t, []any{len(turns), event.TextOf(turns[0].Messages[1].Blocks)}, "[1 uno]")
}

func TestFiltersAndCursors(t *testing.T) {
	s := newStack(t)
	for i := range 5 {
		must(s.Start(s.ctx, client.NewSession{Owner: "a&b=c", Name: fmt.Sprint(i), Description: client.Description{
			Archived: new(i == 4), Metadata: map[string]*string{"odd?": new(fmt.Sprint(i%2 == 1))},
		}}))(t)
	}
	s.create("another's")
	names := func(q client.SessionQuery) (found []string) {
		q.Owner, q.Limit = "a&b=c", 2
		for session, err := range s.AllSessions(s.ctx, q) {
			check(t, err)
			found = append(found, session.Name)
		}
		return found
	}
	same(t, names(client.SessionQuery{}), "[3 2 1 0]")
	same(t, names(client.SessionQuery{Archived: "all", Metadata: map[string]string{"odd?": "false"}}), "[4 2 0]")
	same(t, names(client.SessionQuery{Name: "1", Agent: "demo", State: view.Idle}), "[1]")
}

func TestGatesComeInPagesAndTakeReasonsAndResults(t *testing.T) {
	s := newStack(t)
	tools := client.Description{Settings: map[string]any{"tools": []event.ClientTool{{Name: "locate"}}}}
	var made []client.Receipt
	for _, input := range []string{"/tool", "/call locate"} {
		made = append(made, must(s.Start(s.ctx, client.NewSession{Owner: "alice", Blocks: text(input), Description: tools}))(t))
		s.await(made[len(made)-1].SessionID, event.GateOpened)
	}
	query := client.GateQuery{Owner: "alice", Limit: 1}
	for i, response := range []event.GateResponse{client.Denial("京都"), client.ToolResult{Output: "京都"}.Response()} {
		page := must(s.OpenGates(s.ctx, query))(t)
		same(t, []any{len(page.Gates), page.NextCursor == ""}, fmt.Sprint([]any{1, i == 1}))
		check(t, s.Answer(s.ctx, made[i].SessionID, page.Gates[0].Gate.ID, response))
		if result := s.settled(made[i].SessionID, made[i].CommandID)[0].Messages[2]; !bytes.Contains([]byte(event.TextOf(result.Blocks)), []byte("京都")) {
			t.Errorf("the result is %+v", result)
		}
		query.Cursor = page.NextCursor
	}
}

func TestAClientForAnOwner(t *testing.T) {
	for _, owner := range []string{"愛 +/%41", "..", "/"} {
		s := newStack(t)
		others, bound := s.create("hi"), s.For(owner)
		own := must(bound.Create(s.ctx, "", nil))(t).SessionID
		same(t, must(s.Session(s.ctx, own))(t).Owner, owner)
		_, err := bound.Status(s.ctx, others)
		same(t, client.Code(err), "session_not_found")
		for _, err := range bound.Events(s.ctx, others, 0, client.StreamOptions{}) {
			same(t, client.Code(err), "session_not_found")
		}
		_, err = s.For("").Status(s.ctx, others)
		same(t, client.Code(err), "invalid_parameter")

		token := must(s.IssueToken(s.ctx, client.NewToken{Name: "t", Scope: "read", Owner: &owner, ExpiresIn: time.Hour}))(t)
		same(t, token.ExpiresAt.Sub(token.CreatedAt).Round(time.Minute), "1h0m0s")
		same(t, must(must(client.New(s.url, client.Options{Token: token.Secret}))(t).WhoAmI(s.ctx))(t).Owner, owner)
		same(t, must(s.EraseOwner(s.ctx, owner))(t), "{1 1}")
		must(s.Status(s.ctx, others))(t)
	}
}

func TestFilesGoUpAndComeBack(t *testing.T) {
	s := newStack(t)
	session, photo := must(s.Create(s.ctx, "", nil))(t).SessionID, bytes.Repeat([]byte("\x89PNG"), 1<<19)
	file := must(s.Upload(s.ctx, session, client.NewFile{Name: "夏 100%.png", MediaType: "image/png", Content: bytes.NewReader(photo)}))(t)
	same(t, file.Size, fmt.Sprint(len(photo)))
	turns := s.settled(session, must(s.Input(s.ctx, session, []event.Block{file.Block()}))(t))
	same(t, turns[0].Messages[0].Blocks[0].Source.FileID, file.ID.String())

	download, _, err := s.Download(s.ctx, session, file.ID)
	check(t, err)
	defer download.Close()
	linked := must(http.Get(must(s.Link(s.ctx, session, file.ID))(t).URL))(t) //nolint:bodyclose // The next line does.
	defer linked.Body.Close()
	for _, body := range []io.Reader{download, linked.Body} {
		same(t, slices.Equal(must(io.ReadAll(body))(t), photo), "true")
	}
}
