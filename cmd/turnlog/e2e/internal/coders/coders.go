//go:build e2e

// Package coders sets real coding agents up to run on loopback, with the scripted model.
package coders

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// Program is a coding agent. In Env and Files, MODEL stands for the model's address.
type Program struct {
	Name       string // on PATH
	Executable string // in the tools' node_modules
	Env        []string
	Files      map[string]string // in HOME
}

// Arch is this machine's architecture, as npm packages name it.
var Arch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

// Opencode is what the preset "opencode" runs.
var Opencode = Program{
	Name: "opencode", Executable: "opencode-linux-" + Arch + "/bin/opencode",
	Env: []string{
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_CLAUDE_CODE=1", "OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
		"OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_PURE=1", "npm_config_offline=true", "npm_config_registry=MODEL/npm/",
	},
	Files: map[string]string{".config/opencode/opencode.json": `{
		"model": "fake/m", "small_model": "fake/m", "enabled_providers": ["fake"],
		"share": "disabled", "autoupdate": false, "snapshot": false, "lsp": false, "formatter": false,
		"provider": {"fake": {
			"npm": "@ai-sdk/openai-compatible",
			"options": {"baseURL": "MODEL/v1", "apiKey": "dummy"},
			"models": {"m": {"tool_call": true, "modalities": {"input": ["text", "image"], "output": ["text"]}, "limit": {"context": 100000, "output": 4000}}}
		}}
	}`},
}

// Install makes an empty HOME for the program, and returns its whole environment. The
// program is linked into a folder of its own, since two of them have the same name.
func (p Program) Install(t *testing.T, modelURL string) []string {
	home, bin := t.TempDir(), t.TempDir()
	harness.Must(t, os.Symlink(harness.Tool(t, p.Executable), filepath.Join(bin, p.Name)))
	for name, text := range p.Files {
		path := filepath.Join(home, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "MODEL", modelURL)), 0o600))
	}
	env := []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "LANG=C.UTF-8", "PATH=" + bin + ":" + os.Getenv("PATH")}
	for _, entry := range p.Env {
		name, value, _ := strings.Cut(entry, "=")
		env = append(env, name+"="+strings.ReplaceAll(value, "MODEL", modelURL))
	}
	return env
}
