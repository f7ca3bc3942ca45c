// Package metrics names a server's figures, and serves them to Prometheus.
package metrics

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are the figures that are counted as they happen. No label's values come from a request or the store.
type Metrics struct {
	all                                       *prometheus.Registry
	commitSeconds, commitRecords, commitBytes prometheus.Histogram
	requests                                  *prometheus.CounterVec
}

// New returns metrics that already have the figures of Go and of the process.
func New() *Metrics {
	all := prometheus.NewRegistry()
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return promauto.With(all).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	return &Metrics{
		all:           all,
		commitSeconds: histogram("turnlog_commit_duration_seconds", "Time to write and sync one commit.", prometheus.ExponentialBuckets(0.000125, 2, 16)),
		commitRecords: histogram("turnlog_commit_records", "Records in one commit.", prometheus.ExponentialBuckets(1, 2, 13)),
		commitBytes:   histogram("turnlog_commit_bytes", "Bytes in one commit.", prometheus.ExponentialBuckets(256, 4, 10)),
		requests: promauto.With(all).NewCounterVec(prometheus.CounterOpts{
			Name: "turnlog_http_requests_total", Help: "Finished requests, by route pattern and status code.",
		}, []string{"route", "code"}),
	}
}

// Committed counts a commit.
func (m *Metrics) Committed(records, bytes int, took time.Duration) {
	m.commitSeconds.Observe(took.Seconds())
	m.commitRecords.Observe(float64(records))
	m.commitBytes.Observe(float64(bytes))
}

// Served counts a request.
func (m *Metrics) Served(route string, status int, _ time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// Gauges are the figures that are read at each scrape. A part that is nil is left out, so
// that one which cannot be read does not keep the rest from telling what is wrong.
type Gauges struct {
	Writable    bool
	LimitBytes  int64
	Subscribers int
	Damaged     int64
	Scrubs      int64
	OpenGates   *int
	Store       *Store
	Sessions    *Sessions
}

// Store is the size of the store.
type Store struct{ UsedBytes, FileBytes, BacklogBytes int64 }

// Sessions are the figures of a server that runs turns.
type Sessions struct{ Live, TurnsDone, TurnsFailed, TurnsInterrupted int64 }

// Handler serves the counted figures, those that read gives, and those of the program's own collectors.
func (m *Metrics) Handler(read func() Gauges, own []prometheus.Collector) (http.Handler, error) {
	// Unchecked, as a checked collector is read at once to learn its names, which would slow the start.
	m.all.MustRegister(unchecked{func(out chan<- prometheus.Metric) { read().collect(out) }})
	for _, collector := range own {
		if err := m.all.Register(collector); err != nil {
			return nil, fmt.Errorf("adding a collector to the metrics: %w", err)
		}
	}
	return promhttp.HandlerFor(m.all, promhttp.HandlerOpts{}), nil
}

type unchecked struct{ prometheus.CollectorFunc }

func (unchecked) Describe(chan<- *prometheus.Desc) {}

var turnsTotal = prometheus.NewDesc("turnlog_turns_total", "Ended turns, by outcome.", []string{"outcome"}, nil)

var scrubsTotal = prometheus.NewDesc("turnlog_scrubs_total", "Finished passes of the scrub over the whole store.", nil, nil)

func (g Gauges) collect(out chan<- prometheus.Metric) {
	var writable int64
	if g.Writable {
		writable = 1
	}
	out <- gauge("turnlog_store_writable", "1 while the journal takes writes.", writable)
	out <- gauge("turnlog_store_limit_bytes", "The value of --max-store-bytes; 0 is no limit.", g.LimitBytes)
	out <- gauge("turnlog_scrub_damaged", "Streams, pages and entries that the scrub has found damaged.", g.Damaged)
	out <- prometheus.MustNewConstMetric(scrubsTotal, prometheus.CounterValue, float64(g.Scrubs))
	out <- gauge("turnlog_subscribers", "Open event streams.", g.Subscribers)
	if g.OpenGates != nil {
		out <- gauge("turnlog_open_gates", "Gates that wait for an answer, in live and stored sessions.", *g.OpenGates)
	}
	if s := g.Store; s != nil {
		out <- gauge("turnlog_store_used_bytes", "Pages in use.", s.UsedBytes)
		out <- gauge("turnlog_store_file_bytes", "Pages in use or free.", s.FileBytes)
		out <- gauge("turnlog_filing_backlog_bytes", "Records that are committed and not yet filed under their streams.", s.BacklogBytes)
	}
	if s := g.Sessions; s != nil {
		out <- gauge("turnlog_live_sessions", "Sessions that take input.", s.Live)
		for outcome, turns := range map[string]int64{"done": s.TurnsDone, "failed": s.TurnsFailed, "interrupted": s.TurnsInterrupted} {
			out <- prometheus.MustNewConstMetric(turnsTotal, prometheus.CounterValue, float64(turns), outcome)
		}
	}
}

func gauge[N int | int64](name, help string, value N) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
}
