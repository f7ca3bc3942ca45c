package httpapi

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// byOwnerToken takes a token for the name of an end user, and no token for the operator.
var byOwnerToken = setup{Options: Options{Authenticator: func(r *http.Request) (Caller, error) {
	owner := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if owner == "" {
		return Caller{Scope: Admin}, nil
	}
	return Caller{Name: owner, Scope: Write, Owner: owner, EndUser: true}, nil
}}}

func (s *server) startDescribed(wanted registry.NewSession) session {
	s.t.Helper()
	receipt, err := s.registry.Start(s.t.Context(), wanted, registry.Origin{})
	must(s.t, err)
	return session("/v1/sessions/" + receipt.SessionID.String())
}

func (s *server) startWaiting(owner, name string) session {
	s.t.Helper()
	of := s.startDescribed(registry.NewSession{Owner: owner, Name: name, Blocks: []event.Block{event.Text("/tool")}})
	s.await(of, reader.WaitingOnGate)
	return of
}

func (s *server) redescribe(of session, changes registry.Changes) {
	s.t.Helper()
	must(s.t, s.registry.Update(s.t.Context(), uuid.MustParse(of.id()), changes, registry.Origin{}))
}

func (s *server) overviewPage(query string) overviewList {
	s.t.Helper()
	return bodyOf[overviewList](s.do("GET /v1/overview?"+query, "").is(200))
}

// namesListed follows a list to its end, by cursor and by skip, and gives "owner/name" for each row.
func (s *server) namesListed(query string) string {
	s.t.Helper()
	var ways [2][]string
	for way := range ways {
		for page, next := (overviewList{}), ""; !page.Done; {
			page = s.overviewPage(query + "&limit=2" + next)
			for _, row := range page.Sessions {
				ways[way] = append(ways[way], row.Owner+"/"+row.Name)
			}
			equal(s.t, "has a cursor", page.NextCursor != "", !page.Done)
			next = [2]string{"&cursor=" + page.NextCursor, fmt.Sprint("&skip=", page.NextSkip)}[way]
		}
	}
	equal(s.t, "paged by skip", fmt.Sprint(ways[1]), fmt.Sprint(ways[0]))
	return strings.Join(ways[0], " ")
}

func TestOverviewFilters(t *testing.T) {
	s := start(t, setup{})
	pro := registry.Changes{Metadata: map[string]*string{"plan": new("pro"), "地域": new("")}}
	first := s.startDescribed(registry.NewSession{Name: "plain"})
	s.startDescribed(registry.NewSession{Owner: "ann", Name: "one", Changes: pro})
	old := s.startDescribed(registry.NewSession{Owner: "ann", Name: "old", Changes: pro})
	s.startDescribed(registry.NewSession{Owner: "ann", Name: "one", Agent: "patient"})
	changed := s.startDescribed(registry.NewSession{Owner: "bo & 波", Name: "one", Changes: pro})
	s.startWaiting("ann", "asks")
	s.redescribe(old, registry.Changes{Archived: new(true)})
	s.redescribe(changed, registry.Changes{Metadata: map[string]*string{"plan": new("free")}})

	for _, s := range []func() *server{
		func() *server { return s },
		func() *server { return s.restart(setup{readOnly: true}) },
	} {
		s := s()
		for query, want := range map[string]string{
			"":                                    "ann/asks bo & 波/one ann/one ann/one /plain",
			"archived=all":                        "ann/asks bo & 波/one ann/one ann/old ann/one /plain",
			"archived=true":                       "ann/old",
			"owner=ann":                           "ann/asks ann/one ann/one",
			"owner=ann&archived=true":             "ann/old",
			"owner=an":                            "",
			"owner=" + url.QueryEscape("bo & 波"):  "bo & 波/one",
			"name=one":                            "bo & 波/one ann/one ann/one",
			"owner=ann&name=one&agent=patient":    "ann/one",
			"state=waiting_on_gate":               "ann/asks",
			"state=idle&owner=ann":                "ann/one ann/one",
			"metadata.plan=pro&archived=all":      "ann/old ann/one",
			"metadata.plan=free&metadata.地域=":     "bo & 波/one",
			"metadata.other=":                     "",
			"id_prefix=" + first.id():             "/plain",
			"id_prefix=" + old.id()[:11]:          "",
			"id_prefix=not-hex":                   "",
			"owner=ann&id_prefix=" + changed.id(): "",
			"archived=ALL&id_prefix=" + strings.ToUpper(old.id()[:11]): "ann/old",
		} {
			equal(t, query, s.namesListed(query), want)
		}
		protocols := s.do("GET /v1/sessions?limit=5", "").is(200).body
		contains(t, protocols, old.id())
		for _, field := range []string{"owner", "name", "archived", "metadata", "cursor"} {
			lacks(t, protocols, field)
		}
	}
}

func TestOverviewOfRunningSessions(t *testing.T) {
	s := start(t, setup{})
	for n := range 5 {
		s.startDescribed(registry.NewSession{Name: fmt.Sprint(n), Agent: "patient", Blocks: []event.Block{event.Text("wait")}})
		s.create("")
	}
	s.gated("/tool")
	equal(t, "running", s.namesListed("state=running"), "/4 /3 /2 /1 /0")
}

