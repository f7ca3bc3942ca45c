package chat

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// maxOmissions bounds each list in the memo. A turn that drops off one is refused, and so found, again.
const maxOmissions = 1000

// omissions are what a model server will not take. The lists hold turn indexes. They are stored.
type omissions struct {
	Images []int `json:"images,omitzero"` // turns whose images become notes
	Turns  []int `json:"turns,omitzero"`  // turns that are left out
}

func (o omissions) plus(more omissions) omissions {
	join := func(a, b []int) []int {
		all := slices.Concat(a, b)
		return all[max(0, len(all)-maxOmissions):]
	}
	return omissions{Images: join(o.Images, more.Images), Turns: join(o.Turns, more.Turns)}
}

// memo is what a session has learnt about its model server. It is stored.
type memo struct {
	Omit         omissions `json:"omit,omitzero"`
	ReasoningKey string    `json:"reasoning_key,omitzero"` // servers read reasoning back only by their own name for it
}

func readMemo(turn agent.Turn) (memo, error) {
	m := memo{ReasoningKey: usualReasoningKey}
	data, err := turn.Memo()
	_ = json.Unmarshal(data, &m) // There may be none, or one by another kind of agent that had this name.
	return m, err
}

// ask gets the model's answer to req, or to as much of it as the server will take.
func (r *run) ask(ctx context.Context, req request) (*answer, error) {
	a, err := r.send(ctx, req)
	for refused := refusalOf(a, err); refused != nil; refused = refusalOf(a, err) {
		smaller, ok, buildErr := r.shrink(req, refused)
		if buildErr != nil {
			return nil, buildErr
		}
		if !ok {
			break
		}
		req = smaller
		a, err = r.send(ctx, req)
	}

	// What was at fault is known once the request passes without it.
	var blamed omissions
	for _, suspect := range req.suspects() {
		if refused := refusalOf(a, err); refused == nil || refused.aboutLength() {
			break
		}
		if req, err = r.build(suspect); err != nil {
			return nil, err
		}
		a, err = r.send(ctx, req)
		blamed = suspect
	}
	if a.chunks > 0 {
		err = errors.Join(err, r.learn(a, blamed), r.tellOmissions(req, blamed))
	}
	return a, err
}

// refusalOf is nil unless the server turned a request down for what it held.
func refusalOf(a *answer, err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok && a.chunks == 0 && refused.aboutContent() {
		return refused
	}
	return nil
}

// shrink meets a refusal that names its cause, for the rest of the turn. It reports whether there was anything to give up.
func (r *run) shrink(req request, refused *refusal) (smaller request, ok bool, err error) {
	switch {
	case refused.aboutLength():
		r.budget = min(r.budget, req.tokens) / 2
	case refused.mentions(toolWords) && len(r.tools.byName) == 0:
		r.tools.offered = nil // Only ask_user is lost.
	default:
		return req, false, nil
	}
	smaller, err = r.build(omissions{})
	return smaller, smaller.tokens < req.tokens, err
}

// suspects are the things to try the request without, the likeliest first.
func (req request) suspects() (suspects []omissions) {
	images, unanswered := req.withImages, req.unanswered
	if len(images) > 0 {
		suspects = append(suspects, omissions{Images: images[:1]})
	}
	if len(unanswered) > 0 {
		suspects = append(suspects, omissions{Turns: unanswered})
	}
	if len(images) > 1 {
		suspects = append(suspects, omissions{Images: images})
	}
	if len(images) > 0 && len(unanswered) > 0 {
		suspects = append(suspects, omissions{Images: images, Turns: unanswered})
	}
	return suspects
}

// learn stores what later requests need to know, if there is anything.
func (r *run) learn(a *answer, blamed omissions) error {
	renamed := a.reasoningKey != "" && a.reasoningKey != r.memo.ReasoningKey
	if !renamed && len(blamed.Images)+len(blamed.Turns) == 0 {
		return nil
	}
	if renamed {
		r.memo.ReasoningKey = a.reasoningKey
	}
	r.memo.Omit = r.memo.Omit.plus(blamed)
	data, err := json.Marshal(r.memo)
	if err != nil {
		return err
	}
	return r.turn.SetMemo(data)
}

// tellOmissions tells the user what the model did not see, each thing once a turn.
func (r *run) tellOmissions(req request, blamed omissions) error {
	for _, notice := range []struct {
		due    bool
		detail string
	}{
		{req.lacksTurns, "The conversation is longer than the model's context, so its oldest turns were not sent."},
		{req.lacksResults, "This turn is longer than the model's context, so its oldest tool results were not sent."},
		{len(blamed.Images) > 0, "The model server refused an image, so the model gets a note in its place."},
		{len(blamed.Turns) > 0, "The model server refused an earlier turn that got no answer, so such turns were not sent."},
	} {
		if notice.due && !r.noticed[notice.detail] {
			r.noticed[notice.detail] = true
			if err := r.turn.Notice(event.ContextTrimmed, notice.detail); err != nil {
				return err
			}
		}
	}
	return nil
}
