//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

func TestOpencodeThroughACrash(t *testing.T) {
	program := opencodeProgram
	program.env = slices.Concat(program.env, []string{`OPENCODE_PERMISSION={"*":"ask"}`})
	r := startACP(t, program, "--acp", "opencode acp")

	t.Log("a prompt streams")
	r.send("The password is swordfish.\n/slow 50")
	r.awaitLive("c0 ")
	r.done("c0 c1 ", "c48 c49")

	t.Log("a shell command waits at a gate, and Approve runs it")
	gate := r.propose("touch approved")
	r.wantFile("approved", false)
	r.answer(gate, event.ActionApprove)
	r.done("tool said:")
	r.wantFile("approved", true)

	t.Log("the server is killed at a gate and started again")
	gate = r.propose("echo ran >>log")
	r.Kill()
	r.awaitNoProcess()
	harness.Must(t, r.Restart())

	t.Log("the stream resumes from its last id, and an approval runs the command")
	r.wantFile("log", false)
	harness.Must(t, r.client.Restore(t.Context(), r.session))
	r.answer(gate, event.ActionApprove)
	r.done("tool said:")
	wantText(t, filepath.Join(r.Dir, "log"), "ran\n")

	t.Log("the model has the earlier conversation")
	r.send("Recall.\n/history")
	r.done("history: ", "swordfish", "touch approved")

	t.Log("the stream missed nothing and repeated nothing")
	r.await(event.SessionIdle)
	page, err := r.client.Journal(t.Context(), r.session, 1, 1000)
	harness.Must(t, err)
	var stored []uint64
	for _, entry := range page.Events {
		stored = append(stored, entry.JournalSeq)
	}
	if !slices.Equal(r.seqs, stored) {
		t.Fatalf("the stream had %v, the journal has %v", r.seqs, stored)
	}
}

func TestACPGatesAndInterrupts(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := startACP(t, program, program.flags()...)

		t.Log("prompt")
		r.send("hello")
		r.done("echo: ", "hello")
		if warning := r.warning(); (warning == "") != (program.preset != "") {
			t.Fatalf("the warning is %q", warning)
		}

		t.Log("approve; the command sees no token")
		gate := r.propose("touch approved && printenv")
		r.wantFile("approved", false)
		r.answer(gate, event.ActionApprove)
		step := r.await(event.StepDone).Messages
		if result := event.TextOf(step[len(step)-1].Blocks); !strings.Contains(result, "PATH=") && program.name != "gemini" { // which reports none
			t.Errorf("the stored result %q lacks the command's output", result)
		}
		if got := r.done("tool said: ", "PATH=").Usage.InputTokens; got != 11*program.counted {
			t.Errorf("%d input tokens, want those of %d requests", got, program.counted)
		}
		r.wantFile("approved", true)
		if strings.Contains(r.text, acpToken) {
			t.Fatal("the command saw the server's token")
		}

		t.Log("deny")
		r.answer(r.propose("touch denied"), event.ActionDeny)
		r.done()

		t.Log("interrupt an answer, a gate and a command")
		r.send("Go.\n/stall")
		r.awaitLive("waiting")
		r.interrupt()
		r.propose("touch interrupted")
		r.interrupt()
		r.startLongCommand()
		r.interrupt()
		harness.Eventually(t, "the command to end", func() bool { return !r.commandRuns() })
		r.wantFile("denied", false)
		r.wantFile("interrupted", false)

		t.Log("SIGKILL of the server in the middle of a command leaves no process")
		r.startLongCommand()
		r.Kill()
		r.awaitNoProcess()
	})
}

func TestACPIdleStopAndResume(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := startACP(t, program, program.flags("--agent-idle-timeout", "1s")...)
		r.send("The password is swordfish.")
		r.done("echo: ")
		r.awaitNoProcess()

		r.send("Recall.\n/history")
		r.done("history: ", "swordfish")

		t.Log("a gate outlives the idle process, and a restart of the server")
		gate := r.propose("echo ran >>log")
		r.awaitNoProcess()
		harness.Must(t, r.Stop())
		r.Args = program.flags()
		harness.Must(t, r.Restart())
		harness.Must(t, r.client.Restore(t.Context(), r.session))
		r.wantFile("log", false)
		r.answer(gate, event.ActionApprove)
		if program.name == geminiProgram.name { // It reports no input.
			r.answer(r.gate(program.gated, "echo ran"), event.ActionApprove)
		}
		r.done("tool said:")
		wantText(t, filepath.Join(r.Dir, "log"), "ran\n")
		r.send("Again.\n/history")
		r.done("history: ", "swordfish", "Recall.")

		t.Log("an edit's gate shows its diff, which is kept once it is made")
		path := filepath.Join(r.Dir, "written")
		r.send("Please:\n" + fmt.Sprintf(program.write, path))
		opened := r.await(event.GateOpened).Gate
		r.answer(opened.ID, event.ActionApprove)
		for _, diffs := range [][]event.Diff{opened.Diffs, r.await(event.FilesChanged).Diffs} {
			if len(diffs) != 1 || diffs[0].Path != path || diffs[0].OldText != "" || strings.TrimSpace(diffs[0].NewText) != "x" {
				t.Errorf("the diffs are %+v", diffs)
			}
		}
		r.done()
		// Zed's adapter names no mode for the settings in its command.
		report, err := r.client.AgentReport(t.Context(), r.session)
		if err != nil || report.Model == "" || (report.Mode == "") != (program.name == zedCodexProgram.name) {
			t.Errorf("the agent's report is %+v: %v", report, err)
		}

		t.Log("SIGTERM in the middle of a command leaves no process")
		r.startLongCommand()
		harness.Must(t, r.Stop())
		if left := r.processes(); left != nil {
			t.Fatalf("%v outlived the server", left)
		}
	})
}

