package config

import (
	"slices"
	"testing"
)

func TestACPChoices(t *testing.T) {
	c, _, err := open("--config", write(t, "[agents.a]\nkind = 'acp'\ncommand = 'true'\nmodes = ['acceptEdits']\nmodels = ['a/b', 'c']"))
	if err != nil {
		t.Fatal(err)
	}
	if got := c.specs[0].acp; !slices.Equal(got.Modes, []string{"acceptEdits"}) || !slices.Equal(got.Models, []string{"a/b", "c"}) {
		t.Errorf("got the modes %v and the models %v", got.Modes, got.Models)
	}
}
