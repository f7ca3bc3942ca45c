package main

import (
	"strings"
	"testing"
	"testing/iotest"
)

func TestTargetsAreJudgedByTheMedianOfEachRoundsRatio(t *testing.T) {
	var r report
	for _, round := range [][2]float64{{10, 100}, {90, 100}, {20, 50}} {
		r.series("ours", "").add(round[0])
		r.series("theirs", "").add(round[1])
	}
	r.atLeast(r.ratio("ours", "theirs"), 0.4)
	r.atLeast(r.ratio("ours", "absent"), 1)
	if r.missed() {
		t.Errorf("a target was missed: %+v", r.Targets)
	}
	r.atLeast(r.ratio("ours", "theirs"), 0.41)
	r.atMost(r.figure("ours"), 19)
	for i, want := range []string{"met", "skipped", "MISSED", "MISSED"} {
		if got := r.Targets[i].Result; got != want {
			t.Errorf("target %d is %s, want %s", i, got, want)
		}
	}
}

func TestFramesAndMarksAreCountedOnceAcrossReads(t *testing.T) {
	s := newStream(iotest.OneByteReader(strings.NewReader("data: a\n\ndata: TurnDone\n\ndata: b\n\ndata: TurnDone\n\n")))
	for _, want := range []int{1, 2} {
		if frames, err := s.until(turnDone); frames != want || err != nil {
			t.Errorf("got %d frames, %v; want %d", frames, err, want)
		}
	}
	if _, err := s.until(turnDone); err == nil {
		t.Error("a mark was found twice")
	}
}
