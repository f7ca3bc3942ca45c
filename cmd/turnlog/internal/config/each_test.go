package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

type tolerantCommand struct {
	Command command `embed:""`
}

func (c *tolerantCommand) BeforeReset() error {
	c.Command.Tolerate()
	return nil
}

// openEach lists what a config file gives: each agent, whether it was built, and the keys of the errors.
func openEach(t *testing.T, content string, args ...string) string {
	t.Helper()
	path := write(t, content)
	var cli struct {
		Doctor tolerantCommand `cmd:""`
	}
	if _, err := kong.Must(&cli).Parse(append([]string{"doctor", "--config", path}, args...)); err != nil {
		t.Fatal(err)
	}
	keys := func(errs []error) (keys []string) {
		for _, err := range errs {
			keys = append(keys, strings.Split(err.Error(), ": ")[1])
		}
		return keys
	}
	attempts, mistakes := cli.Doctor.Command.OpenEach(Host{})
	got := fmt.Sprint(keys(mistakes))
	for _, a := range attempts {
		got += fmt.Sprintf(" %s=%t%s", a.Name, a.Agent != nil, keys(a.Errors))
		if closer, ok := a.Agent.(io.Closer); ok {
			closer.Close()
		}
	}
	return got
}

func TestOneMistakeHidesNoOtherAgent(t *testing.T) {
	same(t, "agents", openEach(t, `
[serve]
gate_timeout = 3
log_level = "loud"
max_bytes = -1
model = "without a URL"
[agents]
a = { kind = "demo", size = 1 }
ab = { kind = "demo" }
typo = { kind = "caht" }
missing = { kind = "acp", command = "no-such" }
coder = { kind = "acp", command = "sh", mcp.x.command = "no-such" }
[agents.tools]
kind = "chat"
url = "http://127.0.0.1:1"
model = "m"
mcp = { x.command = "no-such", y.command = "sh", z.command = "no-such" }
`), "[serve.gate_timeout serve.log_level serve.max_bytes serve.model agents.typo.kind] a=false[agents.a.size] ab=true[]"+
		" missing=false[agents.missing.command] coder=true[agents.coder.mcp.x.command] tools=true[agents.tools.mcp.x.command agents.tools.mcp.z.command]")

	same(t, "a file that is not TOML", openEach(t, "[agents"), "[not valid TOML]")
	same(t, "and a flag", openEach(t, "[agents", "--acp", "sh"), "[not valid TOML] acp=true[]")
	same(t, "an empty file", openEach(t, ""), "[] demo=true[]")
}

func TestCoder(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	if _, _, err := open("--coder", "opencode"); err == nil || !strings.Contains(err.Error(), `--coder: cannot run "opencode"`) {
		t.Errorf("without the program: %v", err)
	}
	if _, _, err := open("--config", write(t, "[agents.a]\nkind = 'acp'\npreset = 'opencode'")); err == nil || !strings.Contains(err.Error(), ":3: agents.a.preset: cannot run") {
		t.Errorf("a preset without the program: %v", err)
	}
	if err := os.WriteFile(filepath.Join(bin, "opencode"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"--coder", "OpenCode"}, {"--config", write(t, "serve.coder = 'OPENCODE'")}} {
		c, names := mustOpen(t, args...)
		same(t, "agent", []string{names, c.chosen()[0].acp.Preset}, []string{"coder:acp", "opencode"})
	}
}
