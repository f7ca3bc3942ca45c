package registry_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// keeper keeps data around a gated call, and takes any block.
type keeper struct {
	pieces []json.RawMessage
	past   chan []turns.Message
}

func (keeper) Accepts(event.Block) bool { return true }

func (k keeper) Run(ctx context.Context, turn agent.Turn) error {
	for _, piece := range k.pieces {
		if err := turns.Of(turn).Keep(piece); err != nil {
			return err
		}
	}
	if err := turn.Call(agent.ToolCall{ID: "c", Name: "tool"}); err != nil {
		return err
	}
	return k.Resume(ctx, turn)
}

func (k keeper) Resume(ctx context.Context, turn agent.Turn) error {
	if _, err := turn.Permit(ctx, "c"); err != nil {
		return err
	}
	turn.Finish("c", agent.Result{Text: strings.Repeat("r", agent.MaxResultBytes)})
	if err := turn.EndStep(); err != nil {
		return err
	}
	for messages, err := range turns.Of(turn).Past() {
		k.past <- messages
		return err
	}
	return nil
}

func imageBlock(size int) event.Block {
	return event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: bytes.Repeat([]byte("\x89PNG\xff"), size/5)}}
}

func TestKeptDataAndImagesComeBackAfterARestartAtAGate(t *testing.T) {
	k := keeper{pieces: []json.RawMessage{[]byte(`{"signature":"<c2ln>"}`)}, past: make(chan []turns.Message, 1)}
	for _, letter := range "abcdefghij" { // more than two steps hold
		k.pieces = append(k.pieces, fmt.Appendf(nil, "%q", strings.Repeat(string(letter), turns.MaxKeptBytes-2)))
	}
	r := newRig(t, k)
	photo, link := imageBlock(100_000), event.Block{Type: event.ImageBlock, Source: event.ImageSource{URL: "https://example.com/a.png"}}
	receipt, err := r.Create(background, "", []event.Block{event.Text("見て"), link, photo}, anyone)
	r.must(err)
	id := receipt.SessionID
	gate := r.gate(id)
	r.crash()
	r.must(r.Restore(background, id))
	r.must(r.answer(id, gate, event.ActionApprove))
	past := <-k.past
	r.finished(id)

	var kept []json.RawMessage
	for _, m := range past {
		kept = append(kept, m.Kept...)
	}
	if !reflect.DeepEqual(kept, k.pieces) {
		t.Errorf("%d pieces came back, or not as they were; want %d", len(kept), len(k.pieces))
	}
	input := past[0]
	encoded, err := input.Images[2].Base64()
	r.must(err)
	if string(encoded) != base64.StdEncoding.EncodeToString(photo.Source.Data) || len(input.Images) != 1 ||
		input.Blocks[0].Text != "見て" || input.Blocks[1].Source.URL != link.Source.URL || input.Blocks[2].Source.Data != nil {
		t.Errorf("the input came back as %.200v", input)
	}
	for _, record := range r.records(id) {
		if !record.Private && len(record.Data) > 900<<10 {
			t.Errorf("a %s has %d bytes", event.TypeOf(record.Tag), len(record.Data))
		}
	}
	if done := r.events(id, event.TurnDone)[0]; done.Message.Kept != nil {
		t.Error("TurnDone repeats the kept data")
	}
	r.must(newRig(t, k).load(r.export(id)))
}

func TestCancellingDoesNotStoreLargeInputAgain(t *testing.T) {
	r := newRig(t, keeper{})
	id := r.create("wait")
	r.gate(id)
	long := strings.Repeat("長い文章", 50_000)
	small := []event.Block{event.Text("short"), imageBlock(50)}
	for _, blocks := range [][]event.Block{small, {imageBlock(700_000), event.Text("caption")}, {event.Text(long), event.Text("second"), imageBlock(50)}} {
		_, err := r.Submit(background, id, blocks, anyone)
		r.must(err)
	}
	_, err := r.Interrupt(background, id, true)
	r.must(err)

	cancelled := r.events(id, event.InputCancelled)
	if got := cancelled[0].Blocks(); !reflect.DeepEqual(got, small) {
		t.Errorf("small input was repeated as %+v", got)
	}
	if got, want := cancelled[1].Blocks(), []event.Block{{Type: event.ImageBlock, MediaType: "image/png"}, event.Text("caption")}; !reflect.DeepEqual(got, want) {
		t.Errorf("a photo was repeated as %.100v", got)
	}
	if rest := cancelled[2].Blocks()[1:]; len(rest) != 2 || rest[0].Text != "second" || rest[1].MediaType != "image/png" {
		t.Errorf("the blocks after long text were repeated as %+v", rest)
	}
	start, _, marked := strings.Cut(cancelled[2].Blocks()[0].Text, "\n[cut")
	if !marked || len(start) < 16_000 || len(start) > 16<<10 || !strings.HasPrefix(long, start) {
		t.Errorf("long text was repeated as %d bytes, marked %t", len(start), marked)
	}
	r.must(newRig(t, keeper{}).load(r.export(id)))
}
