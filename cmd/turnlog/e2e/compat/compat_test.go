//go:build e2e

// Package compat checks that programs written against the release still compile.
package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const release = "5494e11ec2ce765e9e95b27f4f42a4b5fb33e90a"

func TestReleasedNamesKeepWorking(t *testing.T) {
	root, released, archive := harness.Path(t, "."), t.TempDir(), filepath.Join(t.TempDir(), "release.tar")
	if git := harness.Finish(t, harness.Command(harness.Program(t, "git"), "-C", root, "archive", "-o", archive, release)); git.Code != 0 {
		harness.Missing(t, "this test needs a clone with the release in its history: %s", git.Stderr)
	}
	harness.Must(t, harness.Command("tar", "-xf", archive, "-C", released).Run())
	for _, change := range breaks(t, released, root) {
		t.Error(change)
	}
}

func TestBreaksAreFound(t *testing.T) {
	const (
		moved   = `import "` + harness.Module + `/internal/moved"; `
		usesT   = `import "` + harness.Module + `/p"; func F(p.T) {}`
		fieldA  = "type T struct{ A int }"
		methodM = fieldA + "; func (T) M() {}"
	)
	type module = map[string]string // the source of each package
	for name, c := range map[string]struct {
		old, new module
		want     string
	}{
		"a new name":                 {module{"p": fieldA}, module{"p": methodM}, ""},
		"a change that none can see": {module{"p": "", "internal/moved": fieldA}, module{"p": ""}, ""},
		"a move with an alias": {
			module{"p": methodM, "q": usesT},
			module{"p": moved + "type T = moved.U", "q": usesT, "internal/moved": "type U struct{ A, B int }; func (U) M() {}"}, "",
		},
		"a removed name":            {module{"p": fieldA}, module{"p": ""}, "T: removed"},
		"a removed package":         {module{"p": "", "q": ""}, module{"p": ""}, "/q: removed"},
		"a new argument":            {module{"p": "func F() {}"}, module{"p": "func F(int) {}"}, "F: changed"},
		"an interface's new method": {module{"p": "type I interface{}"}, module{"p": "type I interface{ M() }"}, "I.M: added"},
		"an incomparable struct":    {module{"p": fieldA}, module{"p": "type T struct{ A int; B []int }"}, "comparable"},
		"a method lost in a move":   {module{"p": methodM}, module{"p": moved + "type T = moved.T", "internal/moved": fieldA}, "T.M: removed"},
		"two types made one": {
			module{"p": fieldA, "q": fieldA},
			module{"p": moved + "type T = moved.T", "q": moved + "type T = moved.T", "internal/moved": fieldA}, "T: changed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(breaks(t, writeModule(t, c.old), writeModule(t, c.new)), "\n")
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("found %q, want %q", got, c.want)
			}
		})
	}
}

func writeModule(t *testing.T, sources map[string]string) (dir string) {
	files := fstest.MapFS{"go.mod": {Data: []byte("module " + harness.Module + "\ngo 1.26\n")}}
	for pkg, source := range sources {
		files[pkg+"/source.go"] = &fstest.MapFile{Data: []byte("package " + filepath.Base(pkg) + "; " + source)}
	}
	dir = t.TempDir()
	harness.Must(t, os.CopyFS(dir, files))
	return dir
}
