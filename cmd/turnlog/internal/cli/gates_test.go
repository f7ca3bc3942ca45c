package cli

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

func TestSimilarRemembersAPattern(t *testing.T) {
	gate := &event.Gate{Kind: event.PermissionGate, Command: "go test ./a", Pattern: "go test *"}
	if shown := question(gate, nil) + howToAnswer(gate); !strings.Contains(shown, "only: go test *") || !strings.Contains(shown, "approve, similar, always, deny") {
		t.Errorf("the gate is shown as %q", shown)
	}
	for typed, want := range map[string]any{"similar": "go test *", " Similar go *\r\n": "go *", "always": nil} {
		if got, err := respond(gate, typed); err != nil || got.Action != event.ActionApproveAlways || got.Values["command"] != want {
			t.Errorf("%q: %+v, %v", typed, got, err)
		}
	}
	gate.Pattern = ""
	for typed, want := range map[string]string{"similar": "offers no pattern", "similar go t*": "only as its last word"} {
		if _, err := respond(gate, typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", typed, err, want)
		}
	}
}
