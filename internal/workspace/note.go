package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/uuid"
)

const noteSuffix = ".json"

// stage is how far a worktree has come.
type stage string

const (
	planned stage = "planned" // it has a branch, and no agent has worked in whatever there is of its folder
	ready   stage = "ready"
	saved   stage = "saved" // its session is gone and its work is on its branch, so what is left of its folder is to go
	left    stage = "left"  // its session is gone, and it is left to a person
)

// note is what is known of a session's worktree, in a file beside it. It is not in the journal because it must
// outlast the session, and must not travel: no import or replica can point the server at a folder.
type note struct {
	origin
	Stage  stage  `json:"stage"`
	Branch string `json:"branch"`
	GitDir string `json:"git_dir,omitzero"` // has the worktree's HEAD and index
	Seed   *seed  `json:"seed,omitzero"`    // while it is planned
}

// seed is earlier work that a new worktree takes over once its setup has run. Until then its branch is at Files.
type seed struct {
	Head  string `json:"head"`
	Files string `json:"files"` // Head, or a child of it with what was uncommitted
}

// readNote returns nil if the session has none.
func (w *Worktrees) readNote(session uuid.UUID) (*note, error) {
	if w.root == "" {
		return nil, nil
	}
	path := w.path(session) + noteSuffix
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	n := new(note)
	if err := json.Unmarshal(data, n); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// writeNote replaces a note durably, all or nothing.
func (w *Worktrees) writeNote(session uuid.UUID, n *note) error {
	file, err := os.CreateTemp(w.root, scratchPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(n), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), w.path(session)+noteSuffix); err != nil {
		return err
	}
	folder, err := os.Open(w.root)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (w *Worktrees) removeNote(session uuid.UUID) error {
	return os.Remove(w.path(session) + noteSuffix)
}
