//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

func TestRelayCommandLine(t *testing.T) {
	u := newCLIUser(t, harness.Options{Token: "the-owners-token"})
	u.exits(0, "No relays", "relay", "list")
	u.exits(1, "A role's name", "relay", "create", "T", "--roles", "a,../b")

	printed := u.ok("relay", "create", "Todo\x1b[2J app", "--roles", "a, b", "--brief", "Plan it.")
	codes := regexp.MustCompile(`tl_invite_\w+`).FindAllString(printed, -1)
	owner := relayParty{t: t, server: u.Server, id: regexp.MustCompile(`Created relay (\S+)\.`).FindStringSubmatch(printed)[1]}
	id, a := owner.id[:6], owner.join(codes[0])
	cliHas(t, u.ok("relay", "show", id), "setup", "a: joined", "b: has not joined")
	b := owner.join(regexp.MustCompile(`tl_invite_\w+`).FindString(u.ok("relay", "invite", id, "b")))
	watch := u.background("relay", "watch", id)

	a.call("POST", "questions", `{"to":"owner","body":"Which port?\n12:00:00 owner \u001b[31mfake","blocking":true}`)
	cliHas(t, u.ok("relay", "intervene", id, "Keep", "it", "small.", "--to", "b"), "i1")
	cliHas(t, u.ok("relay", "show", id), "question q1 from a, which waits for owner", "intervention i1", "For you: Answer question q1")
	cliHas(t, u.ok("relay", "list"), "active (needs you: answer a question)")
	cliHas(t, u.ok("relay", "settle", id, "Q1", "8080"), "Answered q1")
	b.call("POST", "findings", `{"severity":"major","body":"No paging."}`)
	cliHas(t, u.ok("relay", "pause", id), "paused")
	u.exits(1, "SESSION_NOT_ACTIVE", "relay", "pause", id)
	cliHas(t, u.ok("relay", "show", id), "status  paused\n", "the turn is with a")
	watch.await("paused")
	harness.Must(t, u.Restart())
	cliHas(t, u.ok("relay", "resume", id), "active", "Turns added: 40")

	dir := filepath.Join(t.TempDir(), "plan")
	u.exits(1, "no artifacts until", "relay", "save", id, "--dir", dir)
	b.do("respond_to_intervention")
	a.do("submit_plan")
	a.do("submit_review")
	cliHas(t, u.ok("relay", "intervene", id, "Nice work!"), "Opened intervention i2", "It voided the reviews")
	u.ok("relay", "settle", id, "i2")
	for _, tool := range []string{"submit_review", "confirm_receipt", "declare_ready"} {
		a.do(tool)
		b.do(tool)
	}
	transcript := watch.exits(0)
	cliHas(t, transcript, "    Plan it.", "\n    12:00:00 owner ", "    Keep it small.", "b is ready to code")
	if strings.Contains(transcript, "\x1b") || strings.Count(transcript, "opened intervention i1") != 1 {
		t.Errorf("the transcript is %q", transcript)
	}
	cliIs(t, u.ok("relay", "watch", id), transcript)
	owner.join(regexp.MustCompile(`tl_invite_\w+`).FindString(u.ok("relay", "invite", id, "b")))
	cliHas(t, u.background("relay", "watch", id).exits(0), transcript)
	cliHas(t, u.ok("relay", "show", id), "status  ready", "a: ready", "b: joined after its role's review")

	cliHas(t, u.ok("relay", "show", id), "Open major finding f1 from b", "No paging.")
	cliHas(t, u.ok("relay", "settle", id, "f1"), "Resolved f1")
	u.exits(1, "no hosted seat", "relay", "start", id)

	handoff := filepath.Join(dir, "handoff-b.md")
	cliHas(t, u.ok("relay", "save", id, "--dir", dir), "contract.json", handoff)
	harness.Must(t, os.WriteFile(handoff, []byte("My notes"), 0o600))
	u.exits(1, "--force", "relay", "save", id, "--dir", dir)
	u.ok("relay", "save", id, "--dir", dir, "--force")
	saved, err := os.ReadFile(handoff)
	harness.Must(t, err)
	cliIs(t, string(saved), owner.call("GET", "artifacts/handoff-b.md", nil).Content)

	cliHas(t, u.ok("relay", "list"), id, "ready", "a,b")
	u.exits(1, "Close it first", "relay", "rm", id)
	u.ok("relay", "close", id)
	u.ok("relay", "rm", id)
	u.exits(1, "relay", "relay", "show", id)
}

func TestRelayBriefFromAFile(t *testing.T) {
	u, path := newCLIUser(t, harness.Options{}), filepath.Join(t.TempDir(), "brief.md")
	for _, saved := range []string{"é\n2\n", "\ufeffé\r\n2\r\n\r\n", "\xff\xfe\xe9\x00\r\x00\n\x002\x00"} {
		harness.Must(t, os.WriteFile(path, []byte(saved), 0o600))
		var created relayReply
		harness.Must(t, json.Unmarshal([]byte(u.ok("relay", "create", "T", "--brief-file", path, "--json")), &created))
		cliHas(t, u.ok("relay", "show", created.RelayID, "--json"), `"brief":"é\n2"`)
	}
	for saved, cause := range map[string]string{"caf\xe9": "UTF-8", "": "empty"} {
		harness.Must(t, os.WriteFile(path, []byte(saved), 0o600))
		u.exits(1, cause, "relay", "create", "T", "--brief-file", path)
	}
}
