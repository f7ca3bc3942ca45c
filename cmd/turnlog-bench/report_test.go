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

func TestFigureIsWorseOnlyByMoreThanItsNoise(t *testing.T) {
	for _, c := range []struct {
		unit         string
		ours, theirs []float64
		want         string
	}{
		{"ms", []float64{12, 12.5, 13}, []float64{10, 10.5, 11}, "WORSE"},
		{"frames/s", []float64{12, 12.5, 13}, []float64{10, 10.5, 11}, "better"},
		{"/s", []float64{10, 10.5, 11}, []float64{12, 12.5, 13}, "WORSE"},
		{"ms", []float64{12, 12.5, 13}, []float64{9, 10.5, 12}, "same"},
		{"", []float64{1.48}, []float64{1.47}, "same"},
		{"", []float64{1.55}, []float64{1.47}, "WORSE"},
	} {
		var ours, theirs report
		for i := range c.ours {
			ours.series("figure", c.unit).add(c.ours[i])
			ours.series("baseline", "/s").add(1)
			theirs.series("figure", c.unit).add(c.theirs[i])
		}
		ours.compare("abc", &theirs)
		if got := ours.Comparisons; len(got) != 1 || got[0].Result != c.want || ours.worse() != (c.want == "WORSE") {
			t.Errorf("%v beside %v %s gave %+v, want %s", c.ours, c.theirs, c.unit, got, c.want)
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
