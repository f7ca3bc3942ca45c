package transcript_test

import (
	"fmt"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
	"github.com/turnlog/turnlog/journal/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func changesOf(stream []transcripttest.Item) (changes []transcript.Change) {
	var b transcript.Builder
	for _, item := range stream {
		changes = append(changes, item.Feed(&b)...)
	}
	return changes
}

func TestWrittenCases(t *testing.T) {
	for _, c := range transcripttest.Cases() {
		if got := transcripttest.Outline(transcript.Collect(nil, changesOf(c.Stream))); !slices.Equal(got, c.Want) {
			t.Errorf("%s:\n got %q\nwant %q", c.Name, got, c.Want)
		}
	}
}

func TestWhatIsWrittenInPlaceOfLostTextIsGivenWhole(t *testing.T) {
	var pieces []string
	for _, change := range changesOf(transcripttest.Named("a crash loses text, and the agent writes on").Stream) {
		if wrote, ok := change.(transcript.Wrote); ok {
			pieces = append(pieces, wrote.Text)
		}
	}
	if want := []string{"早上", "好", "奶茶", "。"}; !slices.Equal(pieces, want) { // 好 and 奶 share their first two bytes.
		t.Errorf("got %q, want %q", pieces, want)
	}
}

// pieces is what the changes before a stored step have told of it.
type pieces struct {
	text, thinking string
	results        map[string]string // by execution
}

func (p *pieces) add(block event.Block) {
	p.text, p.thinking = p.text+block.Text, p.thinking+block.Thinking
}

// However often a step is told again, its pieces are given once, and add up to what is stored.
func TestPiecesAddUpToTheStoredSteps(t *testing.T) {
	var resets, carried int
	for seed := range uint64(12) {
		stream := transcripttest.Record(t, seed).Stream
		live, started := pieces{results: map[string]string{}}, map[string]int{}
		for _, change := range changesOf(stream) {
			switch c := change.(type) {
			case transcript.Wrote:
				live.add(c.Block)
			case transcript.CallStarted:
				started[c.Execution.String()]++
			case transcript.CallFinished:
				live.results[c.Execution.String()] += c.Name + c.Result.Text()
			case *transcript.Step:
				stored := pieces{results: map[string]string{}}
				for _, part := range c.Parts {
					if stored.add(part.Block); part.Call != nil {
						execution := part.Call.Execution.String()
						stored.results[execution] = part.Call.Name + part.Call.Result.Text()
						if started[execution] != 1 {
							t.Errorf("seed %d: %s started %d times", seed, part.Call.Name, started[execution])
						}
						delete(started, execution)
					}
				}
				if fmt.Sprint(live) != fmt.Sprint(stored) {
					t.Errorf("seed %d:\n  told %q\nstored %q", seed, live, stored)
				}
				live, carried = pieces{results: map[string]string{}}, carried+len(started)
			}
		}
		for _, item := range stream {
			if item.Frame != nil && item.Frame.Delta.Reset {
				resets++
			}
		}
	}
	if resets < 50 || carried == 0 {
		t.Errorf("only %d steps were told again, and %d started calls moved to another: the test proves too little", resets, carried)
	}
}

// A client may join anywhere, also in mid-step, and then gets the later turns as everybody does.
func TestBuilderCanBeginAtAnyFrame(t *testing.T) {
	stream := transcripttest.Record(t, 1).Stream
	whole := transcripttest.Outline(transcript.Collect(nil, changesOf(stream)))
	for from := range stream {
		got := transcripttest.Outline(transcript.Collect(nil, changesOf(stream[from:])))
		if !slices.Equal(got, whole[len(whole)-len(got):]) {
			t.Fatalf("from %d:\n got %q\nwant the end of %q", from, got, whole)
		}
	}
}
