package config

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/registry"
)

func TestWhatEndUsersMayDoWithAnAgent(t *testing.T) {
	const (
		demo = "[agents.a]\nkind = 'demo'\n"
		chat = "[agents.a]\nkind = 'chat'\nurl = 'http://127.0.0.1:1'\nmodel = 'm'\n"
	)
	for file, want := range map[string]*registry.OwnerPolicy{
		"":                                       {},
		demo:                                     {},
		demo + "for_owners = false":              nil,
		chat:                                     nil,
		chat + "owner_settings = ['model']":      nil,
		chat + "for_owners = true":               {},
		demo + "owner_approves = false":          {StaffApproves: true},
		demo + "owner_settings = []":             {Settings: []string{}},
		demo + "owner_settings = ['max_tokens']": {Settings: []string{"max_tokens"}},
	} {
		c, _ := mustOpen(t, "--config", write(t, file))
		agents, err := c.Open(Host{})
		if err != nil {
			t.Fatal(err)
		}
		same(t, file, agents[0].Owners, want)
		same(t, "closing", agents.Close(), nil)
	}
	for line, want := range map[string]string{
		"for_owners = 'yes'":         "3: agents.a.for_owners: must be true or false",
		"owner_settings = 'model'":   "3: agents.a.owner_settings: must be a list of strings",
		"owner_settings = ['title']": `3: agents.a.owner_settings: "title" is no setting`,
	} {
		if _, _, err := open("--config", write(t, demo+line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
