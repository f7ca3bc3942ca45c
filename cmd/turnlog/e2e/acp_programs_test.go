//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// acpProgram is a real agent, and how to keep it on loopback with the fake model.
type acpProgram struct {
	command string            // for --acp
	folder  string            // in node_modules, where its executable is
	shell   string            // a call of its shell tool, with %q for the command
	gated   string            // that tool's name at a gate
	env     []string          // MODEL stands for the fake model's address
	files   map[string]string // in HOME; likewise
}

var npmArch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

var opencodeProgram = acpProgram{
	command: "opencode acp",
	folder:  "opencode-linux-" + npmArch + "/bin",
	shell:   `/call bash {"command":%q,"description":"a test"}`,
	gated:   "bash",
	env: []string{
		`OPENCODE_PERMISSION={"*":"ask"}`, // as in the README
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_CLAUDE_CODE=1", "OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
		"OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_PURE=1", "npm_config_offline=true", "npm_config_registry=MODEL/npm/",
	},
	files: map[string]string{".config/opencode/opencode.json": `{
		"model": "fake/m", "small_model": "fake/m", "enabled_providers": ["fake"],
		"share": "disabled", "autoupdate": false, "snapshot": false, "lsp": false, "formatter": false,
		"provider": {"fake": {
			"npm": "@ai-sdk/openai-compatible",
			"options": {"baseURL": "MODEL/v1", "apiKey": "dummy"},
			"models": {"m": {"tool_call": true, "limit": {"context": 100000, "output": 4000}}}
		}}
	}`},
}

var codexProgram = acpProgram{
	command: "codex-acp -c approval_policy=untrusted -c sandbox_mode=workspace-write",
	folder:  "@zed-industries/codex-acp-linux-" + npmArch + "/bin",
	shell:   `/call exec_command {"cmd":%q}`,
	gated:   "execute",
	env:     []string{"FAKE_KEY=dummy"},
	files: map[string]string{".codex/config.toml": `
		model = "fake"
		model_provider = "fake"
		model_providers.fake = { name = "fake", base_url = "MODEL/v1", env_key = "FAKE_KEY", wire_api = "responses" }
		chatgpt_base_url = "MODEL/chatgpt/"
		check_for_update_on_startup = false
		cli_auth_credentials_store = "file"
		web_search = "disabled"
		# A killed sandbox leaves an empty .git in each folder that it could write to.
		sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }
		analytics.enabled = false
		feedback.enabled = false
		otel = { exporter = "none", metrics_exporter = "none" }
		features = { plugins = false, remote_plugin = false, apps = false, shell_snapshot = false }
	`},
}

var geminiProgram = acpProgram{
	command: "gemini --acp -m gemini-2.5-flash",
	folder:  ".bin",
	shell:   `/call run_shell_command {"command":%q}`,
	gated:   "execute",
	env: []string{
		"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=MODEL", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true",
	},
	files: map[string]string{".gemini/settings.json": `{
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
		"tools": {"useRipgrep": false}, "advanced": {"ignoreLocalEnv": true}
	}`},
}

func eachACPProgram(t *testing.T, test func(*testing.T, acpProgram)) {
	for _, p := range []acpProgram{opencodeProgram, codexProgram, geminiProgram} {
		t.Run(strings.Fields(p.command)[0], func(t *testing.T) { test(t, p) })
	}
}

// run is the input that makes the fake model run a shell command.
func (p acpProgram) run(command string) string { return "Please:\n" + fmt.Sprintf(p.shell, command) }

// install makes an empty HOME for the program, and returns its whole environment.
func (p acpProgram) install(t *testing.T, modelURL string) []string {
	home := t.TempDir()
	for name, text := range p.files {
		path := filepath.Join(home, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "MODEL", modelURL)), 0o600))
	}
	env := []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "LANG=C.UTF-8", "PATH=" + harness.Tool(t, p.folder) + ":" + os.Getenv("PATH")}
	for _, entry := range p.env {
		name, value, _ := strings.Cut(entry, "=")
		env = append(env, name+"="+strings.ReplaceAll(value, "MODEL", modelURL))
	}
	return env
}
