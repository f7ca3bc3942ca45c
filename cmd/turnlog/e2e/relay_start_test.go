//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

const buildOrder = "Build your part of relay"

// builderScript plans as [seatScript] does. From its order on it leaves the answers to build.
func builderScript(build func(order string, req scripted.Request) *scripted.Reply) func(scripted.Request) *scripted.Reply {
	return func(req scripted.Request) *scripted.Reply {
		for _, m := range req.Messages {
			if strings.Contains(m.Text, buildOrder) {
				return build(m.Text, req)
			}
		}
		return seatScript(req)
	}
}

// isBusy reports whether a session has an open turn or waiting input.
func (u cliUser) isBusy(session string) bool {
	var row struct {
		State   string
		Waiting int `json:"waiting_inputs"`
	}
	harness.Must(u.t, u.Call("GET", "/v1/sessions/"+session+"/overview", nil, &row))
	return row.State == "running" || row.State == "waiting_on_gate" || row.Waiting > 0
}

// approveAll approves the open gates, and counts them.
func (u cliUser) approveAll() int {
	var open struct {
		Gates []struct {
			SessionID string `json:"session_id"`
			Gate      struct{ ID string }
		}
	}
	harness.Must(u.t, u.Call("GET", "/v1/gates", nil, &open))
	for _, g := range open.Gates {
		harness.Must(u.t, u.Call("POST", "/v1/sessions/"+g.SessionID+"/gates/"+g.Gate.ID, `{"action":"Approve"}`, nil))
	}
	return len(open.Gates)
}

// ordersTo counts the turns of a session that told it to build, once it has nothing more to do.
func ordersTo(u cliUser, session string) (n int) {
	harness.Eventually(u.t, "the session to rest", func() bool { return !u.isBusy(session) })
	return strings.Count(u.ok("export", session, "--format", "markdown"), buildOrder)
}

func TestRelayStartsNothingTwiceAtOnceOrThroughAKill(t *testing.T) {
	building := make(chan struct{})
	begin := sync.OnceFunc(func() { close(building) })
	model := scripted.Start(t, builderScript(func(string, scripted.Request) *scripted.Reply {
		begin()
		return &scripted.Reply{Text: "Built."}
	}))
	u := newCLIUser(t, harness.Options{Args: seatsConfig(t, model, "")})
	owner, _ := createRelay(t, u.Server, twoSeats)
	seats := owner.awaitStatus("ready").Participants
	cliHas(t, u.ok("relay", "show", owner.id), "turnlog relay start")

	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() { _, _ = u.Do("POST", owner.path("start"), nil) }) // The kill may cut any of them off.
	}
	<-building
	u.Kill()
	starts.Wait()
	harness.Must(t, u.Restart())
	u.ok("relay", "start", owner.id)
	cliHas(t, u.ok("relay", "start", owner.id), "a was already started", "b was already started")

	// A kill between a session's input and the relay's record of it leaves this.
	cut, _ := createRelay(t, u.Server, twoSeats)
	more := cut.awaitStatus("ready").Participants
	u.ok("send", more[0].SessionID, fmt.Sprintf("%s %s.", buildOrder, cut.id))
	cliHas(t, u.ok("relay", "start", cut.id), "Started a", "Started b")

	for _, seat := range slices.Concat(seats, more) {
		if n := ordersTo(u, seat.SessionID); n != 1 {
			t.Errorf("session %s was told to build %d times", seat.SessionID, n)
		}
	}
	if n := owner.count("owner", "WorkStarted"); n != 2 {
		t.Errorf("the relay has %d starts", n)
	}
	cliHas(t, u.ok("relay", "show", owner.id), "Work of a: ", u.URL+"/#/sessions/"+seats[1].SessionID, "no worktree of its own")
}

func TestRelaySeatsBuildInWorktreesOfTheirOwn(t *testing.T) {
	git, repository := harness.Program(t, "git"), t.TempDir()
	folder := filepath.Join(repository, "todos")
	harness.Must(t, os.Mkdir(folder, 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(folder, "README.md"), []byte("Todos\n"), 0o600))
	for _, args := range []string{"init -q", "add .", "-c user.name=T -c user.email=t@example.com -c commit.gpgsign=false commit -qm first"} {
		cliExits(t, harness.Finish(t, harness.Command(git, append([]string{"-C", repository}, strings.Fields(args)...)...)), 0, "")
	}
	model := scripted.Start(t, builderScript(func(order string, req scripted.Request) *scripted.Reply {
		if len(req.Tools) == 0 || req.Messages[len(req.Messages)-1].Role == "tool" {
			return &scripted.Reply{Text: "Built."}
		}
		command := "mkdir web && echo page > web/index.html"
		if strings.Contains(order, "# Handoff for a") {
			command = "mkdir server web && echo api > server/__init__.py && echo stray > web/stray.js"
		}
		return &scripted.Reply{Calls: []scripted.Call{{Name: "Bash", Arguments: fmt.Sprintf(`{"command":%q}`, command)}}}
	}))
	config := claudeProgram.table("real") + fmt.Sprintf("dir = %q\nworkspace = 'worktree'\n", folder)
	u := newCLIUser(t, harness.Options{
		Wrap: append([]string{"env", "-i"}, claudeProgram.install(t, model.URL)...), Args: seatsConfig(t, model, config), Dir: t.TempDir(),
	})
	owner, _ := createRelay(t, u.Server, `{"title":"Todos","seats":{"a":"real","b":"real"}}`)
	tab := browser.Open(t, u.URL+"/#/relays/"+owner.id)
	seats := owner.awaitStatus("ready", "paused").Participants

	tab.Click("Start the work")
	tab.Shows(".builder .state", "Needs you", "Needs you")
	u.approveAll()
	tab.Shows(".builder summary", "Changes of a: 2 files", "Changes of b: 1 file")
	tab.Shows(".builder .state, .offer", "Idle", "Idle")
	tab.Shows(".strays", "The contract gave this file to b:todos/web/stray.js")
	tab.Click("Changes of a")
	tab.Mentions(".builder .diffs", "server/__init__.py")
	tab.Until(`$(".builder a")[1].hash === %s`, "#/sessions/"+seats[1].SessionID)

	shown := u.ok("relay", "show", owner.id)
	cliHas(t, shown, "Work of a: idle", "todos/web/stray.js  +1 -0  ! the contract gave it to b", "todos/web/index.html  +1 -0\n")
	if _, err := os.Stat(filepath.Join(folder, "web")); err == nil || strings.Count(shown, "the contract gave it") != 1 {
		t.Errorf("the repository's own folder has changed (%v), or in %s", err, shown)
	}
}
