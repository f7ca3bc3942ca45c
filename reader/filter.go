package reader

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Filter picks the sessions that match all of its fields. A zero field matches any session.
type Filter struct {
	Owner, Agent, Name string
	State              Phase
	Archived           *bool
	Metadata           map[string]string
	IDPrefix           string // the start of the session's id, in lower case
}

// Matches reports whether f picks a session.
func (f *Filter) Matches(s *Session) bool {
	for key, wanted := range f.Metadata {
		if value, ok := s.Metadata[key]; !ok || value != wanted {
			return false
		}
	}
	return isAnyOr(f.Owner, s.Owner) && isAnyOr(f.Agent, s.Agent) && isAnyOr(f.Name, s.Name) && isAnyOr(f.State, s.State) &&
		(f.Archived == nil || *f.Archived == s.Archived) && (f.IDPrefix == "" || strings.HasPrefix(s.SessionID.String(), f.IDPrefix))
}

func isAnyOr[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }

// listing chooses the list that holds all of f's sessions and, as a rule, the fewest others. For an owner it is
// always a list of that owner's, so that neither a cursor nor the time taken says anything of other sessions.
func (f *Filter) listing() journal.Listing {
	l := journal.Listing{Kind: event.SessionStream}
	switch archived := f.Archived != nil && *f.Archived; {
	case f.Owner != "" && f.Name != "":
		l.Label = ownedNamedList.label(f.Owner, f.Name)
	case f.Owner != "" && archived:
		l.Label = ownedArchivedList.label(f.Owner)
	case f.Owner != "":
		l.Label = ownedList.label(f.Owner)
	case f.IDPrefix != "":
		const lowest = "00000000-0000-0000-0000-000000000000"
		l.Order = journal.ByID
		l.From.ID, _ = uuid.Parse(f.IDPrefix + lowest[min(len(f.IDPrefix), len(lowest)):]) // A malformed prefix matches nothing from any start.
	case f.Name != "":
		l.Label = namedList.label(f.Name)
	case f.State == WaitingOnGate:
		l.Label = waitingList.label()
	case len(f.Metadata) > 0:
		key := slices.Min(slices.Collect(maps.Keys(f.Metadata)))
		l.Label = metadataList.label(key, f.Metadata[key])
	case archived:
		l.Label = archivedList.label()
	}
	return l
}
