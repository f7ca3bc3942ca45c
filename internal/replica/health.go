package replica

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/commits"
)

// The two jobs that can fail.
const (
	shipping = iota
	keeping
)

// health is what the log and the metrics say of a replica.
type health struct {
	log zerolog.Logger

	mu         sync.Mutex
	failures   [2]error  // by job
	restorable uint64    // the run of the log that has a whole snapshot, by its first number; 0 if none is known to
	exposed    time.Time // since when the newest run has had none; zero if it has
}

// report logs how a job went, if that is news, and says whether it has recovered.
func (h *health) report(job int, err error) (recovered bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before, other := h.failures[job], h.failures[1-job]
	h.failures[job] = err
	switch {
	case err == nil && before != nil && other == nil:
		h.log.Info().Msg("the replica works again")
	case isRefusal(err) && !isRefusal(before) && !isRefusal(other):
		h.log.Error().Err(err).Msg("nothing is written to the replica")
	case err != nil && before == nil && !isRefusal(err):
		h.log.Error().Err(err).Msg([]string{"the replica falls behind; trying again", "the replica's snapshots are not kept up; trying again"}[job])
	}
	return err == nil && before != nil
}

func (h *health) isUp() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failures == [2]error{}
}

func (h *health) setRestorable(run uint64) {
	h.mu.Lock()
	h.restorable = run
	h.mu.Unlock()
	h.exposure(run)
}

// exposure returns since when a run of the log has lacked a whole snapshot, or the zero time if it has one.
func (h *health) exposure(run uint64) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if run != 0 && run == h.restorable {
		h.exposed = time.Time{}
	} else if h.exposed.IsZero() {
		h.exposed = time.Now()
	}
	return h.exposed
}

// lag is the age of the oldest commit that a restore would miss. While the replica is not known to
// have a whole snapshot, it is at least the time for which that has been so.
func (r *Replica) lag() time.Duration {
	at := r.shipper.shipped.Load()
	if at == nil {
		return time.Since(r.health.exposure(0))
	}
	var lag time.Duration
	if since := r.health.exposure(at.last.First); !since.IsZero() {
		lag = time.Since(since)
	}
	oldest := int64(0)
	_, err := r.shipper.feed.Read(context.Background(), at.cursor, commits.AllKinds, func(e commits.Entry) bool { oldest = e.At; return false })
	if err != nil {
		oldest = at.cursor.At
	}
	if oldest != 0 {
		lag = max(lag, time.Since(time.Unix(0, oldest)), time.Nanosecond) // A store's clock can be ahead of the machine's.
	}
	return lag
}

// Collectors are the replica's metrics, which can be read once it has started.
func (r *Replica) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "turnlog_replica_lag_seconds", Help: "The age of the oldest commit that a restore from the replica would miss.",
		}, func() float64 { return r.lag().Seconds() }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "turnlog_replica_up", Help: "0 while the replica fails or is refused.",
		}, func() float64 { return float64(flag(r.health.isUp(), 1)) }),
	}
}
