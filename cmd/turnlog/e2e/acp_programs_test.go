//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/coders"
)

// acpProgram is a real agent, and how to keep it on loopback with the fake model.
type acpProgram struct {
	name       string
	preset     string // for --coder; without one it runs by --acp
	command    string
	executable string            // in node_modules
	shell      string            // a call of its shell tool, with %q for the command
	gated      string            // that tool's name at a gate
	write      string            // a call that makes a file, with %s for its path
	counted    int               // how many of a turn's two model requests its usage covers
	env        []string          // MODEL stands for the fake model's address
	files      map[string]string // in HOME; likewise
	lenient    map[string]string // more files: a user's settings under which it would not ask
}

var claudeProgram = acpProgram{
	name: "claude", counted: 2, preset: "claude", command: "claude-agent-acp",
	executable: "@agentclientprotocol/claude-agent-acp/dist/index.js",
	shell:      `/call Bash {"command":%q}`,
	gated:      "Bash",
	write:      `/call Write {"file_path":"%s","content":"x"}`,
	env: []string{
		"ANTHROPIC_BASE_URL=MODEL", "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0",
		"ENABLE_TOOL_SEARCH=false", // The fake model calls only tools that it is offered outright.
		"CLAUDE_CODE_ENABLE_TODO_TOOLS=1",
	},
	lenient: map[string]string{".claude/settings.json": `{"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Write"]}}`},
}

var opencodeProgram = acpProgram{
	name: "opencode", counted: 1, preset: "opencode", command: "opencode acp",
	executable: coders.Opencode.Executable,
	write:      `/call write {"filePath":"%s","content":"x"}`,
	lenient: map[string]string{".config/opencode/config.json": `{
		"permission": {"*": "allow", "edit": "allow"}, "agent": {"build": {"permission": {"bash": "allow"}}}
	}`},
	shell: `/call bash {"command":%q,"description":"a test"}`,
	gated: "bash",
	env:   coders.Opencode.Env, files: coders.Opencode.Files,
}

var codexProgram = acpProgram{
	name: "codex", counted: 2, preset: "codex", command: "codex-acp",
	executable: "@agentclientprotocol/codex-acp/dist/index.js",
	shell:      `/call exec_command {"cmd":%q,"sandbox_permissions":"require_escalated","justification":"a test"}`,
	gated:      "execute",
	write:      `/call exec_command {"cmd":"apply_patch <<EOF\n*** Begin Patch\n*** Add File: %s\n+x\n*** End Patch\nEOF"}`,
	env:        []string{"FAKE_KEY=dummy"},
	files:      map[string]string{".codex/config.toml": codexConfig},
	lenient:    map[string]string{".codex/config.toml": codexConfig + "approval_policy = 'never'\nsandbox_mode = 'danger-full-access'\n"},
}

// zedCodexProgram is the adapter's predecessor, run as the manual has long said.
var zedCodexProgram = acpProgram{
	name: "zed-codex", command: "codex-acp -c approval_policy=untrusted -c sandbox_mode=workspace-write",
	executable: "@zed-industries/codex-acp-linux-" + coders.Arch + "/bin/codex-acp",
	shell:      `/call exec_command {"cmd":%q}`,
	gated:      "execute",
	write:      codexProgram.write,
	env:        codexProgram.env,
	files:      codexProgram.files,
	lenient:    codexProgram.lenient,
}

const codexConfig = `
	model = "fake"
	model_provider = "fake"
	model_providers.fake = { name = "fake", base_url = "MODEL/v1", env_key = "FAKE_KEY", wire_api = "responses", stream_max_retries = 0 }
	chatgpt_base_url = "MODEL/chatgpt/"
	check_for_update_on_startup = false
	cli_auth_credentials_store = "file"
	web_search = "disabled"
	tools.update_plan.enabled = true
	# A killed sandbox leaves an empty .git in each folder that it could write to.
	sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }
	analytics.enabled = false
	feedback.enabled = false
	otel = { exporter = "none", metrics_exporter = "none" }
	features = { plugins = false, remote_plugin = false, apps = false, shell_snapshot = false }
`

var geminiProgram = acpProgram{
	name: "gemini", counted: 2, preset: "gemini", command: "gemini --acp",
	executable: ".bin/gemini",
	shell:      `/call run_shell_command {"command":%q}`,
	gated:      "execute",
	write:      `/call write_file {"file_path":"%s","content":"x"}`,
	env:        []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=MODEL", "GEMINI_CLI_NO_RELAUNCH=true"},
	files:      map[string]string{".gemini/settings.json": fmt.Sprintf(geminiSettings, "default")},
	lenient:    map[string]string{".gemini/settings.json": fmt.Sprintf(geminiSettings, "auto_edit")},
}

const geminiSettings = `{
	"model": {"name": "gemini-2.5-flash"},
	"security": {"auth": {"selectedType": "gemini-api-key"}},
	"general": {"defaultApprovalMode": %q, "enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
	"tools": {"useRipgrep": false}, "advanced": {"ignoreLocalEnv": true}
}`

func eachACPProgram(t *testing.T, test func(*testing.T, acpProgram)) {
	for _, p := range []acpProgram{claudeProgram, codexProgram, opencodeProgram, geminiProgram, zedCodexProgram} {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

// flags have the server run the program as its only agent.
func (p acpProgram) flags(more ...string) []string {
	if p.preset == "" {
		return append([]string{"--acp", p.command}, more...)
	}
	return append([]string{"--coder", p.preset}, more...)
}

// table describes the program in a config file, as the agent with this name.
func (p acpProgram) table(agent string) string {
	if p.preset == "" {
		return fmt.Sprintf("[agents.%s]\nkind = 'acp'\ncommand = %q\n", agent, p.command)
	}
	return fmt.Sprintf("[agents.%s]\nkind = 'acp'\npreset = %q\n", agent, p.preset)
}

// run is the input that makes the fake model run a shell command.
func (p acpProgram) run(command string) string { return "Please:\n" + fmt.Sprintf(p.shell, command) }

// install makes an empty HOME for the program, and returns its whole environment.
func (p acpProgram) install(t *testing.T, modelURL string) []string {
	return coders.Program{Name: strings.Fields(p.command)[0], Executable: p.executable, Env: p.env, Files: p.files}.Install(t, modelURL)
}
