package registry

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Changes change a session's description. What is nil or not named stays as it is.
type Changes struct {
	Title    *string // an empty one is replaced by that of the next input
	Archived *bool
	Metadata map[string]*string // nil removes a key
	// Settings are by their names in the JSON of [event.Settings], and null removes one.
	Settings map[string]json.RawMessage
}

// Update changes a session, live or stored. New settings count from its next turn.
func (r *Registry) Update(ctx context.Context, id uuid.UUID, changes Changes, origin Origin) error {
	_, err := r.once(origin, "update "+id.String(), func(c claim) (Receipt, error) {
		return Receipt{}, r.with(ctx, id, func(s *session) error { return s.update(ctx, changes, c) })
	})
	return err
}

func (s *session) update(ctx context.Context, changes Changes, c claim) (err error) {
	if err := s.load(); err != nil {
		return err
	}
	var settings event.Settings
	if len(changes.Settings) > 0 {
		if settings, err = s.registry.reader.Settings(s.id, s.state); err != nil {
			return err
		}
	}
	b := s.batch()
	if err := s.addChanges(b, settings, changes); err != nil {
		return err
	}
	if err := s.admitFolder(ctx, settings, changes); err != nil {
		return err
	}
	if len(b.records) > 0 {
		if err := s.registry.journal.Room(); err != nil {
			return err
		}
	}
	c.record(b, Receipt{SessionID: s.id})
	return s.commit(ctx, b)
}

// addChanges adds a SessionUpdated to b, unless there are no changes. current are the settings so far.
func (s *session) addChanges(b *batch, current event.Settings, changes Changes) error {
	e := event.Event{Type: event.SessionUpdated, Title: changes.Title, Archived: changes.Archived}
	if len(changes.Metadata) > 0 {
		e.Metadata = map[string]string{}
		maps.Copy(e.Metadata, b.after.Metadata)
		for key, value := range changes.Metadata {
			if delete(e.Metadata, key); value != nil {
				e.Metadata[key] = *value
			}
		}
	}
	if len(changes.Settings) > 0 {
		settings, err := changeSettings(s.agent, current, changes.Settings)
		if err != nil {
			return err
		}
		b.addSettings(&e, current, settings)
	}
	if e.Title != nil || e.Archived != nil || e.Metadata != nil || e.Settings != nil {
		b.add(e)
	}
	return asFieldError(b.err)
}

// addSettings puts settings into a SessionUpdated, all but new instructions, which go to b.
func (b *batch) addSettings(updated *event.Event, current, settings event.Settings) {
	if updated.InstructionsChanged = settings.Instructions != current.Instructions; updated.InstructionsChanged {
		b.addPrivate(event.InstructionsSaved, "", []byte(settings.Instructions))
	}
	settings.Instructions = ""
	updated.Settings = &settings
}

// asFieldError blames the request for a broken rule that begins with the name of a field.
func asFieldError(err error) error {
	if broken, ok := errors.AsType[brokenRule](err); ok {
		if field, reason, named := strings.Cut(broken.rule.Error(), ": "); named {
			return FieldError{field, reason}
		}
	}
	return err
}
