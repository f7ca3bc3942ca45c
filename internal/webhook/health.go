package webhook

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
)

// Status is how a hook is doing. Its counts and times are since the server started.
type Status struct {
	Name   string   `json:"name"`
	Format string   `json:"format"`
	Events []string `json:"events"`
	Signed bool     `json:"signed"`

	Backlog   int    `json:"backlog" jsonschema:"Messages that are not delivered yet."`
	More      bool   `json:"more,omitzero" jsonschema:"The backlog is longer than has been counted."`
	Delivered uint64 `json:"delivered"`
	Failed    uint64 `json:"failed" jsonschema:"Tries that failed, and were or will be repeated."`
	Dropped   uint64 `json:"dropped" jsonschema:"Messages that were given up."`

	LastDeliveredAt time.Time `json:"last_delivered_at,omitzero"`
	LastError       string    `json:"last_error,omitzero" jsonschema:"It stays after the hook has recovered."`
	LastErrorAt     time.Time `json:"last_error_at,omitzero"`
}

// logPause is the least time between two warnings of one kind about a hook.
const logPause = time.Minute

// health is what the log, the metrics and the API say of a hook.
type health struct {
	log zerolog.Logger

	mu        sync.Mutex
	now       Status
	isStuck   bool      // the feed cannot be read
	warnedAt  time.Time // of a failure
	warned    string    // that failure, until a delivery has followed it
	droppedAt time.Time // when a drop was last logged
}

func (h *health) status(c Config) Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.now
	s.Name, s.Format, s.Events, s.Signed = c.Name, c.format(), c.events(), c.Secret != ""
	s.More = s.Backlog >= maxOwed || h.isStuck
	return s
}

func (h *health) owes(backlog int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now.Backlog = backlog
}

func (h *health) delivered() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now.Delivered++
	h.now.LastDeliveredAt = time.Now().UTC()
	if h.warned != "" {
		h.log.Info().Msg("a webhook delivers again")
		h.warned = ""
	}
}

func (h *health) failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now.Failed++
	if h.note(err.Error()); h.warned != err.Error() && time.Since(h.warnedAt) >= logPause {
		h.log.Warn().Err(err).Msg("a webhook was not delivered; trying again")
		h.warned, h.warnedAt = err.Error(), time.Now()
	}
}

func (h *health) dropped(n notice, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now.Dropped++
	if h.note("given up: " + err.Error()); time.Since(h.droppedAt) >= logPause {
		h.log.Error().Err(err).Str("event", n.Event).Stringer("subject", n.Subject).Uint64("journal_seq", n.Seq).
			Uint64("dropped", h.now.Dropped).Msg("a webhook's message is given up")
		h.droppedAt = time.Now()
	}
}

// unread takes the result of each read of the feed.
func (h *health) unread(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		if h.note("the feed cannot be read: " + err.Error()); !h.isStuck {
			h.log.Error().Err(err).Msg("a webhook cannot read the feed; trying again")
		}
	}
	h.isStuck = err != nil
}

func (h *health) note(failure string) { h.now.LastError, h.now.LastErrorAt = failure, time.Now().UTC() }

// Collectors are the hooks' metrics.
func (s *Set) Collectors() (all []prometheus.Collector) {
	for _, h := range s.hooks {
		status := func() Status { return h.health.status(h.config) }
		tries := func(outcome string, count func() uint64) prometheus.Collector {
			return prometheus.NewCounterFunc(prometheus.CounterOpts{
				Name: "turnlog_webhook_tries_total", Help: "Tries at a webhook's messages, by how they ended.",
				ConstLabels: prometheus.Labels{"webhook": h.config.Name, "outcome": outcome},
			}, func() float64 { return float64(count()) })
		}
		all = append(all,
			prometheus.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "turnlog_webhook_backlog", Help: "Messages that a webhook has yet to deliver, counted up to about 4,096.",
				ConstLabels: prometheus.Labels{"webhook": h.config.Name},
			}, func() float64 { return float64(status().Backlog) }),
			tries("delivered", func() uint64 { return status().Delivered }),
			tries("failed", func() uint64 { return status().Failed }),
			tries("dropped", func() uint64 { return status().Dropped }),
		)
	}
	return all
}
