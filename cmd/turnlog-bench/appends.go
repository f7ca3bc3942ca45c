package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

var payload = bytes.Repeat([]byte("e"), 400)

func (b *bench) appends() error {
	if err := b.seeded(); err != nil {
		return err
	}
	redis, err := b.startRedis()
	if err != nil {
		return err
	}
	if err := redis.fill("stored", b.scaled(1_000_000), payload); err != nil {
		return err
	}
	for _, writers := range []int{64, 512} {
		ours := fmt.Sprintf("appends, %d writers", writers)
		floor, theirs := fmt.Sprintf("plain file, %d writers", writers), fmt.Sprintf("Redis XADD, %d writers", writers)
		err := b.interleave(
			probe{floor, "/s", func() (float64, error) { return b.floorRate(writers) }},
			probe{ours, "/s", func() (float64, error) { return b.journalRate(writers) }},
			probe{theirs, "/s", redis.measure(func() (float64, error) { return redis.addRate(writers, b.seconds(10)) })},
		)
		if err != nil {
			return err
		}
		b.atLeast(b.ratio(ours, floor), 0.25)
		b.atLeast(b.ratio(ours, theirs), 1)
	}
	return nil
}

func (b *bench) journalRate(writers int) (float64, error) {
	dir := filepath.Join(b.work, "appends")
	defer os.RemoveAll(dir)
	if err := b.large.copyTo(dir); err != nil {
		return 0, err
	}
	j, err := journal.Open(dir, storeOptions)
	if err != nil {
		return 0, err
	}
	streams := make([]journal.Stream, writers)
	for i := range streams {
		streams[i] = reader.Stream(uuid.New())
	}
	l, err := drive(writers, b.seconds(10), func(writer int) error {
		_, err := j.Append(context.Background(), streams[writer], journal.Record{Data: payload})
		return err
	})
	return l.rate(), errors.Join(err, j.Close())
}

// floorRate is the least that durable appends can cost: one file, one write and one sync for each group.
func (b *bench) floorRate(writers int) (float64, error) {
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
	l, err := drive(writers, b.seconds(10), func(writer int) error { waiting <- writer; return <-done[writer] })
	close(waiting)
	committer.Wait()
	return l.rate(), err
}
