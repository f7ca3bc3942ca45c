package llm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// responseEvent is one message of a Responses stream.
type responseEvent struct {
	Type         string
	OutputIndex  *int   `json:"output_index"`
	SummaryIndex int    `json:"summary_index"`
	ItemID       string `json:"item_id"`
	Delta        json.RawMessage
	Arguments    json.RawMessage
	Item         fields
	Error        json.RawMessage
	Response     struct {
		Status     string
		Output     []fields
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input         int          `json:"input_tokens"`
			Output        int          `json:"output_tokens"`
			InputDetails  tokenDetails `json:"input_tokens_details"`
			OutputDetails tokenDetails `json:"output_tokens_details"`
		}
	}
}

// responseReader follows a response's items. Servers leave out an item's index, its id,
// its deltas or its beginning, so it goes by whatever there is.
type responseReader struct {
	*Answer
	itemIDs map[*part]string
	closed  map[*part]bool
}

func (responses) reader(a *Answer) func([]byte) error {
	return (&responseReader{Answer: a, itemIDs: map[*part]string{}, closed: map[*part]bool{}}).read
}

func (r *responseReader) read(data []byte) error {
	if r.addToken(data) {
		return nil
	}
	var e responseEvent
	err := json.Unmarshal(data, &e)
	switch {
	case e.Type == "error" || !isNull(e.Error):
		return streamRefusal(data)
	case err != nil:
		return err
	}
	switch delta := textOrJSON(e.Delta); strings.TrimPrefix(e.Type, "response.") {
	case "output_item.added":
		r.begin(e.Item, e.OutputIndex)
	case "output_item.done":
		return r.finish(r.find(kindOf(e.Item), e.OutputIndex, e.Item.text("id"), e.Item.text("call_id")), e.Item)
	case "output_text.delta", "refusal.delta":
		r.addToText(e.OutputIndex, e.ItemID, string(delta))
	case "function_call_arguments.delta":
		r.addArguments(r.find(callPart, e.OutputIndex, e.ItemID, ""), delta)
	case "function_call_arguments.done":
		r.finishArguments(r.find(callPart, e.OutputIndex, e.ItemID, ""), textOrJSON(e.Arguments))
	case "reasoning_text.delta", "reasoning_summary_text.delta", "reasoning.delta":
		r.thinking(string(delta))
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			r.thinking("\n\n")
		}
	case "completed", "done", "incomplete", "failed":
		return r.finishResponse(e)
	}
	return nil
}

func (r *responseReader) addToText(index *int, itemID, text string) {
	r.find(textPart, index, itemID, "").Bytes += len(text)
	r.text(text)
}

func kindOf(item fields) partKind {
	switch item.text("type") {
	case "message":
		return textPart
	case "function_call":
		return callPart
	}
	return opaquePart
}

func (r *responseReader) begin(item fields, index *int) {
	p := r.newPart(kindOf(item), index)
	r.itemIDs[p], r.progress = cmp.Or(item.text("id"), item.text("call_id")), true
	r.held += len(r.itemIDs[p])
	if p.Kind == callPart {
		r.identify(p, item.text("call_id"), item.text("name"))
		r.addArguments(p, textOrJSON(item["arguments"]))
	}
}

// find returns the part that an event is about: the one with its id or its index, else an open one, else a new one.
func (r *responseReader) find(kind partKind, index *int, itemID, callID string) *part {
	var byIndex, open *part
	for _, p := range slices.Backward(r.parts) {
		switch {
		case p.Kind != kind || callID != "" && p.id != "" && callID != p.id:
		case index != nil && p.index != nil && *index != *p.index:
		case itemID != "" && itemID == r.itemIDs[p], callID != "" && callID == p.id:
			return p
		case index != nil && p.index != nil:
			byIndex = cmp.Or(byIndex, p)
		case !r.closed[p]:
			open = cmp.Or(open, p)
		}
	}
	p := cmp.Or(byIndex, open)
	if p == nil {
		p = r.newPart(kind, index)
		r.itemIDs[p], r.held = itemID, r.held+len(itemID)
	}
	return p
}

// finish takes an item as it is in the end, which counts for more than its deltas.
func (r *responseReader) finish(p *part, item fields) error {
	r.closed[p], r.progress = true, true
	switch p.Kind {
	case textPart:
		r.keep(p, item.others("type", "role", "status", "content"))
		if p.Bytes > 0 || isNull(item["content"]) {
			return nil
		}
		var content []struct{ Text, Refusal string }
		err := json.Unmarshal(item["content"], &content)
		for _, c := range content {
			p.Bytes += len(c.Text) + len(c.Refusal)
			r.text(c.Text + c.Refusal)
		}
		return err
	case callPart:
		r.keep(p, item.others("type", "status", "call_id", "name", "arguments"))
		r.identify(p, item.text("call_id"), item.text("name"))
		r.finishArguments(p, textOrJSON(item["arguments"]))
	default:
		r.keep(p, item.others())
	}
	return nil
}

func (r *responseReader) finishArguments(p *part, whole []byte) {
	if isObject(whole) && !isObject(p.arguments.latest) {
		p.arguments = arguments{}
	}
	if isObject(whole) || p.arguments.size() == 0 {
		r.addArguments(p, whole)
	}
}

// finishOutput takes, from the response's last list of its items, those that the stream did not finish.
func (r *responseReader) finishOutput(items []fields) error {
	hadText := r.HasText
	next := 0 // where an item goes that the stream never began
	for i, p := range r.pair(items) {
		kind := kindOf(items[i])
		if p == nil && kind == textPart && hadText {
			continue // Its text came with another item's.
		}
		if p == nil {
			p = &part{keptPart: keptPart{Kind: kind}}
			r.parts = slices.Insert(r.parts, next, p)
		}
		if next = slices.Index(r.parts, p) + 1; r.closed[p] {
			continue
		}
		if err := r.finish(p, items[i]); err != nil {
			return err
		}
	}
	return nil
}

// pair returns each item's part, or nil. Some servers give new ids in the end, so those that are left pair up in order.
func (r *responseReader) pair(items []fields) []*part {
	paired, left := make([]*part, len(items)), slices.Clone(r.parts)
	for _, byID := range []bool{true, false} {
		for i, item := range items {
			kind, id, callID := kindOf(item), item.text("id"), item.text("call_id")
			j := slices.IndexFunc(left, func(p *part) bool {
				return p.Kind == kind && (!byID || id != "" && id == r.itemIDs[p] || callID != "" && callID == p.id)
			})
			if j >= 0 && paired[i] == nil {
				paired[i] = left[j]
				left = slices.Delete(left, j, j+1)
			}
		}
	}
	return paired
}

func (r *responseReader) finishResponse(e responseEvent) error {
	u := e.Response.Usage
	r.Usage = tokenCounts{
		input: u.Input, cacheRead: u.InputDetails.Cached, cacheWrite: u.InputDetails.CacheWrite,
		output: u.Output, reasoning: u.OutputDetails.Reasoning,
	}.usage()
	if !isNull(e.Response.Error) {
		return streamRefusal(e.Response.Error)
	}
	if err := r.finishOutput(e.Response.Output[:min(len(e.Response.Output), maxParts)]); err != nil {
		return err
	}
	r.end(cmp.Or(e.Response.Incomplete.Reason, e.Response.Status, e.Type))
	r.done = true
	return nil
}
