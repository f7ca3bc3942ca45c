//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

func readManual(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Path(t, "docs/"+page))
	harness.Must(t, err)
	return string(text)
}

func TestServeFlagsHaveVariablesAndDocs(t *testing.T) {
	help, manual := harness.Run(t, "serve", "--help").Stdout, readManual(t, "configuration.md")
	flags := regexp.MustCompile(`(?m)^  --([a-z-]+)`).FindAllStringSubmatch(help, -1)
	if len(flags) < 20 {
		t.Fatalf("found only %d flags in:\n%s", len(flags), help)
	}
	for _, flag := range flags {
		if variable := "($TURNLOG_" + strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_")) + ")"; !strings.Contains(help, variable) {
			t.Errorf("the help lacks %s", variable)
		}
		if !regexp.MustCompile("`--" + flag[1] + "[` ]").MatchString(manual) {
			t.Errorf("configuration.md lacks --%s", flag[1])
		}
	}
}

func TestServeFlagBeatsVariable(t *testing.T) {
	s := harness.Start(t, harness.Options{Env: []string{"TURNLOG_MAX_BODY_BYTES=100"}})
	blocks := []event.Block{event.Text(strings.Repeat("x", 200))}
	user := newDemoUser(t, s)
	if _, err := user.Create(user.ctx, "", blocks); client.Code(err) != "invalid_body" {
		t.Errorf("a body past the variable's limit gave %v", err)
	}
	s.Args = []string{"--max-body-bytes=1000"}
	harness.Must(t, s.Restart())
	_, err := user.Create(user.ctx, "", blocks)
	harness.Must(t, err)
}

func TestServeAllowsTheNamedHostsAndOrigins(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--allow-host=one.example,two.example", "--allow-origin=https://app.example"}})
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"two.example", "", http.StatusCreated},
		{"three.example", "", http.StatusForbidden},
		{"localhost", "https://app.example", http.StatusCreated},
		{"localhost", "https://other.example", http.StatusForbidden},
	} {
		r, err := http.NewRequest(http.MethodPost, s.URL+"/v1/sessions", nil)
		harness.Must(t, err)
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		response, err := s.Client.Do(r)
		harness.Must(t, err)
		if response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%+v gave %s", c, response.Status)
		}
	}
}

func TestServeGateTimeout(t *testing.T) {
	user := newDemoUser(t, harness.Start(t, harness.Options{Args: []string{"--gate-timeout=50ms"}}))
	resolved := user.await(user.start("/tool", event.TurnDone), event.GateResolved)
	if resolved.Action != event.ActionDeny || resolved.Source.Kind != "policy" {
		t.Errorf("the gate was resolved with %q by %+v", resolved.Action, resolved.Source)
	}
}

func TestServeLog(t *testing.T) {
	logOf := func(t *testing.T, args ...string) string {
		s := harness.Start(t, harness.Options{Args: args})
		newDemoUser(t, s).start("private words", event.TurnDone)
		harness.Must(t, s.Stop())
		if strings.Contains(s.Log(), "private words") {
			t.Errorf("the log holds conversation text:\n%s", s.Log())
		}
		return s.Log()
	}
	t.Run("JSON off a terminal", func(t *testing.T) {
		levels := map[string]bool{}
		for line := range strings.Lines(logOf(t, "--log-level=debug")) {
			var entry struct{ Level, Time string }
			if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" {
				t.Errorf("%q: %v", line, err)
			}
			levels[entry.Level] = true
		}
		if !levels["debug"] || !levels["info"] {
			t.Errorf("the levels are %v", levels)
		}
	})
	t.Run("text", func(t *testing.T) {
		if log := logOf(t, "--log-format=text"); !regexp.MustCompile(`^\d\d:\d\d:\d\d INF `).MatchString(log) || strings.Contains(log, "DBG") {
			t.Errorf("the log is:\n%s", log)
		}
	})
	t.Run("errors alone", func(t *testing.T) {
		if log := logOf(t, "--log-level=error"); log != "" {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestServeRetention(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	user := newDemoUser(t, s)
	queued := user.start("/slow 100000", event.TurnStarted)
	user.say(queued, "waiting")
	gated, stored := user.start("/tool", event.GateOpened), user.start("hello", event.TurnDone)

	s.Args = []string{"--retention=1h"}
	harness.Must(t, s.Restart())
	user.start("time for a sweep", event.TurnDone)
	if !user.exists(stored) {
		t.Error("a session was deleted before its time")
	}

	s.Args = []string{"--retention=1s"}
	harness.Must(t, s.Restart())
	running := user.start("/slow 100000", event.TurnStarted)
	// The sweep that takes the youngest session has seen all the others as idle for long enough.
	youngest, err := user.Create(user.ctx, "", nil)
	harness.Must(t, err)
	harness.Eventually(t, "the idle sessions to go", func() bool { return !user.exists(youngest.SessionID) && !user.exists(stored) })
	for name, session := range map[string]uuid.UUID{"waiting input": queued, "an open gate": gated, "a running turn": running} {
		if !user.exists(session) {
			t.Errorf("a session with %s was deleted", name)
		}
	}
}

func TestServeStoreLimit(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--max-store-bytes=2000000"}})
	user := newDemoUser(t, s)
	running, large := user.start("/slow 100000", event.TurnStarted), user.start("hello", event.TurnDone)

	var err error
	for i := 0; err == nil && i < 60; i++ {
		_, err = user.Input(user.ctx, large, []event.Block{event.Text(strings.Repeat("x", 200_000))})
	}
	if _, created := user.Create(user.ctx, "", nil); client.Code(err) != "store_full" || client.Code(created) != "store_full" {
		t.Fatalf("past the limit, input gave %v and create gave %v", err, created)
	}

	if stopped, err := user.Interrupt(user.ctx, running, false); err != nil || !stopped {
		t.Errorf("interrupt gave %v, %v", stopped, err)
	}
	user.await(running, event.TurnInterrupted)
	harness.Must(t, user.Delete(user.ctx, large))
	harness.Eventually(t, "the delete to make room", func() bool {
		_, err := user.Create(user.ctx, "", nil)
		return err == nil
	})
}