func TestListsRefuseBadParameters(t *testing.T) {
	s := start(t, setup{})
	s.create("")
	s.create("")
	for request, param := range map[string]string{
		"overview?owner=": "owner", "overview?owner=a&owner=b": "owner", "overview?name=": "name", "overview?state=busy": "state",
		"overview?archived=yes": "archived", "overview?metadata.=a": "metadata", "overview?metadata.a=1&metadata.a=2": "metadata",
		"overview?cursor=AAAA": "cursor", "overview?cursor=*": "cursor", "gates?limit=0": "limit", "gates?owner=": "owner", "changes?owner=": "owner",
		"gates?cursor=" + s.overviewPage("limit=1").NextCursor: "cursor",
	} {
		contains(t, s.do("GET /v1/"+request, "").fails(400, "invalid_parameter").Message, param)
	}
}

func TestCursorKeepsItsPlaceWhileOthersMove(t *testing.T) {
	for _, query := range []string{"limit=3", "limit=3&owner=ann"} {
		s := start(t, setup{})
		var all []session
		for range 24 {
			all = append(all, s.startDescribed(registry.NewSession{Owner: "ann"}))
		}
		s = s.restart(setup{sessions: registry.Options{AutoRestore: true}}) // They are filed now, so a move leaves a stale entry.
		seen, moved := map[string]int{}, map[string]bool{}
		for page, n := (overviewList{}), 0; !page.Done; n++ {
			page = s.overviewPage(query + "&cursor=" + page.NextCursor)
			for _, row := range page.Sessions {
				seen[row.SessionID.String()]++
			}
			mover, deleted := all[(7*n)%12*2], all[2*n+1]
			moved[mover.id()], moved[deleted.id()] = true, true
			s.do(mover.post("/input"), say("hi")).is(200)
			s.do("DELETE "+string(deleted), "").is(204)
			s.startDescribed(registry.NewSession{Owner: "ann"})
		}
		for _, of := range all {
			if n := seen[of.id()]; n != 1 && !moved[of.id()] {
				t.Errorf("%s: an unchanged session came %d times", query, n)
			}
		}
		equal(t, "some stayed unchanged", len(moved) < len(all), true)
	}
}

func TestRowHasTheDescriptionButNoInstructionsForEndUsers(t *testing.T) {
	s := start(t, byOwnerToken)
	ann := s.as("ann")
	of := s.startDescribed(registry.NewSession{Owner: "ann", Name: "chat", Changes: registry.Changes{
		Metadata: map[string]*string{"plan": new("pro")},
		Settings: map[string]json.RawMessage{"instructions": []byte(`"a secret"`), "tools": []byte(`[{"name":"locate"}]`)},
	}})
	operators, own := s.follow("GET /v1/changes?owner=ann"), ann.follow("GET /v1/changes")
	s.redescribe(of, registry.Changes{Title: new("Renamed")})
	rows := func(s *server, changes stream) []string {
		return []string{s.do(of.get("/overview"), "").is(200).body, s.do("GET /v1/overview", "").is(200).body, fmt.Sprint(changes.until("Renamed"))}
	}
	for _, row := range rows(s, operators) {
		contains(t, row, `"owner":"ann","name":"chat","archived":false,"metadata":{"plan":"pro"},"settings":{"instructions":"a secret","tools":[{"name":"locate"`)
	}
	for _, row := range rows(ann, own) {
		contains(t, row, `"settings":{"tools":[{"name":"locate"`)
		lacks(t, row, "secret")
	}
}

func TestListsOfABoundCallerShowNoOtherOwner(t *testing.T) {
	s := start(t, byOwnerToken)
	ann := s.as("ann")
	feed, prying := ann.follow("GET /v1/changes"), ann.follow("GET /v1/changes?owner=bo")
	var others []session
	for _, name := range []string{"a", "b", "c"} {
		s.startWaiting("ann", name)
		others = append(others, s.startWaiting("bo", name), s.startWaiting("", name))
	}
	cursors := map[string]string{
		"overview": s.overviewPage("limit=1").NextCursor,
		"gates":    bodyOf[gateList](s.do("GET /v1/gates?limit=1", "").is(200)).NextCursor,
	}
	shown := ""
	for request, rows := range map[string]int{
		"sessions": 3, "sessions?limit=2": 2, "sessions?skip=2": 1, "overview?limit=2": 2, "overview?owner=ann": 3, "overview?owner=bo": 0,
		"overview?name=a": 1, "overview?state=waiting_on_gate": 3, "overview?id_prefix=" + others[0].id(): 0, "overview?cursor=" + cursors["overview"]: 3,
		"gates": 3, "gates?limit=2": 2, "gates?owner=bo": 0, "gates?cursor=" + cursors["gates"]: 2,
	} {
		r := ann.do("GET /v1/"+request, "").is(200)
		equal(t, request, strings.Count(r.body, `"session_id"`), rows)
		cursor, err := base64.RawURLEncoding.DecodeString(r.field("next_cursor"))
		must(t, err)
		shown += r.body + fmt.Sprintf("%x", cursor)
	}
	equal(t, "the last page", bodyOf[overviewList](ann.do("GET /v1/sessions?limit=3", "")).Done, true)

	for _, of := range others {
		s.do("DELETE "+string(of), "").is(204)
	}
	last := s.startDescribed(registry.NewSession{Owner: "ann"})
	s.do("DELETE "+string(last), "").is(204)
	frames := feed.until("deleted")
	contains(t, frames[len(frames)-1].data, last.id())
	s.handler.opts.Hub.Close()
	rest, _ := prying.lines.ReadString(0)
	lacks(t, rest, "data:")
	for _, of := range others {
		lacks(t, shown+fmt.Sprint(frames), of.id()[:8])
	}
}

