package webhook

import (
	"encoding/json"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/commits"
)

// A save is a commit of its own, so changes wait to share one. Until then, a kill only makes the hook repeat itself.
const (
	saveSettled = 5 * time.Second // after a message was settled
	saveRead    = time.Minute     // after the hook has merely read on
)

// savedPlace is a hook's note in the store.
type savedPlace struct {
	position
	Owed []notice `json:"owed,omitempty"` // those up to the position that are not settled
}

// place keeps a hook's position and its queue in the store. It writes only after they have changed.
type place struct {
	feed     commits.Feed
	name     string
	log      zerolog.Logger
	position position
	queue    *queue

	saveAt time.Time // zero if the store has it all
	timer  *time.Timer
}

// load fills the queue. A hook that the store does not know, or whose note is damaged, starts from now.
func (p *place) load() error {
	var saved savedPlace
	note, err := p.feed.LoadNote(p.name)
	if err == nil && note != nil {
		if err = json.Unmarshal(note, &saved); err == nil {
			p.position = saved.position
			p.queue.add(saved.Owed)
			return nil
		}
	}
	if err != nil {
		p.log.Error().Err(err).Msg("a webhook has lost its place, and starts from now")
	}
	end, err := p.feed.End()
	if err != nil {
		return err
	}
	p.position, p.saveAt = position{end, end.At}, time.Now()
	p.save()
	return nil
}

func (p *place) advance(to position) {
	p.position = to
	p.saveWithin(saveRead)
}

func (p *place) saveWithin(limit time.Duration) {
	if at := time.Now().Add(limit); p.saveAt.IsZero() || at.Before(p.saveAt) {
		p.saveAt, p.timer = at, time.NewTimer(limit)
	}
}

// saveDue says when to call save.
func (p *place) saveDue() <-chan time.Time {
	if p.timer == nil {
		return nil
	}
	return p.timer.C
}

// save tries again later if it fails, as on a full disk. Delivery goes on meanwhile.
func (p *place) save() {
	if p.saveAt.IsZero() {
		return
	}
	p.saveAt, p.timer = time.Time{}, nil
	note, err := json.Marshal(savedPlace{p.position, p.queue.all()})
	if err == nil {
		err = p.feed.SaveNote(p.name, note)
	}
	if err != nil {
		p.log.Warn().Err(err).Msg("a webhook's place was not saved")
		p.saveWithin(saveRead)
	}
}
