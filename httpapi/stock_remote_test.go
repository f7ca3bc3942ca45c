package httpapi

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// scripted is a remote agent with no server behind it.
type scripted struct {
	run, resume func(context.Context, turns.RemoteTurn) error
}

func (scripted) IsRemote() {}
func (scripted) Delivers() {}

func (s scripted) Run(ctx context.Context, t agent.Turn) error {
	if err := turns.Of(t).Deliver(); err != nil {
		return err
	}
	return s.run(ctx, t.(turns.RemoteTurn))
}

func (s scripted) Resume(ctx context.Context, t agent.Turn) error {
	return s.resume(ctx, t.(turns.RemoteTurn))
}

func (s scripted) in(with setup, owners registry.OwnerPolicy) setup {
	with.sessions.Agents = []registry.Agent{{Name: "remote", Agent: s, Owners: &owners}}
	return with
}

func extraOf(data string) turns.Extra { return turns.Extra{Protocol: "plain", Data: []byte(data)} }

// writeAtRandom returns the lines that a client must get.
func writeAtRandom(t turns.RemoteTurn, random *rand.Rand) (want string, err error) {
	var open []string
	finish := func() {
		i := random.IntN(len(open))
		id, output, data := open[i], strings.Repeat("o", random.IntN(5000)), strconv.Itoa(random.Int())
		open, want = append(open[:i], open[i+1:]...), want+"<result "+id+" "+output+" "+data+">"
		err = t.FinishWith(id, agent.Result{Text: output}, extraOf(data))
	}
	for i := 0; i < 60 && err == nil; i++ {
		switch word, extra := fmt.Sprint("é", i), extraOf(strconv.Itoa(i)); random.IntN(10) {
		case 0, 1:
			t.Text(word)
			want += word
		case 2:
			t.Thinking(word)
			want += strings.ToUpper(word)
		case 3, 4:
			if extra.EndsBlock = random.IntN(2) == 0; open == nil && random.IntN(4) == 0 {
				extra = extraOf(`["` + strings.Repeat(`界\n`, random.IntN(200_000)) + `"]`)
			}
			err, want = t.Extra(extra), want+"<extra "+string(extra.Data)+">"
		case 5, 6:
			id := fmt.Sprint("c", random.IntN(3)) // Ids are used again.
			if !strings.Contains(fmt.Sprint(open), id) {
				err, open, want = t.Show(agent.ToolCall{ID: id, Name: "tool"}), append(open, id), want+"<call "+id+">"
			}
		case 7, 8:
			if len(open) > 0 {
				finish()
			}
		case 9:
			if len(open) == 0 {
				err, open = t.EndStep(), nil
			}
		}
	}
	for len(open) > 0 && err == nil {
		finish()
	}
	return want, err
}

func TestATurnIsToldAlikeLiveLateAndAfterACrash(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			wrote := make(chan string, 1)
			remote := scripted{
				run: func(ctx context.Context, turn turns.RemoteTurn) error {
					want, err := writeAtRandom(turn, rand.New(rand.NewPCG(seed, 0)))
					if wrote <- want; err != nil {
						return err
					}
					_ = turn.Show(agent.ToolCall{ID: "last"})
					_ = turn.Open([]turns.Question{{CallID: "last", Kind: event.PermissionGate}})
					_, err = turn.Wait(ctx)
					return err
				},
				resume: func(ctx context.Context, turn turns.RemoteTurn) error {
					_, err := turn.Wait(ctx)
					_ = turn.FinishWith("last", agent.Result{Text: "ok"}, extraOf("0"))
					return err
				},
			}
			with := remote.in(setup{}, registry.OwnerPolicy{})
			c := startPlain(t, with, "remote")
			live := c.post(message("m1", "go"))
			want := "<start m1>" + <-wrote + "<call last><ask last>"
			same := func(what, got, want string) {
				t.Helper()
				if shorten := regexp.MustCompile(`(界\\n)+|o{9,}`); got != want {
					t.Fatalf("%s:\n got %s\nwant %s", what, shorten.ReplaceAllString(got, "…"), shorten.ReplaceAllString(want, "…"))
				}
			}
			same("live", live, "<started>"+want+"<paused 1>")
			same("late", c.post(onlyWatching), want+"<watching><paused 1>")
			c = c.crash(with)
			var read strings.Builder
			id, err := parseID("sid", c.session().id())
			must(t, err)
			for turn, err := range c.registry.Chats().Replay(id, 0) {
				must(t, err)
				for _, p := range turn.Pieces {
					read.WriteString(lineOf(&p))
				}
			}
			same("read back", read.String(), want)
			const rest = "<answer last Approve><result last ok 0>"
			same("continued", c.post(`"answers":[{"call":"last","approved":true}]`), want+"<continued>"+rest+"<end>")

			other := startPlain(t, with, "remote")
			other.do("POST /v1/import", c.do(c.session().get("/export"), "").body).is(201)
			same("imported", other.post(onlyWatching), want+rest+"<watching><end>")
			lacks(t, c.do(c.session().get("/messages"), "").body, "extras")
		})
	}
}

