package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	samplesPerRun = 240
	progressLines = 12
	mebibyte      = 1 << 20

	// growth is how far a figure may rise between the run's second quarter and its
	// last, beside its slack. What leaks steadily from the start rises 2.3 times.
	growth = 1.25
)

// A sample is one scrape of the server's metrics.
type sample = map[string]float64

// A figure is something that must not grow.
type figure struct {
	name, metric string
	unit         float64 // of its column
	slack        float64 // the noise of a steady load, in units
	restSlack    float64 // what may remain once the load and its sessions are gone; 0 is not checked
}

var figures = []figure{
	{"resident MiB", "process_resident_memory_bytes", mebibyte, 8, 0},
	{"heap MiB", "go_memstats_next_gc_bytes", mebibyte, 4, 0}, // follows the live heap, without the garbage
	{"goroutines", "go_goroutines", 1, 50, 4},
	{"open files", "process_open_fds", 1, 25, 2},
	{"used MiB", "turnlog_store_used_bytes", mebibyte, 2, 0.25},
	{"file MiB", "turnlog_store_file_bytes", mebibyte, 4, 0},
}

func (f figure) of(s sample) float64 { return s[f.metric] / f.unit }

func (f figure) median(samples []sample) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, f.of(s))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func printProgress(elapsed time.Duration, samples []sample) {
	if len(samples) == 1 {
		fmt.Printf("%8s", "time")
		for _, f := range figures {
			fmt.Printf("%14s", f.name)
		}
		fmt.Println()
	}
	if len(samples)%(samplesPerRun/progressLines) == 1 {
		fmt.Printf("%8s", elapsed.Round(time.Second))
		for _, f := range figures {
			fmt.Printf("%14.1f", f.of(samples[len(samples)-1]))
		}
		fmt.Println()
	}
}

// checkLevel compares each figure's median in the last quarter of the samples with that in the second.
func checkLevel(out io.Writer, samples []sample) (err error) {
	quarter := len(samples) / 4
	if quarter < 10 {
		return fmt.Errorf("only %d of %d samples were taken: the machine is too busy", len(samples), samplesPerRun)
	}
	fmt.Fprintf(out, "%-14s%14s%14s%14s\n", "under load", "2nd quarter", "4th quarter", "limit")
	for _, f := range figures {
		early, late := f.median(samples[quarter:2*quarter]), f.median(samples[3*quarter:])
		limit := early*growth + f.slack
		fmt.Fprintf(out, "%-14s%14.1f%14.1f%14.1f\n", f.name, early, late, limit)
		switch {
		case early == 0:
			err = errors.Join(err, fmt.Errorf("the server does not report %s", f.metric))
		case late > limit:
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f", f.name, early, late))
		}
	}
	return err
}

// checkRest waits until retention has emptied the server, and it is as it was when fresh.
// With no load there is no noise, so this finds leaks that are too slow for checkLevel.
func (s *soak) checkRest(ctx context.Context, fresh sample) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(pace) {
		s.server.Client.CloseIdleConnections()
		now, err := s.server.Metrics()
		if err != nil {
			return err
		}
		list, err := s.client.List(ctx, 0, 1)
		if err != nil {
			return err
		}
		if err = leftOver(fresh, now); len(list.Sessions) > 0 {
			err = errors.Join(err, errors.New("retention has left sessions"))
		}
		if err == nil || time.Now().After(deadline) {
			printRest(fresh, now)
			return err
		}
	}
}

func leftOver(fresh, now sample) (err error) {
	for _, f := range figures {
		if f.restSlack > 0 && f.of(now) > f.of(fresh)+f.restSlack {
			err = errors.Join(err, fmt.Errorf("%s: %.1f at rest, and %.1f when fresh", f.name, f.of(now), f.of(fresh)))
		}
	}
	for _, metric := range []string{"turnlog_live_sessions", "turnlog_subscribers", "turnlog_open_gates"} {
		if now[metric] != 0 {
			err = errors.Join(err, fmt.Errorf("%s is %.0f at rest", metric, now[metric]))
		}
	}
	return err
}

func printRest(fresh, now sample) {
	fmt.Printf("\n%-14s%14s%14s%14s\n", "at rest", "before", "after", "limit")
	for _, f := range figures {
		if f.restSlack > 0 {
			fmt.Printf("%-14s%14.2f%14.2f%14.2f\n", f.name, f.of(fresh), f.of(now), f.of(fresh)+f.restSlack)
		}
	}
}
