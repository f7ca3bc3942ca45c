package feed_test

import (
	"testing"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal/event"
)

func TestInOrder(t *testing.T) {
	text, call := event.Text("abc"), event.Block{Type: event.ToolUseBlock, ID: "c"}
	for want, answer := range map[string]event.Message{
		"ab*c(1)1":    {Blocks: []event.Block{text, call}, Extras: []event.Extra{{Offset: 2}}},
		"(1)abc*1":    {Blocks: []event.Block{call, text}, Extras: []event.Extra{{Block: 2, ResultOf: "c"}}},
		"(1)1(2)*2":   {Blocks: []event.Block{call, call}, Extras: []event.Extra{{Block: 2, ResultOf: "c"}}},
		"*abc**(1)1*": {Blocks: []event.Block{text, call}, Extras: []event.Extra{{Block: -1, Offset: -1}, {Offset: 99}, {Offset: 1}, {Block: 9}}},
	} {
		step, got := []event.Message{answer}, ""
		for _, b := range answer.Blocks {
			if b.Type == event.ToolUseBlock {
				step = append(step, event.Message{Role: event.RoleTool, ToolUseID: "012"[len(step) : len(step)+1]})
			}
		}
		for part := range feed.InOrder(step) {
			switch {
			case part.Extra != nil:
				got += "*"
			case part.Finished:
				got += part.Result.ToolUseID
			case part.Result != nil:
				got += "(" + part.Result.ToolUseID + ")"
			default:
				got += part.Block.Text
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