func TestTransientExtrasGoOnlyToThoseWhoFollow(t *testing.T) {
	c := startPlain(t, scripted{run: func(_ context.Context, turn turns.RemoteTurn) error {
		turn.Text("a")
		_ = turn.Extra(extraOf("1"))
		turn.Text("b")
		_ = turn.EndStep()
		return turn.Extra(turns.Extra{Data: []byte(`"passing"`), Transient: true})
	}}.in(setup{}, registry.OwnerPolicy{}), "remote")
	for _, id := range []string{"m1", "m2"} {
		c.want(message(id, "go"), "<started><start "+id+`>a<extra 1>b<transient "passing"><end>`)
	}
	c.want(onlyWatching, "<start m2>a<extra 1>b<watching><end>")
	lacks(t, c.do(c.session().get("/export"), "").body, "passing")
	equal(t, "the last answer", strings.Count(c.do(c.session().get("/status"), "").body, `"message":{"role":"assistant","blocks":[{"Text":"ab"`), 1)
	equal(t, "answers in Markdown", strings.Count(c.do(c.session().get("/export?format=markdown"), "").body, "**Agent**"), 2)
	equal(t, "messages of the agent", strings.Count(c.do(c.session().get("/messages"), "").body, "assistant"), 2)
}

// asker opens three gates, and then tells what it would send. It stalls before or after it has marked that as sent, if told to.
type asker struct {
	stallAt atomic.Value
	stalled chan struct{}
	sent    atomic.Int32
}

func (a *asker) stall(ctx context.Context, at string) {
	if a.stallAt.CompareAndSwap(at, "") {
		a.stalled <- struct{}{}
		<-ctx.Done()
	}
}

func (a *asker) run(ctx context.Context, turn turns.RemoteTurn) error {
	if event.TextOf(turn.Input()) != "ask" {
		return tellFields(turn)
	}
	for _, id := range []string{"a", "b", "c"} {
		_ = turn.Show(agent.ToolCall{ID: id, Name: id})
	}
	err := turn.Open([]turns.Question{
		{CallID: "a", Kind: event.PermissionGate, ID: "its own", Extra: extraOf(`"signed"`)},
		{CallID: "b", Kind: event.PermissionGate}, {CallID: "c", Kind: event.ClientToolGate},
	})
	if err != nil {
		return err
	}
	return a.resume(ctx, turn)
}

func (a *asker) resume(ctx context.Context, turn turns.RemoteTurn) error {
	gates, err := turn.Wait(ctx)
	if err != nil {
		return err
	}
	a.stall(ctx, "before")
	if err := turn.Deliver(); err != nil {
		return err
	}
	a.sent.Add(1)
	a.stall(ctx, "after")
	for _, g := range gates {
		turn.Text(fmt.Sprintf("[%s %s%s]", g.Call.ID, g.Answer.Action, g.Answer.Payload))
	}
	return tellFields(turn)
}

func tellFields(turn turns.RemoteTurn) error {
	fields, err := turn.Fields()
	turn.Text(fmt.Sprintf("%s", fields.Values))
	return err
}

func startAsker(t *testing.T, with setup, owners registry.OwnerPolicy) (*asker, setup, plainChat) {
	a := &asker{stalled: make(chan struct{}, 1)}
	with = scripted{a.run, a.resume}.in(with, owners)
	return a, with, startPlain(t, with, "remote")
}

