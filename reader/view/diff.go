package view

// Diff is what a session has changed in its worktree, committed or not.
type Diff struct {
	Base   string        `json:"base" jsonschema:"The commit that the worktree started from."`
	Branch string        `json:"branch"`
	Files  []ChangedFile `json:"files" jsonschema:"By path, and up to 3,000."`
	Patch  string        `json:"patch" jsonschema:"In git's unified form, and up to 1 MiB."`
	// Truncated says that Files or Patch leaves something out.
	Truncated bool `json:"truncated"`
}

// ChangedFile is a file of a [Diff].
type ChangedFile struct {
	Path    string `json:"path" jsonschema:"From the top of the repository."`
	OldPath string `json:"old_path,omitzero" jsonschema:"Of a renamed file."`
	Status  string `json:"status" jsonschema:"One of added, modified, deleted and renamed."`
	Added   int    `json:"added" jsonschema:"Lines."`
	Removed int    `json:"removed" jsonschema:"Lines."`
	Binary  bool   `json:"binary,omitzero" jsonschema:"It is not text, or is too large, so its lines are neither counted nor in the patch."`
}

// The values of [ChangedFile.Status].
const (
	FileAdded    = "added"
	FileModified = "modified"
	FileDeleted  = "deleted"
	FileRenamed  = "renamed"
)
