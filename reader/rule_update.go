package reader

import (
	"cmp"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// The limits of a session's description, in bytes or entries.
const (
	maxIDBytes       = 255 // an owner, a name or a key of metadata
	maxTitleBytes    = 1024
	maxMetadata      = 32
	maxMetadataBytes = 512
)

func init() {
	define(rule{quiet: true, check: checkUpdate, apply: update}, event.SessionUpdated)
	define(rule{note: noteInstructions}, event.InstructionsSaved)
}

func noteInstructions(s *State, seq uint64, _ event.Type) {
	s.revise(func(r *revisions) { r.settings.instructions = seq })
}

// settingsAt points at the records that hold a session's settings.
type settingsAt struct{ instructions, others uint64 }

func isText(text string, limit int) bool { return len(text) <= limit && utf8.ValidString(text) }

func checkUpdate(_ *Machine, e *event.Event) string {
	for key, value := range e.Metadata {
		if key == "" || !isText(key, maxIDBytes) || !isText(value, maxMetadataBytes) {
			return "metadata: a key has 1 to 255 bytes of text, and a value up to 512"
		}
	}
	return cmp.Or(
		unless(len(e.Metadata) <= maxMetadata, "metadata: there may be 32 keys"),
		unless(e.Title == nil || isText(*e.Title, maxTitleBytes), "title: it may have 1,024 bytes of text"),
		unless(e.Settings == nil || e.Settings.Instructions == "", "settings: instructions are never part of an event"))
}

// update takes the fields that e has. Each holds its whole new value.
func update(s *State, seq uint64, e *event.Event) error {
	if e.Title != nil {
		s.Title = *e.Title
	}
	if e.Archived != nil {
		s.Archived = *e.Archived
	}
	if e.Metadata != nil {
		if s.Metadata = e.Metadata; len(e.Metadata) == 0 {
			s.Metadata = nil
		}
	}
	if e.Settings != nil {
		s.revise(func(r *revisions) { r.settings.others = seq })
	}
	return nil
}

// Settings reads the settings in a session's state: those that its next turn will get.
func (r *Reader) Settings(session uuid.UUID, state *State) (settings event.Settings, err error) {
	if at := state.revisions().settings.others; at != 0 {
		updated, err := r.Event(session, at)
		if err != nil || updated.Settings == nil {
			return settings, err
		}
		settings = *updated.Settings
	}
	if at := state.revisions().settings.instructions; at != 0 {
		saved, err := r.journal.Get(Stream(session), at)
		if settings.Instructions = string(saved.Data); err != nil {
			return settings, named(session, err)
		}
	}
	return settings, nil
}

// AtTurnStart is s with the settings that its open turn started with.
func (s *State) AtTurnStart() *State {
	earlier := *s
	earlier.revise(func(r *revisions) { r.settings = r.turnSettings })
	return &earlier
}
