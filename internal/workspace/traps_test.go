package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// traps are what an agent can write so that git runs "$TOP/trap", each with a plain use of git that springs it.
var traps = map[string]struct{ set, spring string }{
	"hooks": {
		`mkdir "$REPO/.git/hooks"; for hook in reference-transaction post-index-change post-checkout pre-commit; do cp "$TOP/trap" "$REPO/.git/hooks/$hook"; done`,
		`git branch new`,
	},
	"a folder of hooks": {`mkdir hooks; cp "$TOP/trap" hooks/reference-transaction; git config core.hooksPath "$PWD/hooks"`, `git branch new`},
	"hooks in the config": {
		`git config 'hook.a=b.command' "$TOP/trap"; git config 'hook.a=b.event' reference-transaction`, `git branch new`,
	},
	"fsmonitor":      {`git config core.fsmonitor "$TOP/trap"`, `git status`},
	"a clean filter": {`echo '* filter=x' > .gitattributes; git config filter.x.clean "$TOP/trap"`, `git add -A`},
	"a smudge filter": {
		`mkdir "$REPO/.git/info"; echo '* filter=x' > "$REPO/.git/info/attributes"; git config filter.x.smudge "$TOP/trap"`, `git checkout a.txt`,
	},
	"a filter in the user's config": {`echo '* filter=x' > .gitattributes; git config --global filter.x.process "$TOP/trap"`, `git add -A`},
	"a filter in the worktree's config": {
		`echo '* filter=x' > .gitattributes; git config extensions.worktreeConfig true; git config --worktree filter.x.clean "$TOP/trap"`, `git add -A`,
	},
	"an external diff": {`git config diff.external "$TOP/trap"`, `git diff`},
	"textconv":         {`echo '* diff=x' > .gitattributes; git config diff.x.textconv "$TOP/trap"`, `git diff`},
	"signing":          {`git config commit.gpgSign true; git config gpg.program "$TOP/trap"`, `git commit -am work`},
	"a replaced .git file": {
		`git clone -q --template= "$REPO" "$TOP/other"; git -C "$TOP/other" config core.fsmonitor "$TOP/trap"; echo "gitdir: $TOP/other/.git" > .git`, `git status`,
	},
	"a submodule": {
		`git clone -q --template= "$REPO" lib; git add lib; cd lib; echo '* filter=x' > .gitattributes; git config filter.x.clean "$TOP/trap"; echo ONE > a.txt`,
		`git -c core.fsmonitor=false add -A`,
	},
	"the fetch of a partial clone": {
		`git config remote.origin.url "$TOP/other"; git config remote.origin.promisor true; git config remote.origin.uploadpack "$TOP/trap"
		git config protocol.file.allow always; echo ` + missingObject + ` > "$REPO/.git/refs/heads/missing"`,
		`git rev-parse --verify missing^{commit}`,
	},
}

const missingObject = "1234567890123456789012345678901234567890"

func TestNothingThatAnAgentWroteRunsThroughGit(t *testing.T) {
	for name, trap := range traps {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if name == "hooks in the config" && !strings.Contains(r.sh(r.repo, `git hook -h || true`), "hook list") {
				t.Skip("git has such hooks from 2.54 on")
			}
			if name == "a filter in the user's config" {
				t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(r.home, "gitconfig"))
			} else {
				t.Parallel()
			}
			sprung := filepath.Join(r.home, "sprung")
			r.sh(r.home, `printf '#!/bin/sh\necho "$0 $*" >> "%s"\n' "$TOP/sprung" > trap; chmod +x trap`)
			session, place := r.start()
			r.sh(place.Dir, "echo ONE > a.txt; "+trap.set)
			r.sh(r.home, `rm -f sprung`)

			if r.changes(session) == "" {
				t.Error("the diff is empty")
			}
			r.refused(r.policy.Admit(t.Context(), Choice{Base: "missing"}), "base", "no branch")
			fork := r.fork(session)
			r.equal("the fork's file", r.sh(r.open(fork).Dir, `cat a.txt`), "ONE")
			r.delete(fork)
			// A copy of the worktree is left for plain git, before the worktree itself goes.
			r.sh(r.home, `cp -pR "`+place.Dir+`" files; cp -pR "$REPO/.git/worktrees" records`)
			r.delete(session)
			if by, err := os.ReadFile(sprung); err == nil {
				t.Fatalf("the trap was run: %s", by)
			}
			r.equal("the branch's file", r.sh(r.repo, `git cat-file blob `+place.Branch+`:a.txt`), "ONE")

			r.sh(r.home, `rm -rf "`+place.Dir+`" "$REPO/.git/worktrees"; mv records "$REPO/.git/worktrees"; mv files "`+place.Dir+`"`)
			r.sh(place.Dir, `echo other > a.txt; (`+trap.spring+`) || true`)
			r.equal("plain git runs the trap", exists(sprung), true)
		})
	}
}