func TestGatesPage(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	var waiting []session
	for n := range 5 {
		waiting = append(waiting, s.startWaiting([]string{"ann", "bo"}[n%2], ""))
	}
	s.do(waiting[0].post("/input"), say("This moves the session, and not its gate.")).is(200)
	gates := func(s *server, query string) gateList {
		return bodyOf[gateList](s.do("GET /v1/gates?"+query, "").is(200))
	}
	positions := func(list gateList) (at []int) {
		for _, gate := range list.Gates {
			at = append(at, slices.IndexFunc(waiting, func(of session) bool { return of.id() == gate.SessionID.String() }))
		}
		return at
	}
	all := gates(s, "")
	equal(t, "all", fmt.Sprint(positions(all), all.NextCursor), "[0 1 2 3 4]")
	equal(t, "the call", all.Gates[0].Owner+string(all.Gates[0].Input), `ann{"target":"staging"}`)
	equal(t, "has the call's id", all.Gates[0].ToolUseID != "", true)
	equal(t, "one owner's", fmt.Sprint(positions(gates(s, "owner=bo"))), "[1 3]")
	limited := gates(s.as(s.newToken("one", Read, waiting[3])), "limit=1")
	equal(t, "one session's", fmt.Sprint(positions(limited), limited.NextCursor), "[3]")

	page := gates(s, "limit=2")
	equal(t, "the first page", fmt.Sprint(positions(page)), "[0 1]")
	for _, gate := range all.Gates[1:3] {
		s.do(fmt.Sprintf("POST /v1/sessions/%s/gates/%s", gate.SessionID, gate.Gate.ID), `{"action":"Approve"}`).is(202)
	}
	s = s.restart(setup{Options: Options{Token: ownerToken}})
	page = gates(s, "cursor="+page.NextCursor)
	equal(t, "the rest", fmt.Sprint(positions(page), page.NextCursor), "[3 4]")
}

func TestChangesAreBuiltInPieces(t *testing.T) {
	const sessions = 5
	s := start(t, setup{})
	feed := &changeFeed{handler: s.handler, wake: make(chan struct{}, 1)}
	large := map[string]json.RawMessage{"instructions": []byte(`"` + strings.Repeat("x", changePieceBytes*2/3) + `"`)}
	for range sessions {
		feed.mark(uuid.MustParse(s.startDescribed(registry.NewSession{Changes: registry.Changes{Settings: large}}).id()))
	}
	for _, rows := range []int{2, 2, 1} {
		piece, wait, err := feed.Next(nil)
		must(t, err)
		equal(t, "rows", strings.Count(string(piece), "event: changed"), rows)
		equal(t, "pauses", wait != nil, rows == 1)
	}
}

func TestGatesOfABoundCallerAlwaysPage(t *testing.T) {
	with := byOwnerToken
	with.sessions.Agents = []registry.Agent{{Name: "large", Agent: agent.Func(func(ctx context.Context, turn agent.Turn) error {
		if err := turn.Call(agent.ToolCall{ID: "call", Name: "write", Input: []byte(`{"text":"` + strings.Repeat("x", 200<<10) + `"}`)}); err != nil {
			return err
		}
		_, err := turn.Permit(ctx, "call")
		return err
	})}}
	s := start(t, with)
	const open = 45
	for range open {
		s.startWaiting("ann", "")
	}
	first := bodyOf[gateList](s.as("ann").do("GET /v1/gates", "").is(200))
	equal(t, "a page ends at its size", first.NextCursor != "" && len(first.Gates) < open, true)
	equal(t, "the rest", len(bodyOf[gateList](s.as("ann").do("GET /v1/gates?cursor="+first.NextCursor, "")).Gates), open-len(first.Gates))
}

func TestOverviewThroughAnEmbeddersReader(t *testing.T) {
	s := start(t, setup{fault: func() error { return nil }})
	for n := range 5 {
		s.startDescribed(registry.NewSession{Owner: "ann", Name: fmt.Sprint(n), Changes: registry.Changes{Archived: new(n == 3)}})
	}
	equal(t, "unfiltered", s.namesListed(""), "ann/4 ann/2 ann/1 ann/0")
	equal(t, "filtered", s.namesListed("archived=true"), "ann/3")
}
