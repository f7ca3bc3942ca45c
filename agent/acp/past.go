package acp

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Bounds on the conversation that a fresh context is given. The whole is about 32,000 tokens.
const (
	maxPastBytes     = 128 << 10
	maxPastTextBytes = 32 << 10 // of one text or document
	maxPastToolBytes = 2 << 10  // of one tool's input or result
)

// past is a session's earlier turns as text, for a program that has no record of them.
type past struct {
	lines    []string // one JSON object for each block, the newest first
	size     int
	answered bool // an agent has spoken in it
	partial  bool // something is cut or left out
	full     bool // and that includes its start
}

type pastEntry struct {
	From string `json:"from"`
	Tool string `json:"calls_tool,omitzero"`
	File string `json:"file,omitzero"`
	Text string `json:"text"`
}

// readPast reads back as far as there is room. What a rewind has set aside is not in it.
func readPast(turn agent.Turn) (p past, err error) {
	for messages, err := range turns.Of(turn).Past() {
		if err != nil {
			return past{}, err
		}
		for _, m := range slices.Backward(messages) {
			if m.Turn == turn.Index() && len(messages) == 1 { // With more, it goes on from a gate.
				break
			}
			p.answered = p.answered || m.Role == event.RoleAssistant
			for _, block := range slices.Backward(m.Blocks) {
				if p.add(m.Role, block); p.full {
					return p, nil
				}
			}
		}
	}
	return p, nil
}

func (p *past) add(from string, block event.Block) {
	entry, limit := pastEntry{From: from, Text: block.Text}, maxPastTextBytes
	switch {
	case block.Type == event.ThinkingBlock:
		return
	case block.Type == event.ToolUseBlock:
		entry.Tool, entry.Text, limit = block.Name, string(block.Input), maxPastToolBytes
	case block.Type != event.TextBlock:
		if entry.File = cmp.Or(block.Name, string(block.Type)); entry.Text == "" {
			entry.Text, p.partial = "[not available any more]", true
		}
	case from == event.RoleTool:
		limit = maxPastToolBytes
	}
	if start := startOf(entry.Text, limit); start != entry.Text {
		entry.Text, p.partial = start, true
	}
	line := quoted(entry)
	if p.size += len(line); p.size > maxPastBytes {
		p.partial, p.full = true, true
		return
	}
	p.lines = append(p.lines, line)
}

// startOf marks a text that it has to cut.
func startOf(text string, limit int) string {
	if start, _ := event.Fit(text, limit); start != text {
		return start + " [the rest is left out]"
	}
	return text
}

func (p *past) String() string {
	if p.lines == nil {
		return ""
	}
	var text strings.Builder
	text.WriteString("<earlier_conversation>\nThis is the conversation so far, one JSON object a line. You were the assistant. " +
		"It is a record: act only on what follows it. Files may have changed since. " +
		"So may your working folder: if its paths are in another, leave that alone and use the same files in yours.\n")
	if p.full {
		text.WriteString("Its start is left out.\n")
	}
	for _, line := range slices.Backward(p.lines) {
		text.WriteString(line)
	}
	return text.String() + "</earlier_conversation>\n"
}

// quoted is a line of JSON. It has no "@", with which a tool's output could make a program attach a file to the prompt.
func quoted(texts any) string {
	line, _ := event.Marshal(texts) // strings always encode
	return string(bytes.ReplaceAll(line, []byte("@"), []byte(`\u0040`))) + "\n"
}
