package acp

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
)

// unknownInstructions is in the memo while a prompt with instructions may or may not be in the program's record.
const unknownInstructions = "?"

// preface is what a program has to be told before a turn's input, since ACP has no other place for it.
func (c *child) preface(turn agent.Turn) (blocks []sdk.ContentBlock, err error) {
	var instructions string
	if c.memo.Instructions != c.profile.instructionsDigest() {
		instructions = "<instructions>\nThe application's earlier instructions no longer hold.\n</instructions>\n"
		if text := c.profile.instructions; text != "" {
			instructions = "<instructions>\nThe application gives you these instructions, in place of any that it gave before. " +
				"Follow them from now on.\n\n" + text + "\n</instructions>\n"
		}
		if c.memo.Instructions = unknownInstructions; c.past == "" {
			err = c.memo.save(turn)
		}
	}
	for _, text := range slices.DeleteFunc([]string{instructions, c.past, c.denials.take()}, func(s string) bool { return s == "" }) {
		blocks = append(blocks, sdk.TextBlock(text))
	}
	return blocks, err
}

// prefaceHeard notes that the program has answered a prompt, so that its record has the preface.
func (c *child) prefaceHeard(turn agent.Turn) error {
	if c.past == "" && c.memo.Instructions != unknownInstructions {
		return nil
	}
	c.past, c.memo.Instructions = "", c.profile.instructionsDigest()
	return c.memo.save(turn)
}

// instructionsDigest is empty if there are none.
func (p profile) instructionsDigest() string {
	if p.instructions == "" {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(p.instructions)))
}

// systemPrompt is the instructions for a request that opens a session, if the program takes them there.
// Only a new record counts as having them: Claude Code and Codex resume with the system prompt that they began with.
func (c *child) systemPrompt() object {
	if !c.takesSystemPrompt || c.profile.instructions == "" {
		return nil
	}
	return object{"mode": "append", "content": []sdk.ContentBlock{sdk.TextBlock(c.profile.instructions)}}
}

// denials holds the reasons that people gave for denying calls until a prompt takes them. ACP's answer to a request has no place for one.
type denials struct {
	mu    sync.Mutex
	lines []string
}

func (d *denials) add(call, reason string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, quoted(object{"call": call, "reason": reason}))
}

func (d *denials) take() (text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lines != nil {
		text = "<denied_calls>\nThe user denied these tool calls, and gave reasons. Take them into account.\n" + strings.Join(d.lines, "") + "</denied_calls>\n"
	}
	d.lines = nil
	return text
}
