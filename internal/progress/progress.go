// Package progress is what the server tells a relay of the sessions that build its tasks.
package progress

// Report is how far a session has come.
type Report struct {
	State   string // as in its overview row
	Branch  string // empty unless it has a worktree of its own
	Folder  string // in which it works there: empty for the top, or else a path that ends in a slash
	Files   []File // what it has changed there
	Problem string // why Files could not be read
}

// File is a changed file. Its paths start at the top of the repository.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path,omitzero"`
	Status  string `json:"status"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

// Refusal is a session's refusal of input, for a reason that its owner can be told and can mend.
type Refusal struct{ Reason string }

func (r Refusal) Error() string { return r.Reason }
