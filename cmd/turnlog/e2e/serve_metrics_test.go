//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal/event"
)

func scrapeMetrics(t *testing.T, s *harness.Server) map[string]float64 {
	t.Helper()
	values, err := s.Metrics()
	harness.Must(t, err)
	return values
}

func TestMetricsCountWhatHappened(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "a-secret-for-the-metrics", Args: []string{"--max-store-bytes=1000000000"}})
	user := newDemoUser(t, s)
	user.start("one", event.TurnDone)
	user.start("two", event.TurnDone)
	user.start("/fail", event.TurnFailed)
	_, err := user.Interrupt(user.ctx, user.start("/slow 100000", event.TurnStarted), false)
	harness.Must(t, err)
	until, stop := user.follow(user.start("/tool", event.GateOpened))
	defer stop()
	until(isEventOf(event.GateOpened))
	user.exists(uuid.New())

	for series, want := range map[string]float64{
		`turnlog_turns_total{outcome="done"}`:        2,
		`turnlog_turns_total{outcome="failed"}`:      1,
		`turnlog_turns_total{outcome="interrupted"}`: 1,
		"turnlog_live_sessions":                      5,
		"turnlog_open_gates":                         1,
		"turnlog_subscribers":                        1,
		"turnlog_agent_processes":                    0,
		"turnlog_store_writable":                     1,
		"turnlog_store_limit_bytes":                  1e9,

		`turnlog_http_requests_total{code="201",route="POST /v1/sessions"}`:             5,
		`turnlog_http_requests_total{code="404",route="GET /v1/sessions/{sid}/status"}`: 1,
	} {
		harness.Eventually(t, series, func() bool { got, ok := scrapeMetrics(t, s)[series]; return ok && got == want })
	}
	values := scrapeMetrics(t, s)
	for _, series := range []string{
		"turnlog_commit_duration_seconds_sum", "turnlog_commit_records_sum", "turnlog_commit_bytes_sum", "turnlog_store_used_bytes", "turnlog_store_file_bytes",
	} {
		if values[series] <= 0 {
			t.Errorf("%s is %v", series, values[series])
		}
	}
}

func TestMetricsLabelsDoNotGrow(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	seriesAfterNewNames := func() []string {
		id := uuid.NewString()
		for _, path := range []string{"/v1/sessions/" + id + "/status", "/v1/" + id, "/" + id, "/relay/v1/relays/" + id + "/state", "/relay/" + id, "/metrics"} {
			for _, method := range []string{http.MethodGet, "X" + id} {
				_, err := s.Do(method, path, nil)
				harness.Must(t, err)
			}
		}
		return slices.Sorted(maps.Keys(scrapeMetrics(t, s)))
	}
	if before, after := seriesAfterNewNames(), seriesAfterNewNames(); !slices.Equal(before, after) {
		t.Errorf("new series: %q", slices.DeleteFunc(after, func(s string) bool { return slices.Contains(before, s) }))
	}
}

func TestMetricsMatchTheManual(t *testing.T) {
	opts := newHookReceiver(t).options("")
	opts.Args = append(opts.Args, "--replica", t.TempDir())
	s := harness.Start(t, opts)
	harness.Must(t, s.Call(http.MethodGet, "/healthz", nil, nil))
	namesIn := func(text string) []string {
		names := regexp.MustCompile(`turnlog_[a-z_]+`).FindAllString(strings.NewReplacer("_bucket", "", "_sum", "", "_count", "").Replace(text), -1)
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	served := namesIn(strings.Join(slices.Collect(maps.Keys(scrapeMetrics(t, s))), "\n"))
	if documented := namesIn(readManual(t, "operations.md")); !slices.Equal(served, documented) {
		t.Errorf("served     %v\ndocumented %v", served, documented)
	}
}
