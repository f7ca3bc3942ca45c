package config

import (
	"os"
	"path/filepath"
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

func TestACPFolders(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	path := write(t, "[agents.a]\r\nkind = 'acp'\r\ncommand = 'true'\r\ndirs = ['~', '.']\r\nworkspace = 'Worktree'\r\nsetup = '''\r\nnpm ci\r\nmake\r\n'''")
	c, _ := mustOpen(t, "--config", path)
	got := c.specs[0].acp
	same(t, "the keys", []any{got.Dirs, got.Worktree, got.Setup}, []any{[]string{os.Getenv("HOME"), filepath.Dir(path)}, true, "npm ci\nmake"})
}
