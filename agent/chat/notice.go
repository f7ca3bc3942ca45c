package chat

import (
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/journal/event"
)

// tellOmissions tells the user what the model did not see of a request that was built
// by p, each thing once a turn. It must come before p is remembered.
func (r *run) tellOmissions(got attempt, p plan) error {
	badTools := slices.DeleteFunc(slices.Clone(p.Lessons.BadTools), func(name string) bool {
		return name == askUser.Name || slices.Contains(r.memo.Lessons.BadTools, name)
	})
	isNew := func(m llm.Mend) bool { return p.Lessons.Mends.Has(m) && !r.memo.Lessons.Mends.Has(m) }
	for _, notice := range []struct {
		due    bool
		detail string
	}{
		{got.lacksTurns, "The conversation is longer than the model's context, so its oldest turns were not sent."},
		{got.lacksInput, "An earlier input that got no answer is too long for the model's context, so it was not sent."},
		{got.lacksResults, "A turn is too long for the model's context, so its oldest tool results were not sent."},
		{got.cutsResults, "The latest tool results are too long for the model's context, so they were cut."},
		{got.lacksImages, "The conversation has more images than a request can take, so the oldest were not sent."},
		{got.lacksTools, "There are more tools than the model can take, so the last were not offered. Deny those it does not need, or raise context_tokens."},
		{got.seemsCut(), "The model server counted fewer tokens than it was sent, so it seems to have cut the conversation. Set context_tokens to its real window."},
		{!slices.Equal(p.Omit.Images, r.memo.Omit.Images), "The model server refused an image, so the model gets a note in its place."},
		{!slices.Equal(p.Omit.Results, r.memo.Omit.Results), "The model server refused an earlier turn's tool results, so the model gets notes in their place."},
		{!slices.Equal(p.Omit.Turns, r.memo.Omit.Turns), "The model server refused an earlier turn that got no answer, so it is left out from now on."},
		{len(badTools) > 0, "The model server refused the definition of " + strings.Join(badTools, ", ") + ", so the model goes without."},
		{r.settings.Temperature != nil && isNew(llm.NoTemperature), "The model server refused the session's temperature, so requests go without it."},
		{r.settings.ReasoningEffort != "" && (isNew(llm.NoEffort) || isNew(llm.EffortNone)), "The model server refused the session's reasoning_effort, so requests go without it."},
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
