package reader

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

func TestEveryTypeHasARule(t *testing.T) {
	for tag, r := range rules {
		if name := event.TypeOf(uint8(tag)); (name == "") != (r == nil) {
			t.Errorf("tag %d has the type %q and the rule %v", tag, name, r)
		}
	}
}

func inputRecord(t testing.TB, kind event.Type, blocks ...event.Block) []journal.Record {
	data, err := event.Marshal(event.Event{Type: kind, Cause: event.Cause{CommandID: uuid.New()}, Message: &event.Message{Blocks: blocks}})
	if err != nil {
		t.Fatal(err)
	}
	return []journal.Record{{Seq: 1, Tag: kind.Tag(), Data: data}}
}

func TestTitleOfLongInputIsThatOfItsWholeText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{" ", "\u3000", "\n", "\ufeff", "\ufffd", "a", "語", "🙂", `"`, "\x01", "\u2028"}
	for range 500 {
		var blocks []event.Block
		for range 1 + random.IntN(4) {
			var text string
			for range random.IntN(4) {
				text += strings.Repeat(pieces[random.IntN(len(pieces))], []int{1, 79, 170, 341, 3000}[random.IntN(5)])
			}
			blocks = append(blocks, event.Block{Type: []event.BlockType{event.TextBlock, event.TextBlock, event.DocumentBlock}[random.IntN(3)], Text: text})
		}
		state, err := new(State).Next(inputRecord(t, event.TurnStarted, blocks...))
		if want := titleOf(event.TextOf(blocks)); err != nil || state.(*State).Title != want {
			t.Fatalf("the fold gives %+v, %v; want the title %q", state, err, want)
		}
	}
}

func TestFoldCopiesNoLargeEvent(t *testing.T) {
	blocks := []event.Block{{Type: event.ImageBlock, Source: event.ImageSource{Data: make([]byte, 1<<20)}}, event.Text(strings.Repeat("word ", 1<<18))}
	data, err := event.Marshal(event.Event{
		Message: &event.Message{Blocks: blocks}, Messages: []event.Message{{Blocks: blocks}}, Answer: blocks[1].Text, Gate: &event.Gate{},
	})
	if err != nil {
		t.Fatal(err)
	}
	for tag := range rules {
		kind, records := event.TypeOf(uint8(tag)), []journal.Record{{Seq: 2, Tag: uint8(tag), Data: data}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := (&State{OpenTurn: 1}).Next(records)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; err != nil || took > 256<<10 {
			t.Errorf("folding a %s allocates %d bytes; %v", kind, took, err)
		}
	}
}
