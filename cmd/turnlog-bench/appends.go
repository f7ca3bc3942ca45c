package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

var payload = bytes.Repeat([]byte("e"), 400)

func (b *build) appends() (p plan, err error) {
	if err := b.seeded(); err != nil {
		return p, err
	}
	redis, err := b.startRedis()
	if err != nil {
		return p, err
	}
	for _, writers := range []int{64, 512} {
		// Only the journal has work in the background, which a run must be long enough to include.
		p.meters = append(p.meters,
			meter{fmt.Sprintf("appends, %d writers", writers), "/s", func() (float64, error) { return b.journalRate(writers, b.seconds(10)) }},
			meter{fmt.Sprintf("plain file, %d writers", writers), "/s", b.baseline(func() (float64, error) { return b.floorRate(writers, b.seconds(4)) })},
			meter{fmt.Sprintf("Redis XADD, %d writers", writers), "/s", redis.measure(func() (float64, error) { return redis.addRate(writers, b.seconds(4)) })},
		)
	}
	p.judge = func() {
		for i, share := range []float64{0.25, 0.35} {
			ours, floor, theirs := p.meters[3*i].name, p.meters[3*i+1].name, p.meters[3*i+2].name
			b.atLeast(b.ratio(ours, floor), share)
			b.atLeast(b.ratio(ours, theirs), 1)
		}
	}
	return p, redis.fill("stored", b.scaled(1_000_000), payload)
}

func (b *build) journalRate(writers int, duration time.Duration) (rate float64, err error) {
	dir, err := b.folder()
	if err != nil {
		return 0, err
	}
	if err := b.large.copyTo(dir); err != nil {
		return 0, err
	}
	err = b.runWorker(load.Job{Dir: dir, Append: &load.Append{Writers: writers, Duration: duration, Record: payload}}, &rate)
	return rate, err
}

// floorRate is the least that durable appends can cost: one file, one write and one sync for each group.
func (b *bench) floorRate(writers int, duration time.Duration) (float64, error) {
	f, err := os.Create(filepath.Join(b.work, "floor"))
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()

	waiting, done := make(chan int, writers), make([]chan error, writers)
	for i := range done {
		done[i] = make(chan error, 1)
	}
	var committer sync.WaitGroup
	committer.Go(func() {
		var group []int
		var buf []byte
		for first := range waiting {
			runtime.Gosched() // as the journal does, to gather a full group
			for group, buf = append(group[:0], first), append(buf[:0], payload...); len(waiting) > 0; {
				group, buf = append(group, <-waiting), append(buf, payload...)
			}
			_, err := f.Write(buf)
			err = errors.Join(err, f.Sync())
			for _, writer := range group {
				done[writer] <- err
			}
		}
	})
	l, err := load.Drive(writers, duration, func(writer int) error { waiting <- writer; return <-done[writer] })
	close(waiting)
	committer.Wait()
	return l.Rate(), err
}