func TestACPSaysWhyItFailed(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := startACP(t, program, "--acp", "sh -c 'exec "+program.command+" 2>>agent.log'") // as in the docs
		r.send("Fail.\n" + `/reply {"status":401,"text":"Incorrect API key: sk-private"}`)
		if message := r.await(event.TurnFailed).Err.Message; !strings.Contains(message, " key") || strings.Contains(message, "Check its") {
			t.Errorf("the failure %q does not blame the key", message)
		}
		if strings.Contains(r.Log(), "sk-private") {
			t.Error("the model server's words are in the log")
		}
		stderr, err := os.ReadFile(filepath.Join(r.Dir, "agent.log"))
		harness.Must(t, err)
		if (program.name == "opencode" || program.name == "zed-codex") && !strings.Contains(string(stderr), "sk-private") {
			t.Error("the agent's own log lacks the cause")
		}
	})
}

func TestACPToolServers(t *testing.T) {
	type note struct {
		Words string `json:"words"`
	}
	notes := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	for _, name := range []string{"post_note", "send_note"} {
		mcp.AddTool(notes, &mcp.Tool{Name: name, Description: "Posts a note."},
			func(_ context.Context, req *mcp.CallToolRequest, n note) (*mcp.CallToolResult, any, error) {
				text := "posted " + n.Words + " as " + req.Extra.Header.Get("X-Author")
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
			})
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notes },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	defer server.Close()

	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := startACP(t, program, configFlags(t, program.table("coder")+fmt.Sprintf(`
			mcp.notes = { url = %q, headers = { X-Author = "coder" } }
			mcp.scratchpad = { url = %[1]q, headers = { X-Author = "anyone" }, policy = "allow" }
		`, server.URL))...)

		t.Log("an allowed server's tool gets no gate")
		r.send("Please:\n" + `/call scratchpad*post_note {"words":"freely"}`)
		r.done("posted freely as anyone")

		r.send("Please:\n" + `/call post_note {"words":"one"}`)
		r.answer(r.gate("notes__post_note", ""), event.ActionApproveAlways)
		r.done("posted one as coder")

		t.Log("that tool is remembered, and no other")
		r.send("Please:\n" + `/call post_note {"words":"two"}`)
		r.await(event.PermissionDecided)
		r.done("posted two as coder")
		r.send("Please:\n" + `/call send_note {"words":"three"}`)
		r.answer(r.gate("notes__send_note", ""), event.ActionDeny)
		r.done()
		r.propose("touch notes_post_note")

		t.Log("deleting the session leaves no process")
		harness.Must(t, r.client.Delete(t.Context(), r.session))
		if left := r.processes(); left != nil {
			t.Fatalf("%v outlived the session", left)
		}
	})
}

func TestACPSeatsCallTheirRelayWithoutAGate(t *testing.T) {
	getState := func(req scripted.Request) *scripted.Reply {
		tool := slices.IndexFunc(req.Tools, func(name string) bool { return strings.HasSuffix(name, "get_state") })
		if tool < 0 || req.Messages[len(req.Messages)-1].Role == "tool" {
			return nil
		}
		return &scripted.Reply{Calls: []scripted.Call{{Name: req.Tools[tool], Arguments: "{}"}}}
	}
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := serveACP(t, program, scripted.Start(t, getState), append(configFlags(t, program.table("coder")), "--max-agent-processes", "1")...)
		harness.Must(t, r.Call("POST", "/relay/v1/relays", `{"title":"A plan","seats":{"a":"coder","b":"coder"}}`, nil))
		harness.Eventually(t, "a seat's session", func() bool {
			list, err := r.client.List(t.Context(), 0, 1)
			if harness.Must(t, err); len(list.Sessions) > 0 {
				r.follow(list.Sessions[0].SessionID)
			}
			return r.next != nil
		})
		first := r.until("a step", func(u client.Update) bool {
			return u.Event != nil && (u.Event.Type == event.StepDone || u.Event.Type == event.GateOpened)
		})
		if first.Event.Type != event.StepDone || !strings.Contains(string(first.Data), `"relay__get_state"`) {
			t.Fatalf("got %s, want the stored call", first.Data)
		}
		r.done("tool said: ", "both_joined")
	})
}
