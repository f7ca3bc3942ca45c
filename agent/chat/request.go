package chat

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sashabaranov/go-openai"

	"github.com/turnlog/turnlog/journal/event"
)

// There is no tokenizer for an unknown model, so sizes are estimates, on the high side.
const (
	bytesPerToken = 3
	messageTokens = 8
	imageTokens   = 1000
)

const (
	noAnswerNote   = "[This turn ended without an answer.]"
	lostResultNote = "[This result no longer fits the context.]"
)

// request is what the model is sent in one step.
type request struct {
	messages []message
	tools    []openai.Tool
	tokens   int
	steps    int // that this turn has stored

	lacksTurns, lacksResults bool  // for want of room
	withImages, unanswered   []int // indexes of turns, the newest first
}

// build reads the history backwards until the budget is spent. It always takes this turn.
func (r *run) build(alsoOmit omissions) (request, error) {
	omit := r.memo.Omit.plus(alsoOmit)
	var req request
	for _, t := range r.tools.offered {
		req.tools = append(req.tools, openai.Tool{
			Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema},
		})
	}
	req.tokens = toolTokens(req.tools)
	if r.opts.SystemPrompt != "" {
		req.messages = []message{{Role: openai.ChatMessageRoleSystem, Content: r.opts.SystemPrompt}}
		req.tokens += tokensOf(req.messages)
	}

	var turns [][]message
	index := r.turn.Index() + 1
	for stored, err := range r.turn.History() {
		if err != nil {
			return req, err
		}
		if index--; slices.Contains(omit.Turns, index) {
			continue
		}
		messages := convert(stored, !slices.Contains(omit.Images, index))
		if index == r.turn.Index() {
			req.steps = countSteps(stored)
			req.lacksResults = dropResults(messages, r.budget-req.tokens)
		} else if messages = req.admit(messages, index, r.budget, len(turns) == 1); messages == nil {
			break
		}
		if slices.ContainsFunc(messages, hasImages) {
			req.withImages = append(req.withImages, index)
		}
		req.tokens += tokensOf(messages)
		turns = append(turns, messages)
	}
	for _, messages := range slices.Backward(turns) {
		req.messages = append(req.messages, messages...)
	}
	separateIDs(req.messages)
	return req, nil
}

// admit returns an earlier turn as it is to be sent, or nil if it does not fit.
// Every turn gets an answer, because many chat templates demand that roles alternate.
// The latest may lose its results to fit, or one long turn would take the whole past with it.
func (req *request) admit(messages []message, index, budget int, latest bool) []message {
	answered := len(messages) > 0 && messages[len(messages)-1].Role == openai.ChatMessageRoleAssistant
	if !answered {
		messages = append(messages, message{Role: openai.ChatMessageRoleAssistant, Content: noAnswerNote})
	}
	shortened := latest && dropResults(messages, budget-req.tokens)
	if req.lacksResults || req.tokens+tokensOf(messages) > budget {
		req.lacksTurns = true
		return nil
	}
	req.lacksResults = shortened
	if !answered {
		req.unanswered = append(req.unanswered, index)
	}
	return messages
}

func countSteps(stored []event.Message) (steps int) {
	for _, m := range stored {
		if m.Role == event.RoleAssistant {
			steps++
		}
	}
	return steps
}

// dropResults replaces a turn's oldest tool results with a note until it fits, and
// reports whether it had to. The last step's results stay: the model has not seen them.
func dropResults(messages []message, budget int) (dropped bool) {
	excess := tokensOf(messages) - budget
	seen := len(messages)
	for seen > 0 && messages[seen-1].Role == openai.ChatMessageRoleTool {
		seen--
	}
	for i := 0; i < seen && excess > 0; i++ {
		if m := &messages[i]; m.Role == openai.ChatMessageRoleTool && len(m.Content) > len(lostResultNote) {
			excess -= (len(m.Content) - len(lostResultNote)) / bytesPerToken
			m.Content, dropped = lostResultNote, true
		}
	}
	return dropped
}

// separateIDs renames calls whose id an earlier step has used. Some servers count from 0 in each answer.
func separateIDs(messages []message) {
	used, renamed := map[string]bool{}, map[string]string{}
	for i := range messages {
		m := &messages[i]
		for j, call := range m.ToolCalls {
			id := call.ID
			for n := i; used[id]; n++ {
				id = fmt.Sprintf("c%08x", crc32.ChecksumIEEE(fmt.Append(nil, call.ID, " ", n)))
			}
			used[id], renamed[call.ID], m.ToolCalls[j].ID = true, id, id
		}
		m.ToolCallID = renamed[m.ToolCallID]
	}
}

func tokensOf(messages []message) (tokens int) {
	for _, m := range messages {
		size := len(m.Content) + len(m.ReasoningContent)
		for _, part := range m.MultiContent {
			size += len(part.Text)
			if part.ImageURL != nil {
				tokens += imageTokens
			}
		}
		for _, call := range m.ToolCalls {
			size += len(call.ID) + len(call.Function.Name) + len(call.Function.Arguments)
		}
		tokens += messageTokens + size/bytesPerToken
	}
	return tokens
}

func toolTokens(tools []openai.Tool) int {
	encoded, _ := json.Marshal(tools) // They were decoded from JSON.
	return len(encoded) / bytesPerToken
}
