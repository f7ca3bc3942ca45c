package main

import (
	"io"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// steady returns samples in which each figure swings around 100 units.
func steady() (samples []sample) {
	for i := range samplesPerRun {
		s := sample{}
		for _, f := range figures {
			s[f.metric] = float64(80+i%5*10) * f.unit
		}
		samples = append(samples, s)
	}
	return samples
}

func TestNoiseIsLevel(t *testing.T) {
	if err := checkLevel(io.Discard, steady()); err != nil {
		t.Error(err)
	}
}

func TestALeakInAnyFigureFails(t *testing.T) {
	for _, f := range figures {
		samples := steady()
		for i, s := range samples {
			s[f.metric] += float64(2*i) * f.unit
		}
		if err := checkLevel(io.Discard, samples); err == nil || !strings.HasPrefix(err.Error(), f.name+" grew") {
			t.Errorf("a leak of %s gave %v", f.name, err)
		}
	}
}

func TestAMissingFigureFails(t *testing.T) {
	samples := steady()
	for _, s := range samples {
		delete(s, "process_open_fds")
	}
	if checkLevel(io.Discard, samples) == nil {
		t.Error("a figure that is never reported counted as level")
	}
}

func TestLeftOversFail(t *testing.T) {
	fresh := sample{"go_goroutines": 10, "process_open_fds": 8}
	if err := leftOver(fresh, fresh); err != nil {
		t.Error(err)
	}
	for _, now := range []sample{{"go_goroutines": 15}, {"process_open_fds": 11}, {"turnlog_store_used_bytes": mebibyte}, {"turnlog_subscribers": 1}} {
		if leftOver(fresh, now) == nil {
			t.Errorf("%v counted as at rest", now)
		}
	}
}
