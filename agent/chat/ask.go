package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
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
// What the server objects to is known once the request passes without it.
func (r *run) ask(ctx context.Context, req request) (*answer, error) {
	suspects, blamed := req.suspects(), omissions{}
	for {
		a, err := r.send(ctx, req)
		if a.chunks > 0 {
			return a, errors.Join(err, r.learn(a, blamed), r.tellOmissions(req, blamed))
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok || !refused.aboutContent() {
			return nil, err
		}
		shrinking := r.shrink(req, refused)
		if !shrinking {
			if len(suspects) == 0 {
				return nil, err
			}
			blamed, suspects = suspects[0], suspects[1:]
		}
		next, buildErr := r.build(blamed)
		if buildErr != nil || shrinking && next.tokens >= req.tokens {
			return nil, cmp.Or(buildErr, err)
		}
		r.opts.Log.Warn().Err(err).Stringer("session_id", r.turn.SessionID()).Msg("asking the model again with less")
		req = next
	}
}

// shrink meets a refusal that names its cause, for the rest of the turn, and reports whether it was one.
func (r *run) shrink(req request, refused *refusal) bool {
	switch {
	case refused.status == http.StatusRequestEntityTooLarge && len(req.withImages) > 0:
		return false // Images are many bytes and few tokens.
	case refused.aboutLength():
		r.budget = min(r.budget, req.tokens) / 2
	case refused.mentions(toolWords) && len(r.tools.byName) == 0:
		r.tools.offered = nil // Only ask_user is lost.
	default:
		return false
	}
	return true
}

// suspects are the things to try the request without, the likeliest first.
func (req request) suspects() (suspects []omissions) {
	images, unanswered := req.withImages, req.unanswered
	if len(images) > 0 {
		suspects = append(suspects, omissions{Images: images[:1]})
	}
	if len(unanswered) > 0 {
		suspects = append(suspects, omissions{Turns: unanswered[:1]})
	}
	if len(unanswered) > 1 {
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
		{req.lacksResults, "A turn is too long for the model's context, so its oldest tool results were not sent."},
		{len(blamed.Images) > 0, "The model server refused an image, so the model gets a note in its place."},
		{len(blamed.Turns) > 0, "The model server refused an earlier turn that got no answer, so it is left out from now on."},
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
