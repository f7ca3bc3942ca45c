package home_test

import (
	"os/user"
	"testing"

	"github.com/turnlog/turnlog/internal/home"
)

func TestOnlyALeadingTildeIsExpanded(t *testing.T) {
	t.Setenv("HOME", "/h")
	for path, want := range map[string]string{"~": "/h", "~/a/../b": "/h/a/../b", "~ann/a": "~ann/a", "a/~": "a/~", "": ""} {
		if got := home.Expand(path); got != want {
			t.Errorf("Expand(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestWithoutTheVariableTheAccountCounts(t *testing.T) {
	t.Setenv("HOME", "")
	want := "~/a"
	if account, err := user.Current(); err == nil {
		want = account.HomeDir + "/a"
	}
	if got := home.Expand("~/a"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
