package reader_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"iter"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func oldestFirst[Turn any](t *testing.T, newestFirst iter.Seq2[Turn, error]) (turns []Turn) {
	t.Helper()
	for turn, err := range newestFirst {
		if err != nil {
			t.Fatal(err)
		}
		turns = append(turns, turn)
	}
	slices.Reverse(turns)
	return turns
}

func TestTranscriptFedLiveEqualsTranscriptReadBack(t *testing.T) {
	var outlines []string
	kept := 0
	for seed := range uint64(12) {
		r := transcripttest.Record(t, seed)
		var builder transcript.Builder
		var live []*transcript.Turn
		var stored [][]event.Message
		for _, item := range r.Stream {
			live = transcript.Collect(live, item.Feed(&builder))
			if e := item.Event; e != nil && e.Type == event.TurnStarted {
				stored = append(stored, []event.Message{*e.Message})
			} else if e != nil && e.Type == event.StepDone {
				stored[len(stored)-1] = append(stored[len(stored)-1], e.Messages...)
				kept += len(e.Messages[0].Kept)
			}
		}
		outlines = append(outlines, transcripttest.Outline(live)...)
		if back := oldestFirst(t, history.Session{Journal: r.Journal, Stream: reader.Stream(r.Session)}.Turns()); !reflect.DeepEqual(live, back) {
			t.Errorf("seed %d:\nlive %q\nback %q", seed, transcripttest.Outline(live), transcripttest.Outline(back))
		}
		if got := oldestFirst(t, reader.New(r.Journal).Turns(r.Session)); !reflect.DeepEqual(got, stored) {
			t.Errorf("seed %d: the history is not the stored messages:\n got %+v\nwant %+v", seed, got, stored)
		}
		var markdown strings.Builder
		if err := reader.New(r.Journal).ExportMarkdown(r.Session, &markdown); err != nil || strings.Contains(markdown.String(), transcripttest.KeptMark) {
			t.Errorf("seed %d: the Markdown has kept data, or the error %v", seed, err)
		}
	}
	for _, part := range []string{"given(Approve", "given(Deny", "given(answer", " error ", "thinking ", "notice ", "done(", "failed(", "interrupted("} {
		if !strings.Contains(strings.Join(outlines, "\n"), part) || kept == 0 {
			t.Errorf("no session has %q, or none has kept data: the test proves too little", part)
		}
	}
}

func TestPastIsTurnsWithTheImagesLeftInTheJournal(t *testing.T) {
	s := newStore(t)
	photo := func(fill byte) event.Block {
		return event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: bytes.Repeat([]byte{fill}, 2<<20)}}
	}
	first, second := started("look"), started()
	first.Message.Blocks = append(first.Message.Blocks, photo(1), event.Block{Type: event.ImageBlock, Source: event.ImageSource{URL: "u"}}, photo(2), event.Text("世界"))
	second.Message.Blocks = []event.Block{photo(3)}
	id := s.session(first, event.Event{Type: event.TurnDone}, second, event.Event{Type: event.TurnDone})
	s.add(id, transcripttest.Named("a follow-up comes after an answer").Events()...)
	s.open(false)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	past := oldestFirst(t, history.Session{Journal: s.journal, Stream: reader.Stream(id)}.Past())
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("reading allocated %d bytes, so an image was copied", allocated)
	}

	whole := make([][]event.Message, len(past))
	for i, turn := range past {
		for _, m := range turn {
			for block, image := range m.Images {
				text, err := image.Base64()
				s.must(err)
				m.Blocks[block].Source.Data, err = base64.StdEncoding.AppendDecode(nil, text)
				s.must(err)
			}
			whole[i] = append(whole[i], m.Message)
		}
	}
	if len(whole) != 4 || !reflect.DeepEqual(whole, oldestFirst(t, s.Turns(id))) {
		t.Error("Past with its images put back is not Turns")
	}
}

func TestTurnsOfAnUnknownSessionIsOneError(t *testing.T) {
	var errs []error
	for _, err := range newStore(t).Turns(uuid.New()) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.As(errs[0], &reader.SessionNotFoundError{}) {
		t.Errorf("got %v", errs)
	}
}

func TestMarkdownPutsEachGateAndResultWithItsCall(t *testing.T) {
	const call1, call2 = `**Tool call:** tool1 {"n":1} **Tool result** gave 1`, `**Tool call:** tool2 {"n":2} **Tool result** gave 2`
	s := newStore(t)
	for name, want := range map[string]string{
		"an id is used twice in a step": call1 + " **Agent** > then " + call2,
		"two gates are answered out of order": "**Agent** > I will **Gate 1** run tool1 **Answer:** Approve " + call1 +
			" **Gate 2** run tool2 **Answer:** Deny, by timeout " + call2,
		"a call has two gates, and the last closes after its step": "**Gate 1** run tool1 **Answer:** Approve **Gate 2** run tool1 " + call1 +
			" **Answer:** none, abandoned",
		"a gate's call is never stored": "**Gate 1** run tool1 **Answer:** none, abandoned **The turn was interrupted:** shutdown " +
			"## **User** > again **Gate 2** run tool2",
		"a follow-up comes after an answer": "**Agent** > started ## **Note:** The agent went on by itself. **Agent** > finished",
	} {
		var markdown strings.Builder
		s.must(s.ExportMarkdown(s.session(transcripttest.Named(name).Events()...), &markdown))
		_, got, _ := strings.Cut(markdown.String(), "> go\n")
		got = strings.NewReplacer("```", "", "Turn 0, 0001-01-01 00:00:00 UTC", "").Replace(got)
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}
