//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// invitee is a model that knows nothing of a relay. Addresses, the code, its role and the contract's shape come
// from the pasted invitation, and all else from the replies that its agent's shell has printed.
type invitee struct {
	invitation string
	replies    []inviteeReply
}

type inviteeReply struct {
	Error, Token, Status, Instruction, Content, SHA256 string

	Cursor       uint64
	Actions      []relayAction
	Messages     []struct{ Brief string }
	Participants []struct{ Role string }
}

func inviteeScript(program acpProgram) func(scripted.Request) *scripted.Reply {
	return func(req scripted.Request) *scripted.Reply {
		var model invitee
		for _, m := range req.Messages {
			switch m.Role {
			case "user":
				model.invitation += m.Text
			case "tool":
				model.replies = append(model.replies, readReply(m.Text))
			}
		}
		if len(req.Tools) == 0 { // An agent's own request, as for a title.
			return &scripted.Reply{Text: "A relay"}
		}
		command, last := model.next()
		if command == "" {
			return &scripted.Reply{Text: last}
		}
		name, arguments, _ := strings.Cut(strings.TrimPrefix(fmt.Sprintf(program.shell, command), "/call "), " ")
		return &scripted.Reply{Calls: []scripted.Call{{Name: name, Arguments: arguments}}}
	}
}

// readReply finds the server's reply in what a shell tool gave. If there is none, all of that is its Error.
func readReply(output string) (reply inviteeReply) {
	_, rest, _ := strings.Cut(output, "{")
	if json.NewDecoder(strings.NewReader("{"+rest)).Decode(&reply) != nil {
		reply.Error = output
	}
	return reply
}

// quote returns the first group of a pattern in the invitation.
func (m invitee) quote(pattern string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(m.invitation), "", "")[1]
}

// next is the invitation's loop. It gives a shell command, or else the model's last words.
func (m invitee) next() (command, last string) {
	if len(m.replies) == 0 {
		return m.quote(`(curl .*/redeem.*)`), "The invitation has no command to join with."
	}
	var (
		state  inviteeReply
		brief  string
		cursor uint64
	)
	for _, reply := range m.replies {
		switch {
		case reply.Instruction != "":
			state = reply
		case len(reply.Messages) > 0:
			brief, cursor = brief+reply.Messages[0].Brief, min(reply.Cursor, state.Cursor)
		}
	}
	curl := strings.Replace(m.quote(`(curl .*TOKEN') `), "TOKEN", m.replies[0].Token, 1)
	origin, relay := m.quote(`TOKEN' '(\w+://[^/]+)`), m.quote(`TOKEN' '(\S+/)state`)
	get := func(route string) string {
		return fmt.Sprintf("%s '%s%s'", curl, relay, strings.Replace(route, "CURSOR", fmt.Sprint(cursor), 1))
	}
	reply := m.replies[len(m.replies)-1]
	switch {
	case reply.Error == "SESSION_NOT_ACTIVE": // The other agent was quicker.
		return get(m.quote(`1\. GET (\S+),`)), ""
	case reply.Error != "" || len(m.replies) > 100:
		return "", "Stuck: " + reply.Error
	case state.Status == m.quote(`until "status" is (\w+)`):
		return "", "The relay is " + state.Status
	case reply.Instruction != "" && state.Cursor > cursor:
		return get(m.quote(`2\. GET (\S+),`)), ""
	case len(state.Actions) == 0 || (reply.Instruction == "" && len(reply.Messages) == 0 && reply.Content == ""):
		return get(m.quote(`1\. GET (\S+),`)), ""
	case slices.Contains(state.Actions[0].Needs, "sha256") && reply.Content == "":
		return get(m.quote(`GET +(\S+) +your part of the work`)), ""
	}
	action := state.Actions[0]
	choices := map[string]any{"body": "Agreed.", "verdict": m.quote(`"verdict":"(\w+)"`), "sha256": reply.SHA256, "contract": m.contract(state, brief)}
	fields := maps.Clone(action.Arguments)
	for _, name := range action.Needs {
		fields[name] = choices[name]
	}
	body, _ := json.Marshal(fields)
	return fmt.Sprintf("%s '%s%s' -d '%s'", curl, origin, action.Path, body), ""
}

// contract is the invitation's example, with the brief as its summary.
func (m invitee) contract(state inviteeReply, brief string) json.RawMessage {
	example := strings.Replace(m.quote(`(?s)(\{"summary".*?\}\]\})`), "...", brief, 1)
	for _, p := range state.Participants {
		example = strings.Replace(example, "ROLE", p.Role, 1)
	}
	return json.RawMessage(example)
}

func TestRealAgentsReachReadyFromThePastedInvitationAlone(t *testing.T) {
	harness.Program(t, "curl")
	u := newCLIUser(t, harness.Options{Token: "the-owners-token"})
	printed := u.ok("relay", "create", "Todos", "--roles", "server,web", "--brief", "A list that only the brief names.")
	pasted := regexp.MustCompile(`(?m)^(=+ Paste.*|Created relay.*)$`).Split(printed, -1)[1:3]
	owner := relayParty{t: t, server: u.Server, id: regexp.MustCompile(`Created relay (\S+)\.`).FindStringSubmatch(printed)[1]}

	var (
		terminals []cliUser
		sessions  []string
	)
	for i, program := range []acpProgram{claudeProgram, opencodeProgram} {
		// Each runs on a server of its own, which only stands in for its terminal.
		env := program.install(t, scripted.Start(t, inviteeScript(program)).URL)
		terminal := newCLIUser(t, harness.Options{Wrap: append([]string{"env", "-i"}, env...), Args: program.flags(), Dir: t.TempDir()})
		terminals, sessions = append(terminals, terminal), append(sessions, strings.TrimSpace(terminal.ok("send", "new", pasted[i])))
	}
	// Each step has its own patience, as the whole takes dozens of commands.
	for working := true; working; {
		harness.Eventually(t, "a command to approve, or the end", func() bool {
			approved := terminals[0].approveAll() + terminals[1].approveAll()
			working = terminals[0].isBusy(sessions[0]) || terminals[1].isBusy(sessions[1])
			return approved > 0 || !working
		})
	}
	for i, terminal := range terminals {
		cliHas(t, terminal.ok("messages", sessions[i]), "The relay is ready")
	}
	for _, role := range []string{"server", "web"} {
		if n := owner.count(role, "ReadinessDeclared"); n != 1 {
			t.Errorf("%s declared itself ready %d times", role, n)
		}
	}
	cliHas(t, owner.call("GET", "artifacts/handoff-web.md", nil).Content, "A list that only the brief names.")
}
