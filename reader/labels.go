package reader

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/journal"
)

// sessionList is a family of the journal's lists. Its value is stored.
type sessionList byte

// The comments name what a list's label is made of.
const (
	ownedList         sessionList = 'o' // owner
	ownedNamedList    sessionList = 'N' // owner, name
	ownedArchivedList sessionList = 'A' // owner
	ownedGateList     sessionList = 'G' // owner
	namedList         sessionList = 'n' // name
	metadataList      sessionList = 'm' // key, value
	archivedList      sessionList = 'a'
	waitingList       sessionList = 'w'
	gateList          sessionList = 'g'
)

// label names one list of a family. It holds a hash, so that keys are short and keep no text of a deleted session.
func (l sessionList) label(parts ...string) string {
	if len(parts) == 0 {
		return string(rune(l))
	}
	text := make([]byte, 0, 128)
	for _, part := range parts {
		text = appendText(text, part)
	}
	sum := sha256.Sum256(text)
	return string(rune(l)) + string(sum[:16])
}

// Labels makes s a [journal.Labeller]. A session with no description and no open gate has none, and so pays nothing.
// A change of the labels needs a new snapshotVersion.
func (s *State) Labels() (labels []journal.Label) {
	add := func(when bool, list sessionList, parts ...string) {
		if when {
			labels = append(labels, journal.Label{Name: list.label(parts...)})
		}
	}
	owned := s.Owner != ""
	add(owned, ownedList, s.Owner)
	add(owned && s.Name != "", ownedNamedList, s.Owner, s.Name)
	add(owned && s.Archived, ownedArchivedList, s.Owner)
	add(s.Name != "", namedList, s.Name)
	add(s.Archived, archivedList)
	add(len(s.Gates) > 0, waitingList)
	if len(s.Metadata) > 0 {
		for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
			add(true, metadataList, key, s.Metadata[key])
		}
	}
	for _, gate := range s.Gates {
		if labels = append(labels, journal.Label{Name: gateList.label(), Seq: gate.Seq}); owned {
			labels = append(labels, journal.Label{Name: ownedGateList.label(s.Owner), Seq: gate.Seq})
		}
	}
	return labels
}
