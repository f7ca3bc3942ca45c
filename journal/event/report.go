package event

// PlanEntry is one task of an agent's plan, in the agent's own words.
type PlanEntry struct {
	Content  string `json:"content"`
	Status   string `json:"status"`            // pending, in_progress or completed
	Priority string `json:"priority,omitzero"` // high, medium or low
}

// Diff is a change to a file. Its texts are the whole file or only the part that changes, as the agent chooses.
type Diff struct {
	Path    string `json:"path"`
	OldText string `json:"old_text"` // empty for a new file
	NewText string `json:"new_text"`

	SkippedLines int  `json:"skipped_lines,omitzero"` // unchanged ones that are left out in front of both texts
	Truncated    bool `json:"truncated,omitzero"`     // some of the change is left out, or further files are
}
