// Package replica keeps a copy of a store in a folder or an S3 bucket, and builds a store from it again.
// It follows the feed of all commits, so nothing that it does can hold one up. docs/replica.md has the format.
//
// It guarantees that:
//   - it writes and deletes only in a replica whose newest commit the store has, or that a restore chose to leave behind;
//   - nothing is deleted until a whole snapshot replaces it;
//   - a restore gives the store as it stood after one commit, and says which, or it fails.
package replica

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/journal"
)

// DefaultRetention gives a snapshot a day.
const DefaultRetention = 48 * time.Hour

// tuning holds the sizes and times that tests shrink.
type tuning struct {
	objectBytes int           // of entries, at which an object is full
	shipEvery   time.Duration // between objects that are not full
	lookEvery   time.Duration // between looks at the replica's end
	surveyEvery time.Duration // between lists of all its objects, if nothing else calls for one
	retryAfter  time.Duration // a failure, at first
	startWait   time.Duration // for the replica to say whose it is
	stopWait    time.Duration // for the last commits to reach it
}

var defaultTuning = tuning{
	objectBytes: 4 << 20, shipEvery: 500 * time.Millisecond, lookEvery: time.Minute, surveyEvery: 6 * time.Hour,
	retryAfter: 250 * time.Millisecond, startWait: time.Second, stopWait: 10 * time.Second,
}

// The longest pauses after failures, as multiples of the first. A snapshot costs much more to try again.
const (
	longestShipRetry = 16
	longestKeepRetry = 1024
)

// Replica is a server's replica.
type Replica struct {
	store     objects.Store
	retention time.Duration
	tuning    tuning
	health    *health
	firstLook end // zero if the replica did not answer in time

	shipper *shipper
	keeper  *keeper
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Open takes a first look at the replica of the store in dir, which it gives a second. If there is no
// store yet and the replica has one, it fails, so that the folder stays free for a restore.
func Open(location, dir string, retention time.Duration, log zerolog.Logger) (*Replica, error) {
	store, err := objects.Open(location)
	if err != nil {
		return nil, err
	}
	return open(store, dir, cmp.Or(retention, DefaultRetention), defaultTuning, log)
}

func open(store objects.Store, dir string, retention time.Duration, t tuning, log zerolog.Logger) (*Replica, error) {
	r := &Replica{store: store, retention: retention, tuning: t, health: &health{log: log, exposed: time.Now()}}
	found, err := within(t.startWait, func(ctx context.Context) (end, error) { return findEnd(ctx, store, nil) })
	if isRefusal(err) {
		return nil, err
	}
	if found.last != nil && !hasStore(dir) {
		return nil, found.ofAnotherStore()
	}
	r.firstLook = found
	return r, nil
}

func hasStore(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, journal.FileName))
	return !errors.Is(err, fs.ErrNotExist)
}

// Secrets are the values of the variables that give access to the replica.
func (r *Replica) Secrets() []string { return r.store.Secrets() }

// Start follows a store's feed, unless the first look showed that the replica is not this store's to write.
// If that shows only later, the log and the metrics say so, and the replica is left alone. Close follows a Start that succeeds.
func (r *Replica) Start(feed commits.Feed) error {
	if _, err := r.firstLook.judge(feed); err != nil {
		return err
	}
	r.shipper = &shipper{store: r.store, feed: feed, tuning: r.tuning}
	r.keeper = &keeper{store: r.store, feed: feed, shipper: r.shipper, health: r.health, half: r.retention / 2, tuning: r.tuning, log: r.health.log}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	wakeKeeper := make(chan struct{}, 1)
	r.workers.Go(func() { r.keepShipping(ctx, wakeKeeper) })
	r.workers.Go(func() { r.keepTending(ctx, wakeKeeper) })
	return nil
}

func (r *Replica) keepShipping(ctx context.Context, wakeKeeper chan<- struct{}) {
	var run uint64
	for failures := 0; ; {
		began := time.Now()
		at, more, err := r.shipper.ship(ctx)
		if ctx.Err() != nil {
			return
		}
		if recovered := r.health.report(shipping, err); err != nil {
			wait := r.tuning.backOff(failures, longestShipRetry)
			if failures++; isRefusal(err) {
				wait = r.tuning.lookEvery
			}
			_ = sleep.For(ctx, wait)
			continue
		} else if recovered || run != at.last.First {
			select {
			case wakeKeeper <- struct{}{}:
			default:
			}
		}
		if failures, run = 0, at.last.First; !more {
			_ = sleep.For(ctx, r.tuning.shipEvery-time.Since(began))
			idle, cancel := context.WithTimeout(ctx, r.tuning.lookEvery)
			_ = r.shipper.feed.Wait(idle, at.cursor) // If the feed has failed, reading it says why.
			cancel()
		}
	}
}

func (r *Replica) keepTending(ctx context.Context, wake <-chan struct{}) {
	wait := r.tuning.surveyEvery // until the shipper has joined
	for failures := 0; pause(ctx, wait, wake); {
		var err error
		if wait, err = r.keeper.tend(ctx); ctx.Err() != nil {
			return
		}
		if r.health.report(keeping, err); err == nil {
			failures = 0
		} else {
			wait = min(r.tuning.backOff(failures, longestKeepRetry), r.keeper.half)
			failures++
		}
	}
}

// Close ships what is left, for 10 s at most, once nothing more is committed. It is no failure of
// the server's if the replica stays behind, so that is only logged. The next start catches up.
func (r *Replica) Close() {
	r.cancel()
	_, err := within(r.tuning.stopWait, func(ctx context.Context) (_ struct{}, err error) {
		r.workers.Wait()
		for range 2 { // A request that was just cut off may still take its number.
			if err = r.finish(ctx); err == nil || isRefusal(err) {
				break
			}
		}
		return struct{}{}, err
	})
	if err != nil {
		r.health.log.Error().Err(err).Msg("the replica may lack the last commits")
	}
}

func (r *Replica) finish(ctx context.Context) error {
	for {
		at, more, err := r.shipper.ship(ctx)
		if err == nil && !more && !r.health.exposure(at.last.First).IsZero() {
			_, err = r.keeper.tend(ctx)
		}
		if err != nil || !more {
			return err
		}
	}
}
