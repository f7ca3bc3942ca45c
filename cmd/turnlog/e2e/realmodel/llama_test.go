//go:build e2e

package realmodel

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
)

// llama is llama.cpp's server. It answers one request at a time.
type llama struct {
	harness.Server // only as a client
	logFile        string
}

func startLlama(t *testing.T, window int, flags ...string) *llama {
	t.Helper()
	program, model := harness.Path(t, ".cache/model/llama-server"), harness.Path(t, ".cache/model/model.gguf")
	if _, err := os.Stat(model); err != nil {
		harness.Missing(t, `this test needs llama.cpp and a model: run "make model"`)
	}
	addr, err := harness.FreeAddr()
	harness.Must(t, err)
	host, port, _ := net.SplitHostPort(addr)
	l := &llama{logFile: filepath.Join(t.TempDir(), "llama.log")}
	l.URL, l.Token, l.Client = "http://"+addr, chattest.Key, new(http.Client)
	log, err := os.Create(l.logFile)
	harness.Must(t, err)
	defer log.Close()

	cmd := harness.Command(program, append(flags, "--model", model, "--host", host, "--port", port, "--api-key", chattest.Key,
		"--ctx-size", fmt.Sprint(window), "--parallel", "1", "--threads", "1", "--offline", "--no-webui", "--no-warmup")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + t.TempDir()}, log, log
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if log := l.log(t); t.Failed() {
			t.Logf("llama.cpp's log ends:\n%s", log[max(0, len(log)-4<<10):])
		}
	})
	harness.Eventually(t, "llama.cpp to load the model", func() bool { return l.Call(http.MethodGet, "/health", nil, nil) == nil })
	return l
}

func (l *llama) log(t *testing.T) string {
	log, err := os.ReadFile(l.logFile)
	harness.Must(t, err)
	return string(log)
}

func (l *llama) busy(t *testing.T) bool {
	var slots [1]struct {
		Busy *bool `json:"is_processing"`
	}
	harness.Must(t, l.Call(http.MethodGet, "/slots", nil, &slots))
	return *slots[0].Busy
}

// api is a way to talk to the server. Its strings are TOML.
type api struct {
	name      string
	forceTool string // obliges the model to call a tool
	noTool    string // forbids it
	oneClause string // ends the answer at its first punctuation, however the model would go on
}

var apis = []api{
	{"chat", `extra.tool_choice = "required"`, `extra.tool_choice = "none"`, `extra.stop = [".", ",", "!", "?"]`},
	{"responses", `extra.tool_choice = "required"`, `extra.tool_choice = "none"`, `extra.stop = [".", ",", "!", "?"]`},
	{"anthropic", `extra.tool_choice.type = "any"`, `extra.tool_choice.type = "none"`, `extra.stop_sequences = [".", ",", "!", "?"]`},
}

// settings point an agent at the server.
func (l *llama) settings(api api) string {
	return fmt.Sprintf("url = '%s/v1'\nmodel = 'smollm2'\napi = %q\ntemperature = 0\n", l.URL, api.name)
}

// eachAPI runs a test for each API, with its settings.
func (l *llama) eachAPI(t *testing.T, test func(t *testing.T, api api, settings string)) {
	for _, api := range apis {
		t.Run(api.name, func(t *testing.T) { test(t, api, l.settings(api)) })
	}
}
