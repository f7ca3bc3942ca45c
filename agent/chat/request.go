package chat

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	noAnswerNote  = "[This turn ended without an answer.]"
	imageNote     = "[An image was here. The model server refused it.]"
	resultNote    = "[The call had a result. The model server refused it.]"
	lostImageNote = "[An image was here. It no longer fits the request.]"
)

// outline is what a request holds and lacks. Unlike the request, it is small.
type outline struct {
	steps        int // that this turn has stored
	tokens       int // of the messages
	recentTokens int // the fewest that hold this turn and the one before it, if there is one
	words        int
	firstTurn    int

	tools      []llm.Tool
	images     []place // the newest first
	unanswered []int   // indexes of turns with neither an answer nor a call, the newest first
	oversized  []int   // the one of those that is over half of the tokens
	unfinished []int   // turns with calls and no answer after them; a model that is not told of those may repeat them
	keptNames  []string

	// For want of room:
	lacksTurns, lacksInput, lacksResults, cutsResults, lacksImages, lacksTools bool
}

// builder makes one request.
type builder struct {
	*asker
	outline
	plan plan

	tokensLeft, imageBytesLeft int
	turns                      []pastTurn // the newest first
}

type pastTurn struct {
	index    int
	messages []llm.Message
	images   []place
}

// build reads the history backwards until the budget is spent. It always takes this turn.
func (q *asker) build(p plan) (llm.Request, outline, error) {
	budget := q.budget()
	b := &builder{asker: q, plan: p, imageBytesLeft: q.opts.MaxRequestBytes - budget*bytesPerToken}
	b.tools, b.lacksTools = chooseTools(q.offered, p.Lessons, budget/4*3)
	b.tokensLeft = budget - toolTokens(b.tools)
	if system := q.opts.SystemPrompt; system != "" {
		b.tokensLeft -= messageTokens + len(system)/bytesPerToken
	}
	if p.tokens > 0 {
		b.tokensLeft = min(b.tokensLeft, p.tokens)
	}

	for stored, err := range q.turn.Past() {
		if err != nil {
			return llm.Request{}, outline{}, err
		}
		if len(stored) == 0 || slices.Contains(p.Omit.Turns, stored[0].Turn) {
			continue
		}
		if index := stored[0].Turn; !b.add(stored, index) {
			b.lacksTurns = true
			b.alignStart(index)
			break
		}
	}
	if b.steps >= q.opts.MaxSteps {
		message := fmt.Sprintf("The model was still calling tools after %d steps.", q.opts.MaxSteps)
		return llm.Request{}, outline{}, &agent.Failure{Kind: "tool_limit", Message: message}
	}
	req := llm.Request{System: q.opts.SystemPrompt, Messages: b.finish(), Tools: b.tools, Mends: p.Lessons.Mends}
	return req, b.outline, nil
}

// add takes the next older turn, and reports whether there may be room for more.
func (b *builder) add(stored []turns.Message, index int) bool {
	isOpen := len(b.turns) == 0
	if !isOpen && (b.lacksResults || b.cutsResults || index < b.plan.Lessons.FirstTurn) {
		return false
	}
	t := pastTurn{index: index, messages: b.convert(stored, index, b.plan)}
	lacksImages := b.chooseImages(&t, isOpen)
	if isOpen {
		b.steps = countSteps(stored)
		b.lacksResults = dropResults(t.messages, b.tokensLeft)
		b.cutsResults = cutResults(t.messages, b.tokensLeft)
	} else {
		// Every turn gets an answer, because many chat templates demand that roles alternate.
		if n := len(t.messages); n == 0 || t.messages[n-1].Role != event.RoleAssistant {
			t.messages = append(t.messages, llm.Message{Role: event.RoleAssistant, Text: noAnswerNote})
		}
		// The latest may lose its results to fit, or one long turn would take the whole past with it.
		shortened := len(b.turns) == 1 && dropResults(t.messages, b.tokensLeft)
		if tokens := tokensOf(t.messages); tokens > b.tokensLeft {
			// An input that was too long to be answered must not hide all that came before it.
			isSkipped := countSteps(stored) == 0 && tokens > b.budget()/2
			b.lacksInput = b.lacksInput || isSkipped
			return isSkipped
		}
		b.lacksResults = shortened
	}
	b.lacksImages = b.lacksImages || lacksImages
	b.tokensLeft -= tokensOf(t.messages)
	b.turns = append(b.turns, t)
	return true
}

// chooseImages puts notes in the place of the images that cannot go, and reports whether room was the reason.
// The oldest go first, and those of the open turn never go for want of bytes.
func (b *builder) chooseImages(t *pastTurn, isOpen bool) (lacks bool) {
	var parts []*llm.Part
	for _, m := range t.messages {
		for i := range m.Parts {
			if m.Parts[i].Image != nil {
				parts = append(parts, &m.Parts[i])
			}
		}
	}
	for nth, part := range slices.Backward(parts) {
		at := place{t.index, nth}
		if slices.Contains(b.plan.Omit.Images, t.index) {
			*part = llm.Part{Text: imageNote}
			continue
		}
		b.imageBytesLeft -= part.Image.Size + len(part.Image.URL)
		if at.before(b.plan.Lessons.FirstImage) || b.imageBytesLeft < 0 && !isOpen {
			*part, lacks = llm.Part{Text: lostImageNote}, true
			continue
		}
		t.images = append(t.images, at)
	}
	return lacks
}

// alignStart leaves out up to a quarter more, so that a long conversation starts with the same
// turn for a while. A start that moved with every turn would never be found in a server's cache.
// leftOut is the index of the newest turn that did not fit.
func (b *builder) alignStart(leftOut int) {
	stride := 1 << max(0, bits.Len(uint(len(b.turns)/4))-1)
	for range stride - 1 {
		if oldest := b.turns[len(b.turns)-1].index; oldest/stride == leftOut/stride && oldest > b.plan.Lessons.FirstTurn {
			b.turns = b.turns[:len(b.turns)-1]
		}
	}
}

// finish completes the outline, and returns the messages in their order.
func (b *builder) finish() (messages []llm.Message) {
	for _, t := range slices.Backward(b.turns) {
		messages = append(messages, t.messages...)
	}
	for _, m := range messages {
		if m.Kept != nil {
			b.keptNames = append(b.keptNames, m.Kept.Names()...)
		}
	}
	b.keptNames = slices.Compact(slices.Sorted(slices.Values(b.keptNames)))
	b.tokens, b.words = tokensOf(messages), wordsOf(messages)
	for i, t := range b.turns {
		b.firstTurn, b.images = t.index, append(b.images, t.images...)
		switch {
		case i == 0 || t.messages[len(t.messages)-1].Text != noAnswerNote:
		case slices.ContainsFunc(t.messages, func(m llm.Message) bool { return len(m.Calls) > 0 }):
			b.unfinished = append(b.unfinished, t.index)
		default:
			if b.unanswered = append(b.unanswered, t.index); tokensOf(t.messages) > b.tokens/2 {
				b.oversized = []int{t.index}
			}
		}
	}
	if len(b.turns) > 1 {
		previous := slices.Clone(b.turns[1].messages)
		dropResults(previous, 0)
		b.recentTokens = tokensOf(b.turns[0].messages) + tokensOf(previous)
	}
	return messages
}

func countSteps(stored []turns.Message) (steps int) {
	for _, m := range stored {
		if m.Role == event.RoleAssistant {
			steps++
		}
	}
	return steps
}
