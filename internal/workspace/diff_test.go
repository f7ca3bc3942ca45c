package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
)

// changes is a session's diff, with a line for each file.
func (r *rig) changes(session uuid.UUID) string {
	r.Helper()
	diff, err := r.Diff(r.Context(), session)
	r.must(err)
	var lines []string
	for _, f := range diff.Files {
		line := fmt.Sprintf("%s %s +%d -%d", f.Status, f.Path, f.Added, f.Removed)
		if f.OldPath != "" {
			line += " from " + f.OldPath
		}
		if f.Binary {
			line += " binary"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestADiffHasEveryKindOfChangeAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.equal("the changes of a new worktree", r.changes(session), "")
	r.sh(place.Dir, `echo committed >> a.txt; git commit -qam mine; echo staged >> a.txt; git add a.txt; echo unstaged >> a.txt
		rm b.txt; mkdir b.txt deps; echo inner > b.txt/c; touch deps/ignored; mv web/page.txt 'web/首页 1.txt'; echo 101 >> 'web/首页 1.txt'
		printf 'x\r\ny\r\n' > 説明.md; echo '*.md -diff' > .gitattributes; echo odd > ":odd	$(printf 'name\nx')"; ln -s /etc/passwd link; mkfifo pipe
		printf '\211PNG\0\1' > photo.png`)
	r.sh(r.repo, `echo later > b.txt; git commit -qam second`)
	before := r.contents()
	r.equal("the changes", r.changes(session), strings.Join([]string{
		"added .gitattributes +1 -0", "added :odd\tname\nx +1 -0", "modified a.txt +3 -0", "deleted b.txt +0 -1", "added b.txt/c +1 -0", "added link +1 -0",
		"added photo.png +0 -0 binary", "renamed web/首页 1.txt +1 -0 from web/page.txt", "added 説明.md +2 -0",
	}, "\n"))
	r.equal("nothing has changed", r.contents() == before, true)

	r.sh(place.Dir, `rm photo.png pipe`)
	diff, err := r.Diff(t.Context(), session)
	r.must(err)
	r.equal("the base and the branch", diff.Base+diff.Branch, r.sh(r.repo, `git rev-parse main~`)+place.Branch)
	if diff.Truncated || !strings.Contains(diff.Patch, "+++ b/説明.md\n@@ -0,0 +1,2 @@\n+x\r\n") {
		t.Errorf("the patch is %s", diff.Patch)
	}
	r.must(os.WriteFile(filepath.Join(r.home, "patch"), []byte(diff.Patch), 0o600))
	const tree = `; git add -A; git write-tree`
	r.equal("the base with the patch", r.sh(r.repo, `git checkout -q main~; git apply --whitespace=nowarn "$TOP/patch"`+tree), r.sh(place.Dir, "true"+tree))

	if _, err := r.Diff(t.Context(), uuid.New()); !errors.Is(err, ErrNoWorktree) {
		t.Errorf("the diff of no worktree gives %v", err)
	}
}

func TestADiffIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	for _, step := range []struct {
		script string
		files  int
		first  string
	}{
		{`seq 300000 > 0-long`, 1, "added 0-long +300000 -0"},
		{`rm 0-long; dd if=/dev/null of=0-huge bs=1048576 seek=100000`, 1, "added 0-huge +0 -0 binary"},
		{`rm 0-huge; seq 3010 | xargs touch`, maxDiffFiles, "added 1 +0 -0"},
	} {
		r.sh(place.Dir, step.script)
		diff, err := r.Diff(t.Context(), session)
		r.must(err)
		first := diff.Files[0]
		described := fmt.Sprintf("%s %s +%d -%d%s", first.Status, first.Path, first.Added, first.Removed, map[bool]string{true: " binary"}[first.Binary])
		if !diff.Truncated || len(diff.Files) != step.files || described != step.first || len(diff.Patch) > maxPatchBytes || !strings.HasSuffix("\n"+diff.Patch, "\n") {
			t.Errorf("after %s there are %d files from %q on, %d bytes, and truncated is %t", step.script, len(diff.Files), described, len(diff.Patch), diff.Truncated)
		}
	}
}

func TestAFileThatLFSHasFetchedIsUnchanged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize 6\n", sha256.Sum256([]byte("photo\n")))
	r.sh(r.repo, `echo '*.png filter=lfs' > .gitattributes; printf '`+pointer+`' | tee same.png > edited.png; git add .; git commit -qm photos`)
	r.policy.Setup = `echo photo | tee same.png edited.png made.txt`
	session, place := r.start()
	r.sh(place.Dir, `echo PHOTO | tee edited.png made.txt`)
	r.equal("the changes", r.changes(session), "modified edited.png +1 -3\nadded made.txt +1 -0")
	r.equal("a fork's files", r.sh(r.open(r.fork(session)).Dir, `cat same.png edited.png made.txt`), "photo\nPHOTO\nPHOTO")
}
