package workspace

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
)

func TestAFolderMustBeUnderTheDirs(t *testing.T) {
	r := newRig(t)
	t.Setenv("HOME", r.home)
	r.sh(r.home, `mkdir -p src-other secret/inner 'src/--force' 'src/$(touch ran)'; ln -s ../secret/inner src/out; ln -s 'src/my shop' in`)
	r.policy.Worktree = false
	src := filepath.Join(r.home, "src")
	for chosen, want := range map[string]string{
		"": r.repo, r.repo + "/": r.repo, "my shop": r.repo, "~/src/my shop/web/..": r.repo, r.home + "/in": r.repo, src: src,
		"--force": src + "/--force", "$(touch ran)": src + "/$(touch ran)",
	} {
		place, err := r.Open(t.Context(), r.request(uuid.New(), Choice{Dir: chosen}))
		r.must(err)
		r.equal(chosen, place, Place{Dir: want})
	}
	for _, chosen := range []string{"/", "~", "..", src + "-other", src + "/../secret", "out", "out/..", "missing", "my shop/a.txt", "a\x00b"} {
		_, err := r.Open(t.Context(), r.request(uuid.New(), Choice{Dir: chosen}))
		r.refused(err, "dir", "under one of the agent's dirs")
	}
	r.policy.Dirs = nil
	r.refused(r.policy.Admit(t.Context(), Choice{Dir: r.repo}), "dir", "under one of")
}

func TestWhatCannotHaveAWorktreeIsToldWhy(t *testing.T) {
	r := newRig(t)
	r.sh(r.home, `mkdir src/plain "$REPO/untracked"; git init -q --template= src/empty`)
	before := r.contents()
	try := func(choice Choice) error {
		_, err := r.Open(t.Context(), r.request(uuid.New(), choice))
		return err
	}
	r.refused(try(Choice{Dir: "plain"}), "dir", "not in a git repository")
	r.refused(try(Choice{Dir: "empty"}), "dir", "no commit yet")
	r.refused(try(Choice{Dir: "my shop/untracked"}), "dir", "no committed file")
	for _, base := range []string{"nowhere", "--all", "--output=ran", "^main", "main..main", "main^{tree}", "$(touch ran)", "main;touch ran"} {
		r.refused(try(Choice{Base: base}), "base", "no branch, tag or commit")
	}
	t.Setenv("PATH", t.TempDir())
	r.refused(try(Choice{}), "", "git, which is not on the server's PATH")
	r.equal("nothing has changed", r.contents() == before, true)
}

func TestTenSessionsStartAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.policy.Setup = `mkdir -p deps && echo "$TURNLOG_SESSION_ID" >> deps/for`
	var starts sync.WaitGroup
	for range 10 {
		starts.Go(func() {
			session := uuid.New()
			place, err := r.Open(t.Context(), r.request(session, Choice{}))
			if err != nil {
				t.Error(err)
				return
			}
			r.equal("the second place", r.open(session), place)
			r.equal("the worktree", r.sh(place.Dir, `git status -sb; cat a.txt deps/for`), "## turnlog/"+session.String()[:8]+"\none\n"+session.String())
			r.sh(place.Dir, `cp deps/for a.txt`)
			r.delete(session)
			r.equal("the branch's file", r.sh(r.repo, `git show `+place.Branch+`:a.txt`), session.String())
		})
	}
	starts.Wait()
	r.equal("the repository", r.sh(r.repo, `git status -sb; git fsck --no-dangling; git worktree list | grep -c .; ls "$TOP/data/worktrees"`), "## main\n1")
	r.equal("the log", r.logged.String(), "")
}

func TestASessionStartsFromItsBaseAndInItsSubfolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sh(r.repo, `git tag -am old 版本1; echo later > web/page.txt; git commit -qam second`)
	r.policy.Setup = `cat "$TURNLOG_SOURCE_DIR/page.txt" > ran-here`
	session, choice := uuid.New(), Choice{Dir: "my shop/web", Base: "版本1"}
	place, err := r.Open(t.Context(), r.request(session, choice))
	r.must(err)
	r.equal("the files", r.sh(place.Dir, `tail -1 page.txt; cat ran-here ../a.txt`), "100\nlater\none")

	r.sh(place.Dir, `cd ..; rm -r web; ln -s "$TOP" web`)
	_, err = r.Open(t.Context(), r.request(session, choice))
	r.refused(err, "", "has become a link")
}

