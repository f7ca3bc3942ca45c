package cli

import (
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

func TestADenialNamesItsCause(t *testing.T) {
	for want, e := range map[string]event.Event{
		"":                              {Effect: event.EffectApprove, Reason: event.ReasonRule, Rule: `tool "edit"`},
		"edit, at its gate":             {Action: event.ActionDeny},
		`edit, by the rule tool "edit"`: {Effect: event.EffectDeny, Reason: event.ReasonRule, Rule: `tool "edit"`},
		"edit, whose input is too large to show for approval": {Effect: event.EffectDeny, Reason: event.ReasonTooLarge},
	} {
		if e.ToolName = "edit"; denial(&e) != want {
			t.Errorf("got %q, want %q", denial(&e), want)
		}
	}
}
