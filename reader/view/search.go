package view

import "github.com/google/uuid"

// Found is the result of a search.
type Found struct {
	Hits     []Hit `json:"hits" jsonschema:"The best come first."`
	Complete bool  `json:"complete" jsonschema:"False if hits may be missing, as while the index is being built."`
}

// Hit is a title or a message that has all the words of a search.
type Hit struct {
	SessionID  uuid.UUID `json:"session_id"`
	Title      string    `json:"title" jsonschema:"The session's."`
	JournalSeq uint64    `json:"journal_seq" jsonschema:"The event that holds the text."`
	In         string    `json:"in" jsonschema:"Either title or message."`
	Snippet    string    `json:"snippet" jsonschema:"One line of plain text around the matches."`
	Matches    []Match   `json:"matches" jsonschema:"In order, and never overlapping."`
}

// Match is a place in a snippet. It counts Unicode code points from 0, and End is the first that is not part of it.
type Match struct {
	Start int `json:"start" jsonschema:"In Unicode code points of the snippet, from 0."`
	End   int `json:"end" jsonschema:"The first code point after the match."`
}
