package feed

import (
	"cmp"
	"iter"

	"github.com/turnlog/turnlog/journal/event"
)

// Part is one thing in a stored step: an Extra, or else a Block. A tool call's block comes twice, the second time as Finished.
type Part struct {
	Extra    *event.Extra
	Block    event.Block    // text and thinking are cut where an extra came
	Result   *event.Message // of a tool call; it has no Role if the call is unfinished
	Finished bool
}

// InOrder yields the messages of a step in the order in which they were written. A result follows
// the extra that it came with, or else its call. An extra that claims an impossible place comes at the nearest.
func InOrder(step []event.Message) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		var answer event.Message
		results := step
		if len(step) > 0 && step[0].Role != event.RoleTool {
			answer, results = step[0], step[1:]
		}
		w := walk{extras: answer.Extras, results: results, awaited: map[string]int{}, waiting: map[string]Part{}}
		for _, extra := range w.extras {
			if extra.ResultOf != "" {
				w.awaited[extra.ResultOf]++
			}
		}
		more := true
		w.tell = func(p Part) { more = more && yield(p) }
		for i, b := range answer.Blocks {
			w.block(i, b)
		}
		for len(w.extras) > 0 {
			w.extra()
		}
		for i := range w.results { // Only an import can bring a result without a call.
			w.tell(Part{Result: &w.results[i], Finished: true})
		}
	}
}

// walk has what is left of a step.
type walk struct {
	extras  []event.Extra
	results []event.Message
	awaited map[string]int  // how many extras bring a result, by the id of its call
	waiting map[string]Part // the results that wait for those
	tell    func(Part)
}

func (w *walk) block(index int, b event.Block) {
	text, told := cmp.Or(b.Text, b.Thinking), 0
	tellText := func(end int) {
		if end = min(end, len(text)); end > told && b.Type == event.ThinkingBlock {
			w.tell(Part{Block: event.Block{Type: b.Type, Thinking: text[told:end]}})
		} else if end > told {
			w.tell(Part{Block: event.Block{Type: b.Type, Text: text[told:end]}})
		}
		told = max(told, end)
	}
	for len(w.extras) > 0 && w.extras[0].Block <= index {
		tellText(w.extras[0].Offset)
		w.extra()
	}
	if tellText(len(text)); b.Type != event.ToolUseBlock || len(w.results) == 0 {
		return
	}
	call := Part{Block: b, Result: &w.results[0]}
	w.results = w.results[1:]
	w.tellWaiting(b.ID) // An id is used again only once its call has finished.
	w.tell(call)
	switch call.Finished = true; {
	case call.Result.Role == "":
	case w.awaited[b.ID] > 0:
		w.waiting[b.ID] = call
	default:
		w.tell(call)
	}
}

func (w *walk) extra() {
	extra := &w.extras[0]
	w.extras = w.extras[1:]
	w.tell(Part{Extra: extra})
	if extra.ResultOf == "" {
		return
	}
	w.awaited[extra.ResultOf]--
	w.tellWaiting(extra.ResultOf)
}

func (w *walk) tellWaiting(id string) {
	if call, waits := w.waiting[id]; waits {
		delete(w.waiting, id)
		w.tell(call)
	}
}
