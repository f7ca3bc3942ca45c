package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// How many of each job run at once. Further ones wait.
const (
	maxBuilds      = 8
	maxSnapshots   = 4 // for diffs and forks
	maxRetirements = 2
)

// checkTimeout bounds the look at a repository for which a request waits.
const checkTimeout = 30 * time.Second

// Worktrees keeps the sessions' worktrees, each in a folder that has its session's id. It is safe for concurrent use.
type Worktrees struct {
	root string
	log  zerolog.Logger

	// locks are by session, and by repository for its list of worktrees, which git cannot read while it adds to it.
	// A session's is taken first.
	locks                          locks
	builds, snapshots, retirements *semaphore.Weighted
}

// New keeps worktrees in root, which is made when the first is. With no root there can be none.
func New(root string, log zerolog.Logger) (w *Worktrees, err error) {
	w = &Worktrees{
		log:    log,
		builds: semaphore.NewWeighted(maxBuilds), snapshots: semaphore.NewWeighted(maxSnapshots), retirements: semaphore.NewWeighted(maxRetirements),
	}
	if root != "" {
		w.root, err = filepath.Abs(root)
	}
	return w, err
}

func (w *Worktrees) path(session uuid.UUID) string { return filepath.Join(w.root, session.String()) }

// Has reports whether a session has a worktree, or the promise of one.
func (w *Worktrees) Has(session uuid.UUID) bool {
	return w.root != "" && exists(w.path(session)+noteSuffix)
}

// Admit returns the [Problem] that a session would have with a choice, if it would have one.
func (p *Policy) Admit(ctx context.Context, choice Choice) (err error) {
	if !p.Worktree {
		_, err = p.folder(choice.Dir)
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err = p.findOrigin(ctx, choice)
	return err
}

// Request asks for a session's folder.
type Request struct {
	Session uuid.UUID
	Policy  *Policy
	Choice  Choice
	// HasPast says that the session has had turns, as one that was imported has. A branch with its name is then its own.
	HasPast bool
}

// Place is where a session works.
type Place struct {
	Dir    string // with its links resolved
	Branch string // empty if Dir is in no worktree of the session's
}

// Open returns a session's place, and first makes its worktree if that is missing. The choice is checked each time, since
// links, the policy and the origin of a session's settings are not to be relied on. Any error is a [Problem].
func (w *Worktrees) Open(ctx context.Context, req Request) (Place, error) {
	dir, err := req.Policy.folder(req.Choice.Dir)
	isShared := !req.Policy.Worktree && !w.Has(req.Session) // One that has a worktree keeps it, whatever the policy is now.
	if isShared && req.Choice.Dir == "" {
		return Place{Dir: dir}, nil // If the agent's own folder is missing, the agent says so.
	} else if isShared || err != nil {
		return Place{Dir: dir}, err
	}
	place, err := w.openWorktree(ctx, req)
	return place, explain(err, "", "git could not make its worktree; the server's log has the cause")
}

func (w *Worktrees) openWorktree(ctx context.Context, req Request) (Place, error) {
	unlock, err := w.locks.lock(ctx, req.Session)
	if err != nil {
		return Place{}, err
	}
	defer unlock()
	n, err := w.readNote(req.Session)
	switch {
	case err != nil:
	case n == nil || n.Stage == planned || n.Stage == saved || !exists(w.path(req.Session)):
		n, err = w.create(ctx, req, n)
	case n.Stage == left: // The session was deleted, and has been imported again.
		n.Stage = ready
		err = w.writeNote(req.Session, n)
	}
	if err != nil {
		return Place{}, err
	}
	dir, err := w.folderIn(req.Session, n.Prefix)
	return Place{dir, n.Branch}, err
}

// folderIn returns a folder of a session's worktree, and refuses a link that leads out of that.
func (w *Worktrees) folderIn(session uuid.UUID, prefix string) (string, error) {
	root, rootErr := realFolder(w.root)
	dir, err := realFolder(filepath.Join(w.path(session), prefix))
	if err = cmp.Or(rootErr, err); err == nil && !holds(filepath.Join(root, session.String()), dir) {
		err = errors.New("it leads to " + dir)
	}
	return dir, explain(err, "", "the folder is gone from the worktree, or has become a link")
}

// makeRoot also hides the worktrees from a repository that the data folder lies in.
func (w *Worktrees) makeRoot() error {
	if w.root == "" {
		return &Problem{Reason: "the embedding program has given the registry no folder for worktrees"}
	}
	if err := os.MkdirAll(w.root, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.root, ".gitignore"), []byte("*\n"), 0o600)
}

// withList runs a command that reads or changes a repository's list of worktrees.
func (w *Worktrees) withList(ctx context.Context, r *repository, command func() error) error {
	unlock, err := w.locks.lock(ctx, r.dir)
	if err != nil {
		return err
	}
	defer unlock()
	return command()
}
