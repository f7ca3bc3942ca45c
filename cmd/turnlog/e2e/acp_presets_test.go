//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/journal/event"
)

// The same settings are tried with a plain command, to show that they do stop the program from asking.
func TestACPPresetsOutrankAUsersSettings(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		if program.name == zedCodexProgram.name {
			program.preset, program.command, program.shell = codexProgram.preset, codexProgram.command, codexProgram.shell
		}
		files := map[string]string{}
		maps.Copy(files, program.files)
		maps.Copy(files, program.lenient)
		program.files = files
		write := func(r *acpRig) { r.send("Please:\n" + fmt.Sprintf(program.write, filepath.Join(r.Dir, "written"))) }

		t.Log("a plain command writes unasked, and the operator is told")
		trusting := program // gemini-cli heeds such a setting only in a folder that it trusts.
		trusting.env = slices.Concat(program.env, []string{"GEMINI_CLI_TRUST_WORKSPACE=true"})
		plain := startACP(t, trusting, "--acp", program.command)
		before := plain.warning()
		write(plain)
		plain.done()
		plain.wantFile("written", true)
		for _, text := range []string{before, plain.warning(), plain.Log()} {
			if !strings.Contains(text, "--coder "+program.preset) {
				t.Errorf("%q does not name the preset", text)
			}
		}
		harness.Must(t, plain.Stop())

		t.Log("the preset asks, in a new session and in a restored one")
		r := startACP(t, program, program.flags("--agent-idle-timeout", "1ms")...)
		write(r)
		r.answer(r.await(event.GateOpened).Gate.ID, event.ActionDeny)
		r.done()
		r.awaitNoProcess()
		r.answer(r.propose("touch written"), event.ActionDeny)
		r.done()
		r.wantFile("written", false)
	})
}

func TestACPTheOperatorChoosesAMode(t *testing.T) {
	r := startACP(t, claudeProgram, configFlags(t, claudeProgram.table("coder")+"mode = 'acceptEdits'")...)
	if warning := r.warning(); !strings.Contains(warning, `"acceptEdits"`) {
		t.Errorf("the warning %q does not name the mode", warning)
	}
	r.send("Please:\n" + fmt.Sprintf(claudeProgram.write, filepath.Join(r.Dir, "written")))
	r.done()
	r.wantFile("written", true)

	r = startACP(t, codexProgram, configFlags(t, codexProgram.table("coder")+"mode = 'careful'")...)
	r.send("hello")
	if message := r.await(event.TurnFailed).Err.Message; !strings.Contains(message, "Its modes are read-only, workspace-write") {
		t.Error(message)
	}
}

func TestACPDoctor(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		model := scripted.Start(t, nil)
		doctor := doctorCommand(t, t.TempDir(), program.install(t, model.URL), program.flags()...)
		approvals := "It asks before it acts"
		if program.preset == "" {
			approvals = "--coder "
		}
		wantReport(t, harness.Finish(t, doctor), 0, "opened a session", approvals, "It answered")
		for _, req := range model.Requests(t) {
			if program.name == opencodeProgram.name && slices.Contains(req.Tools, "task") {
				t.Error("opencode offers subagents, whose requests would never reach a gate")
			}
		}
	})
}

func TestCodexCannotWriteUnasked(t *testing.T) {
	r := startACP(t, codexProgram, codexProgram.flags()...)
	r.send("Please:\n" + `/call exec_command {"cmd":"touch written"}`)
	r.done("tool said: ")
	r.wantFile("written", false)
}

func TestCodexsGateNamesAFileThatIsTooLargeForADiff(t *testing.T) {
	r := startACP(t, codexProgram, codexProgram.flags()...)
	harness.Must(t, os.WriteFile(filepath.Join(r.Dir, "data.csv"), []byte(strings.Repeat("1,2\n", 500_000)), 0o600))
	r.send("Please:\n" + `/call exec_command {"cmd":"apply_patch <<EOF\n*** Begin Patch\n*** Add File: README\n+x\n*** Delete File: data.csv\n*** End Patch\nEOF"}`)
	r.answer(r.gate("edit", filepath.Join(r.Dir, "data.csv")), event.ActionDeny)
	r.done()
	r.wantFile("data.csv", true)
}

func TestClaudesLateWorkIsRecorded(t *testing.T) {
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply {
		if last := req.Messages[len(req.Messages)-1]; len(req.Tools) > 0 && strings.Contains(last.Text, "<task-notification>") {
			return &scripted.Reply{Text: "The job has ended.", Calls: []scripted.Call{{Name: "Bash", Arguments: `{"command":"touch late"}`}}}
		}
		return nil
	})
	r := serveACP(t, claudeProgram, model, claudeProgram.flags()...)
	receipt, err := r.client.Create(t.Context(), "", nil)
	harness.Must(t, err)
	r.follow(receipt.SessionID)

	r.send("Please:\n" + `/call Bash {"command":"until [ -e go ]; do sleep 0.1; done","run_in_background":true}`)
	r.answer(r.gate("Bash", "until"), event.ActionApprove)
	r.done("background")
	harness.Must(t, os.WriteFile(filepath.Join(r.Dir, "go"), nil, 0o600))

	gate := r.gate("Bash", "touch late")
	_, err = r.client.Input(t.Context(), r.session, []event.Block{event.Text("And now?")})
	harness.Must(t, err)
	r.answer(gate, event.ActionApprove)
	r.done("The job has ended.", "tool said: ")
	r.wantFile("late", true)

	r.text = ""
	if r.done("And now?"); !strings.HasPrefix(r.text, "echo: ") {
		t.Errorf("the next answer is %q", r.text)
	}
}
