package reader

import (
	"encoding/json"

	"github.com/turnlog/turnlog/journal/event"
)

func init() { define(rule{inTurn: true, decode: decodeFolder}, event.FolderSaved) }

// folder is where a session last worked. It is only for display: no folder is opened because it is named here.
type folder struct{ Dir, Branch string }

// decodeFolder makes the change itself, since the record is no event.
func decodeFolder(s *State, data []byte) (*event.Event, error) {
	var saved folder
	err := json.Unmarshal(data, &saved)
	s.revise(func(r *revisions) { r.folder = saved })
	return nil, err
}

// Folder returns where the session last worked, if its agent gives sessions folders, and its branch if that is a worktree.
func (s *State) Folder() (dir, branch string) {
	if s.revised == nil {
		return "", ""
	}
	return s.revised.folder.Dir, s.revised.folder.Branch
}
