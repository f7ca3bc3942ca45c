package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// probePause is the time from one of the probe's turns to the next, and between readings of memory.
const probePause = 10 * time.Millisecond

// every calls do now, and then each probePause until ctx ends.
func every(ctx context.Context, do func() error) error {
	ticker := time.NewTicker(probePause)
	defer ticker.Stop()
	for {
		if err := do(); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// observed is how a server did for others while something went on.
type observed struct {
	turns     load.Result
	peakBytes float64 // 0 where memory cannot be read
}

// probe runs a small turn every probePause, and reads the server's memory, while work runs.
func (t talker) probe(work func() error) (o observed, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var group errgroup.Group
	group.Go(func() error {
		return every(ctx, func() error {
			start := time.Now()
			err := t.turn(prompt)
			o.turns.Latencies = append(o.turns.Latencies, time.Since(start))
			return err
		})
	})
	group.Go(func() error {
		if !canReadMemory() {
			return nil
		}
		return every(ctx, func() error {
			now, err := anonymousBytes(t.server.PID())
			o.peakBytes = max(o.peakBytes, now)
			return err
		})
	})
	err = work()
	cancel()
	err = errors.Join(err, group.Wait())
	return o, err
}

func canReadMemory() bool {
	_, err := os.Stat("/proc/self/status")
	return err == nil
}

// bareCopies is the milliseconds that it takes to send data to each of some clients over
// loopback, on connections that are open already, with no protocol and no server around it.
func (b *bench) bareCopies(clients int, data []byte) (float64, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	var ends []net.Conn // a client's, and then the sender's
	for range clients {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return 0, err
		}
		b.later(func() { _ = client.Close() })
		sender, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		b.later(func() { _ = sender.Close() })
		ends = append(ends, client, sender)
	}
	start := time.Now()
	err = load.InParallel(len(ends), len(ends), func(i int) error {
		_ = ends[i].SetDeadline(start.Add(harness.Patience))
		if i%2 == 0 {
			return discard(io.LimitReader(ends[i], int64(len(data))))
		}
		_, err := ends[i].Write(data)
		return err
	})
	return time.Since(start).Seconds() * 1000, err
}