func TestASetupThatFailsLeavesNothingAndIsTriedAgain(t *testing.T) {
	r := newRig(t)
	t.Setenv("MODEL_KEY", "hush")
	r.policy.Environment.Secrets = []string{"hush"}
	r.policy.Setup = `echo "no lock file$MODEL_KEY"; test -f lock || exit 3`
	session := uuid.New()
	_, err := r.Open(t.Context(), r.request(session, Choice{}))
	r.refused(err, "", "exit code 3. The end of its output is in worktrees/"+session.String()+".log")
	r.equal("what is left", r.sh(r.repo, `git branch; git worktree list | grep -c .; cat "$TOP"/data/worktrees/*`), "* main\n1\nno lock file")

	r.sh(r.repo, `touch lock; git add lock; git commit -qm lock`)
	r.open(session)

	r.policy.Setup, r.policy.SetupTimeout = "sleep 600", 50*time.Millisecond
	_, err = r.Open(t.Context(), r.request(uuid.New(), Choice{}))
	r.refused(err, "", "did not finish in 50ms")
}

func TestAForkRunsTheSetupBeforeItTakesItsSourcesFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.policy.Setup = `mkdir deps; cat a.txt b.txt > deps/saw`
	source, from := r.start()
	r.sh(from.Dir, `echo committed > a.txt; git commit -qam mine; echo uncommitted > b.txt; echo new > 新しい.txt; rm -r web; touch deps/ignored`)
	const state = `git -c core.quotePath=false status -s; git log --format=%s; cat a.txt b.txt`
	want := r.sh(from.Dir, state)

	fork := r.fork(source)
	r.equal("the source", r.sh(from.Dir, state), want)
	second := r.fork(fork)
	r.sh(from.Dir, `echo afterwards > b.txt`)
	r.delete(source)
	r.sh(r.repo, `git commit -q --allow-empty -m moved; git gc -q --prune=now`)
	r.restart()
	diff, err := r.Diff(t.Context(), fork)
	r.must(err)
	r.equal("the files of a fork that has had no turn", len(diff.Files), 4)

	for _, session := range []uuid.UUID{fork, second} {
		place := r.open(session)
		r.equal("the fork", r.sh(place.Dir, state), want)
		r.equal("its setup", r.sh(place.Dir, `git branch --show-current; ls deps; cat deps/saw`), place.Branch+"\nsaw\none\ntwo")
	}
}

func TestAForkThatIsNotStoredLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source, place := r.start()
	fork := uuid.New()
	discard, err := r.Fork(t.Context(), source, r.request(fork, Choice{}))
	r.must(err)
	discard()
	r.equal("the branches", r.sh(r.repo, `git branch --format='%(refname:short)'`), "main\n"+place.Branch)
	r.equal("it has a note", r.Has(fork), false)
}

func TestDeletingCommitsUnderAnIdentityOfItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sh(r.repo, `mkdir .git/info; echo .env > .git/info/exclude; echo '*.key' > ../ignore; git config core.excludesFile "$TOP/src/ignore"`)
	session, place := r.start()
	r.sh(place.Dir, `git update-index --split-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo hidden | tee a.txt > b.txt
		mkdir -p deps/cache; touch .env id.key deps/forced deps/cache/x ./--all; git add -f deps/forced; chmod 500 deps/cache
		mv web site; ln -s site web; rm .git`)
	r.delete(session)
	r.equal("the commit", r.sh(r.repo, `git show --format='%an %cn' --name-status --no-renames `+place.Branch),
		"Turnlog Turnlog\n\nA\t--all\nM\ta.txt\nM\tb.txt\nA\tdeps/forced\nA\tsite/page.txt\nA\tweb\nD\tweb/page.txt")
	r.equal("the worktree is there", exists(place.Dir), false)

	session, place = r.start()
	r.delete(session)
	r.equal("the history of a session that changed nothing", r.sh(r.repo, `git log --format=%s `+place.Branch), "first")
}

func TestAWorktreeStaysIfWorkWouldBeLost(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for script, why := range map[string]string{
		`git checkout -q -b elsewhere`:                                   "HEAD has left",
		`git checkout -q --detach`:                                       "HEAD has left",
		`git symbolic-ref $(git symbolic-ref HEAD) refs/heads/main`:      "HEAD has left",
		`git init -q --template= lib; touch lib/work`:                    "repository of its own",
		`git init -q --template= web`:                                    "repository of its own",
		`git worktree add -q --detach deps/helper`:                       "another worktree",
		`mkdir .GIT; touch .GIT/work`:                                    ".GIT/work",
		`rm .git; git init -q --template=`:                               "repository of its own",
		`touch "$REPO/.git/$(git symbolic-ref HEAD).lock"`:               "could not be committed",
		`here=$PWD; cd ..; mv "$here" moved; ln -s "$PWD/moved" "$here"`: "become a link",
	} {
		session, place := r.start()
		r.sh(place.Dir, "echo work > a.txt; "+script)
		r.logged.Reset()
		r.delete(session)
		r.delete(session) // as at the next start
		if log := r.logged.String(); !strings.Contains(log, why) || !strings.Contains(log, place.Dir) {
			t.Errorf("after %s the log says %s", script, log)
		}
		r.equal("the work", r.sh(place.Dir, `cat a.txt`), "work")
	}
	r.equal("main", r.sh(r.repo, `git log --format=%s main`), "first")
}

func TestADeletionThatWasCutOffIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	early, earlyPlace := r.start()
	late, latePlace := r.start()
	kept, keptPlace := r.start()
	for _, place := range []Place{earlyPlace, latePlace, keptPlace} {
		r.sh(place.Dir, `echo work > a.txt`)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.Retire(ended, early, func() bool { return true })

	// This one was cut off half way through the removal of its files.
	n, err := r.readNote(late)
	r.must(err)
	r.sh(latePlace.Dir, `git commit -qam kept; rm -r a.txt web; mkdir ../scratch-1`)
	n.Stage = saved
	r.must(r.writeNote(late, n))

	r.restart()
	sessions, err := r.Recover()
	r.must(err)
	for _, session := range sessions {
		r.Retire(t.Context(), session, func() bool { return session != kept })
	}
	for _, place := range []Place{earlyPlace, latePlace} {
		r.equal("the branch's changes", r.sh(r.repo, `git diff --name-status main `+place.Branch), "M\ta.txt")
	}
	r.equal("what is left", r.sh(r.root, `ls`), kept.String()+"\n"+kept.String()+".json")
}

func TestASessionThatComesBackGoesOnFromItsBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.sh(place.Dir, `echo work > a.txt`)
	r.delete(session)
	r.sh(r.repo, `echo later > b.txt; git commit -qam second`)

	again := r.request(session, Choice{})
	again.HasPast = true
	got, err := r.Open(t.Context(), again)
	r.must(err)
	r.equal("the place", got, place)
	r.equal("the changes", r.changes(session), "modified a.txt +1 -1")

	r.must(os.RemoveAll(place.Dir))
	r.equal("the place after its folder was removed", r.open(session), place)
	r.equal("the work", r.sh(place.Dir, `cat a.txt`), "work")

	// A new session does not take a branch for its own because their ids begin alike.
	twin := session
	twin[15]++
	other := r.open(twin)
	r.equal("the twin", other.Branch+" "+r.sh(other.Dir, `cat a.txt`), "turnlog/"+twin.String()[:13]+" one")
}

func TestARepositoryWithSHA256AndTheDataFolderInside(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sh(r.home, `git init -q --object-format=sha256 --template=; echo /src > .gitignore; git add .; git commit -qm first`)
	r.policy.Dir = r.home
	session, place := r.start()
	r.sh(place.Dir, `echo new > file`)
	r.equal("the changes", r.changes(session), "added file +1 -0")
	r.equal("the repository's status", r.sh(r.home, `git status -s`), "")
	r.delete(session)
	r.equal("the branch's file", r.sh(r.home, `git show `+place.Branch+`:file`), "new")
}

func TestACopyOfTheDataFolderLeavesTheBranchAloneUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.sh(r.home, `cp -R data copy`)
	r.root = filepath.Join(r.home, "copy", "worktrees")
	_, err := r.Recover()
	r.must(err)
	r.sh(r.path(session), `echo copied > a.txt`)
	r.delete(session)
	r.equal("the branch's file", r.sh(r.repo, `git show `+place.Branch+`:a.txt`), "one")

	r.sh(r.path(session), `rm -r "$TOP/data"; git worktree repair`)
	r.delete(session)
	r.equal("the branch's file", r.sh(r.repo, `git show `+place.Branch+`:a.txt`), "copied")
}

func TestASessionThatComesBackLeavesABranchThatIsCheckedOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.sh(place.Dir, `echo work > a.txt`)
	r.delete(session)
	r.sh(r.repo, `git checkout -q `+place.Branch)
	again, err := r.Open(t.Context(), Request{Session: session, Policy: r.policy, Choice: Choice{Base: "main"}, HasPast: true})
	r.must(err)
	r.equal("its branch and work", again.Branch+" "+r.sh(again.Dir, `cat a.txt`), "turnlog/"+session.String()[:13]+" work")
}