func TestAnswersWaitThroughACrashAndAreSentOnce(t *testing.T) {
	for stallAt, want := range map[string]string{
		"before": `[a Approve{"n":1}][b Deny][c result[1]]map[key:2]`,
		"after":  "<end The server stopped before the answer was finished.>",
	} {
		t.Run(stallAt, func(t *testing.T) {
			a, with, c := startAsker(t, setup{}, registry.OwnerPolicy{})
			a.stallAt.Store(stallAt)
			c.want(message("m1", "ask")+`,"fields":{"key":1}`, `<started><start m1><call a><call b><call c><ask a "signed"><ask b><ask c><paused 3>`)
			gate := c.await(c.session(), reader.WaitingOnGate).WaitingGateID.String()
			c.do(c.session().post("/gates/"+gate), `{"action":"Approve","values":{"payload":{"n":1}}}`).is(202)
			c = c.crash(with)
			contains(t, c.post(`"answers":[{"gate":"its own","denied":true},{"call":"b","denied":true}]`), "<continued><answer b Deny><paused 1>")
			c.leaveAt(`"answers":[{"call":"c","payload":[1]}],"fields":{"key":2}`, "<continued>")
			<-a.stalled
			c = c.crash(with)
			contains(t, strings.Replace(c.post(onlyWatching), "<watching>", "", 1), want) // The watcher may join at any point.
			equal(t, "times sent", a.sent.Load(), 1)
		})
	}
}

func TestARemoteIsNotAskedAgainForWhatIsAlwaysApproved(t *testing.T) {
	_, _, c := startAsker(t, setup{}, registry.OwnerPolicy{})
	c.post(message("m1", "ask"))
	gate := c.await(c.session(), reader.WaitingOnGate).WaitingGateID.String()
	c.do(c.session().post("/gates/"+gate), `{"action":"`+event.ActionApproveAlways+`"}`).is(202)
	contains(t, c.post(message("m2", "ask")), `<ask a "signed"><answer a Approve><ask b><ask c><paused 2>`)
}

func TestRulesAnswerARemotesGate(t *testing.T) {
	for rule, action := range map[registry.Rule]string{{Tool: "*", Policy: "allow"}: "Approve", {Tool: "*", Policy: "deny"}: "Deny"} {
		a := &asker{}
		with := scripted{a.run, a.resume}.in(setup{}, registry.OwnerPolicy{})
		var err error
		with.sessions.Agents[0].Rules, err = registry.NewRules(rule)
		must(t, err)
		c := startPlain(t, with, "remote")
		contains(t, c.post(message("m1", "ask")), `<ask a "signed"><answer a `+action+`><ask b><answer b `+action+`><ask c><paused 1>`)
		contains(t, c.do(c.session().get("/journal"), "").is(200).body, `"type":"PermissionDecided"`)
	}
}

func TestExtraFieldsReachOnlyTheRemote(t *testing.T) {
	const fields = `,"fields":{"state":1,"model":2,"key":"hush"}`
	a, with, c := startAsker(t, withOwners, registry.OwnerPolicy{})
	a.stallAt.Store("after")
	c.post(message("m1", "ask") + fields)
	c.leaveAt(`"answers":[{"call":"a","denied":true},{"call":"b","denied":true},{"call":"c","denied":true}]`, "<continued>")
	<-a.stalled
	must(t, c.begin(message("m2", "waits")+fields).Body.Close())
	c = c.crash(with)
	for _, route := range []string{"/journal", "/export", "/queue", "/messages"} {
		lacks(t, c.do(c.session().get(route), "").is(200).body, "hush")
	}
	contains(t, c.post(message("m2", "waits")), `map[key:"hush" model:2 state:1]`)
	c.do(c.session().post("/input"), say("from our own API")).is(200)
	contains(t, c.post(onlyWatching), "map[]")

	c.server = c.browserOf("alice")
	contains(t, c.post(message("m1", "hi")+fields), "map[state:1]")
}

func TestAnEndUserCannotApproveInStaffsPlace(t *testing.T) {
	_, _, c := startAsker(t, withOwners, registry.OwnerPolicy{StaffApproves: true, Fields: []string{"model"}})
	c.server = c.browserOf("alice")
	c.post(message("m1", "ask"))
	c.want(`"answers":[{"call":"a","denied":true},{"call":"b","approved":true}]`, "403 forbidden")
	gate := c.await(c.session(), reader.WaitingOnGate).WaitingGateID.String()
	c.do(c.session().post("/gates/"+gate), `{"action":"Deny","values":{"payload":{"approved":true}}}`).is(202)
	told := c.post(`"answers":[{"call":"b","denied":true,"payload":{"approved":true}},{"call":"c","payload":"x"}],"fields":{"state":1,"model":2}`)
	contains(t, told, "[a Deny][b Deny][c result]map[model:2]")
}
