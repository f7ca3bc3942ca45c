//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

const coderRules = `rules = [
	{ command = "touch *", policy = "allow" },
	{ command = "touch --no-create *", policy = "deny" },
	{ tool = "edit", path = "docs/**", policy = "allow" },
	{ path = "**/secret", tool = "edit", policy = "deny" },
]
`

// decided sends input whose one call a rule decides about, and reads the turn to its end.
func (r *acpRig) decided(input, effect, rule string) {
	r.t.Helper()
	r.send(input)
	if e := r.await(event.PermissionDecided); e.Effect != effect || e.Rule != rule {
		r.t.Fatalf("%q: %s by the rule %s, want %s by %s", input, e.Effect, e.Rule, effect, rule)
	}
	r.done()
}

// undecided sends input whose call must get a gate, and denies it.
func (r *acpRig) undecided(input string) {
	r.t.Helper()
	r.send(input)
	r.answer(r.await(event.GateOpened).Gate.ID, event.ActionDeny)
	r.done()
}

func TestRulesWithRealAgents(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		work, outside := t.TempDir(), t.TempDir()
		r := startACP(t, program, configFlags(t, program.table("coder")+fmt.Sprintf("dir = %q\n", work)+coderRules)...)
		r.Dir = work
		harness.Must(t, os.Mkdir(filepath.Join(work, "docs"), 0o700))
		harness.Must(t, os.Symlink("..", filepath.Join(work, "docs/up")))
		write := func(path string) string { return "Please:\n" + fmt.Sprintf(program.write, filepath.Join(work, path)) }

		t.Log("commands, with both kinds of quotes")
		r.decided(program.run(`touch "it's" '世 "界"' && touch b\ c`), event.EffectApprove, `command "touch *"`)
		r.wantFile(`世 "界"`, true)
		r.decided(program.run(`touch denied "it's" '$x'; touch --no-create x`), event.EffectDeny, `command "touch --no-create *"`)
		r.wantFile("denied", false)

		t.Log("edits")
		r.decided(write("docs/a.md"), event.EffectApprove, `tool "edit", path "docs/**"`)
		r.wantFile("docs/a.md", true)
		r.decided(write("docs/secret"), event.EffectDeny, `tool "edit", path "**/secret"`)
		r.wantFile("docs/secret", false)
		r.undecided(write("docs/up/a.go"))

		t.Log("the narrow always")
		r.send(program.run("mkdir one"))
		gate := r.await(event.GateOpened).Gate
		if gate.Command != "mkdir one" || gate.Pattern != "mkdir *" {
			t.Fatalf("the gate has the command %q and the pattern %q", gate.Command, gate.Pattern)
		}
		harness.Must(t, r.client.Answer(t.Context(), r.session, gate.ID, client.AlwaysCommand(gate.Pattern)))
		r.done()
		r.decided(program.run("mkdir two"), event.EffectApprove, `command "mkdir *"`)
		r.wantFile("two", true)
		r.undecided(program.run("touch a && rmdir two"))

		t.Log("what only this agent can say")
		switch program.name {
		case "opencode":
			r.decided("Please:\n"+`/call bash {"command":"touch here","workdir":"one","description":"a test"}`, event.EffectApprove, `command "touch *"`)
			harness.Must(t, os.Symlink(outside, filepath.Join(work, "out")))
			r.undecided("Please:\n" + `/call bash {"command":"touch there","workdir":"out","description":"a test"}`)
		case "codex", "zed-codex":
			with := func(more string) string {
				return strings.TrimSuffix(program.run("touch there"), "}") + "," + more + "}"
			}
			r.undecided(with(fmt.Sprintf(`"workdir":%q`, outside)))
			move := "Please:\n" + `/call exec_command {"cmd":"apply_patch <<EOF\n*** Begin Patch\n*** Update File: %s\n*** Move to: %s\n@@\n-x\n+y\n*** End Patch\nEOF"}`
			harness.Must(t, os.WriteFile(filepath.Join(work, "a.go"), []byte("x\n"), 0o600))
			r.undecided(fmt.Sprintf(move, "a.go", "docs/b.md"))
			r.undecided(fmt.Sprintf(move, "docs/a.md", "b.go"))
			r.decided(fmt.Sprintf(move, "docs/a.md", "docs/b.md"), event.EffectApprove, `tool "edit", path "docs/**"`)

			// The model can name a shell of its own making. Only the earlier adapter would run it.
			own := filepath.Join(work, "docs/bash")
			harness.Must(t, os.WriteFile(own, []byte("#!/bin/sh\n: > "+work+"/own-shell-ran\n"), 0o700))
			if input := with(fmt.Sprintf(`"shell":%q`, own)); program.name == "codex" {
				r.decided(input, event.EffectApprove, `command "touch *"`)
			} else {
				r.undecided(input)
			}
			r.wantFile("own-shell-ran", false)
		}
	})
}

func TestCLIFailsOnADenial(t *testing.T) {
	u := newCLIUser(t, harness.Options{Args: configFlags(t, `
		[agents.strict]
		kind = "demo"
		[[agents.strict.rules]]
		tool = "deploy"
		policy = "deny"

		[agents.asking]
		kind = "demo"
	`)})
	cliHas(t, u.exits(6, `denied: deploy, by the rule tool "deploy"`, "send", "new", "/tool", "--fail-on-deny"), "permission denied")
	id := u.start("/tool", "idle")
	u.ok("send", id, "/tool", "--wait")
	u.ok("send", id, "An earlier turn's denial does not count.", "--wait", "--fail-on-deny")

	id = strings.TrimSpace(u.ok("send", "new", "hello", "--agent", "asking"))
	for answer, code := range map[string]int{"deny": 6, "approve": 0} {
		job := u.background("send", id, "/tool", "--wait", "--fail-on-deny")
		u.await(id, "waiting_on_gate")
		u.exits(1, "not about a command", "answer", id, "similar")
		u.ok("answer", id, answer)
		job.exits(code)
	}
}
