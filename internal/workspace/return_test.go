package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
)

func TestAPersonsCommitsOnAWaitingBranchAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source, from := r.start()
	r.sh(from.Dir, `echo work > a.txt`)
	mended, watched := r.fork(source), r.fork(source)
	r.sh(r.repo, `git checkout -q `+branchNames(mended)[0]+`; echo mine > b.txt; git commit -qam mine; git checkout -q `+branchNames(watched)[0])
	for _, session := range []uuid.UUID{r.fork(mended), mended} {
		r.equal("the files", r.sh(r.open(session).Dir, `git log -1 --format=%s; cat a.txt b.txt`), "mine\nwork\nmine")
	}
	r.equal("the files beside a checkout", r.sh(r.open(watched).Dir, `cat a.txt`), "work")
	r.equal("that checkout's changes", r.sh(r.repo, `git status -s`), "")

	late := r.fork(source)
	r.policy.Setup = `cd "$TURNLOG_SOURCE_DIR"; b=` + branchNames(late)[0] + `
		git branch -f $b $(git -c user.name=A -c user.email=a@example.com commit-tree -p $b -m meanwhile "$b^{tree}")`
	_, err := r.Open(t.Context(), r.request(late, Choice{}))
	r.refused(err, "", "its branch was changed")
	r.policy.Setup = ""
	r.equal("a commit made during the setup", r.sh(r.open(late).Dir, `git log -1 --format=%s`), "meanwhile")
}

func TestAForkThatWasCutOffAtItsLastStepKeepsItsFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source, from := r.start()
	r.sh(from.Dir, `echo work > a.txt`)
	fork := r.fork(source)
	before, err := r.readNote(fork)
	r.must(err)
	r.open(fork)
	r.must(r.writeNote(fork, before))
	r.equal("its changes", r.sh(r.open(fork).Dir, `git status -s`), " M a.txt")
}

func TestAfterARestoreASessionAndItsForkGoOnFromItsBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.sh(place.Dir, `echo work > a.txt; git commit -qam work`)
	for range len(branchNames(session)) + 1 {
		r.must(os.RemoveAll(r.root)) // A backup has no worktrees, and git still lists the lost ones.
		fork := Request{Session: uuid.New(), Policy: r.policy, HasPast: true}
		_, err := r.Fork(t.Context(), session, fork)
		r.must(err)
		r.equal("the fork's work", r.sh(r.open(fork.Session).Dir, `cat a.txt`), "work")

		again, err := r.Open(t.Context(), Request{Session: session, Policy: r.policy, HasPast: true})
		r.must(err)
		r.equal("the place", again, place)
	}
}

func TestAMovedDataFolderKeepsItsWorktrees(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	session, place := r.start()
	r.sh(r.home, `echo work > "`+place.Dir+`/a.txt"; mv data moved`)
	r.root = filepath.Join(r.home, "moved", "worktrees")
	_, err := r.Recover()
	r.must(err)
	r.sh(r.repo, `git worktree prune`)
	r.equal("the changes", r.sh(r.open(session).Dir, `git status -s`), " M a.txt")

	r.sh(r.home, `mv src elsewhere`)
	_, err = r.Diff(t.Context(), session)
	r.refused(err, "", "has been moved")
	r.delete(session)
	r.sh(r.home, `mv elsewhere src`)
	r.delete(session)
	r.equal("the branch's file", r.sh(r.repo, `git show `+place.Branch+`:a.txt; git worktree list | grep -c .`), "work\n1")
}
