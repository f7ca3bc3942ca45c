package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/turnlog/turnlog/journal"
)

// metrics are the figures that are counted as they happen. No label's values come from a request or the store.
type metrics struct {
	all                                       *prometheus.Registry
	commitSeconds, commitRecords, commitBytes prometheus.Histogram
	requests                                  *prometheus.CounterVec
}

func newMetrics() *metrics {
	all := prometheus.NewRegistry()
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return promauto.With(all).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	return &metrics{
		all:           all,
		commitSeconds: histogram("turnlog_commit_duration_seconds", "Time to write and sync one commit.", prometheus.ExponentialBuckets(0.000125, 2, 16)),
		commitRecords: histogram("turnlog_commit_records", "Records in one commit.", prometheus.ExponentialBuckets(1, 2, 13)),
		commitBytes:   histogram("turnlog_commit_bytes", "Bytes in one commit.", prometheus.ExponentialBuckets(256, 4, 10)),
		requests: promauto.With(all).NewCounterVec(prometheus.CounterOpts{
			Name: "turnlog_http_requests_total", Help: "Finished requests, by route pattern and status code.",
		}, []string{"route", "code"}),
	}
}

func (m *metrics) committed(c journal.Commit) error {
	m.commitSeconds.Observe(c.Took.Seconds())
	m.commitRecords.Observe(float64(c.Records))
	m.commitBytes.Observe(float64(c.Bytes))
	return nil
}

func (m *metrics) served(route string, status int, _ time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// metricsHandler serves the counted figures, and reads the others at each scrape.
// One that cannot be read is left out and logged, so that the rest still tell what is wrong.
func (s *server) metricsHandler() http.Handler {
	s.metrics.all.MustRegister(prometheus.CollectorFunc(s.collectStore), prometheus.CollectorFunc(s.collectSessions))
	return promhttp.HandlerFor(s.metrics.all, promhttp.HandlerOpts{})
}

func (s *server) collectStore(out chan<- prometheus.Metric) {
	var writable int64
	if s.journal.Err() == nil {
		writable = 1
	}
	out <- gauge("turnlog_store_writable", "1 while the journal takes writes.", writable)
	out <- gauge("turnlog_store_limit_bytes", "The value of --max-store-bytes; 0 is no limit.", s.MaxStoreBytes)

	stats, err := s.journal.Stats()
	if err != nil {
		s.log.Error().Err(err).Msg("the store was not measured")
		return
	}
	out <- gauge("turnlog_store_used_bytes", "Pages in use.", stats.UsedBytes)
	out <- gauge("turnlog_store_file_bytes", "Pages in use or free.", stats.FileBytes)
	out <- gauge("turnlog_filing_backlog_bytes", "Records that are committed and not yet filed under their streams.", stats.BacklogBytes)
}

var turnsTotal = prometheus.NewDesc("turnlog_turns_total", "Ended turns, by outcome.", []string{"outcome"}, nil)

func (s *server) collectSessions(out chan<- prometheus.Metric) {
	out <- gauge("turnlog_subscribers", "Open event streams.", s.hub.Subscribers())
	if gates, err := s.reader.Gates(); err != nil {
		s.log.Error().Err(err).Msg("the open gates were not counted")
	} else {
		out <- gauge("turnlog_open_gates", "Gates that wait for an answer, in live and stored sessions.", len(gates))
	}
	if s.ReadOnly {
		return
	}
	stats := s.registry.Stats()
	out <- gauge("turnlog_live_sessions", "Sessions that take input.", stats.LiveSessions)
	out <- gauge("turnlog_agent_processes", "Running ACP agents.", s.pool.Running())
	for outcome, turns := range map[string]int64{"done": stats.TurnsDone, "failed": stats.TurnsFailed, "interrupted": stats.TurnsInterrupted} {
		out <- prometheus.MustNewConstMetric(turnsTotal, prometheus.CounterValue, float64(turns), outcome)
	}
}

func gauge[N int | int64](name, help string, value N) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
}
