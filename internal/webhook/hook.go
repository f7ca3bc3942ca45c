package webhook

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal"
)

const (
	// maxOwed is how many notices a hook holds before it stops reading. The rest wait in the feed.
	maxOwed = 4096
	// maxAge leaves a day to catch up after an outage of three.
	maxAge = 4 * 24 * time.Hour
	// maxRefusals is how often a receiver may say that a message itself is wrong, before its session goes on without it.
	maxRefusals = 5
)

var errTooOld = errors.New("a message was not delivered in four days")

// hook delivers to one receiver. Once it runs, its queue and its place belong to that goroutine.
type hook struct {
	config   Config
	feed     commits.Feed
	composer composer
	receiver *receiver
	health   health

	queue *queue
	place place
}

// outcome is how a try at a lane's first notice went.
type outcome struct {
	lane *lane
	err  error
}

func (h *hook) open(opts Options) (err error) {
	h.feed, h.composer, h.queue = opts.Journal.Commits(), composer{opts}, newQueue()
	h.health.log = opts.Log.With().Str("webhook", h.config.Name).Logger()
	if h.receiver, err = newReceiver(h.config, opts.transport); err != nil {
		return err
	}
	h.place = place{feed: h.feed, name: "webhook/" + h.config.Name, queue: h.queue, log: h.health.log}
	err = h.place.load()
	h.health.owes(h.queue.length)
	return err
}

// run delivers until ctx ends or, once finish is closed, until nothing is left that could be sent at once.
func (h *hook) run(ctx context.Context, finish <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer h.receiver.close()
	defer h.place.save()
	defer helpers.Wait()
	defer cancel()

	pages, outcomes, from := make(chan page), make(chan outcome, maxSending), h.place.position
	helpers.Go(func() { follower{h.feed, h.config.events(), &h.health}.follow(ctx, from, pages) })
	alarm := time.NewTimer(0)
	for finish != nil || h.isBusy() {
		select {
		case p := <-h.ifRoom(pages):
			h.queue.add(p.notices)
			h.place.advance(p.next)
		case o := <-outcomes:
			if ctx.Err() == nil || o.err == nil {
				h.conclude(o)
			}
		case <-alarm.C:
		case <-h.place.saveDue():
			h.place.save()
		case <-finish:
			finish = nil
		case <-ctx.Done():
			return
		}
		for l := h.queue.start(time.Now()); l != nil; l = h.queue.start(time.Now()) {
			n := l.notices[0]
			helpers.Go(func() { outcomes <- outcome{l, h.send(ctx, n)} })
		}
		if due, ok := h.queue.due(); ok {
			alarm.Reset(time.Until(due))
		}
		h.health.owes(h.queue.length)
	}
}

func (h *hook) ifRoom(pages chan page) <-chan page {
	if h.queue.length >= maxOwed {
		return nil
	}
	return pages
}

// isBusy reports whether messages are under way, or there are commits to read.
func (h *hook) isBusy() bool {
	end, err := h.feed.End()
	return h.queue.sending > 0 || err == nil && h.place.position.Passed < end.At && h.queue.length < maxOwed
}

func (h *hook) send(ctx context.Context, n notice) error {
	if time.Since(n.time()) > maxAge {
		return errTooOld
	}
	m, err := h.composer.compose(n)
	if err != nil {
		return err
	}
	return h.receiver.post(ctx, n.id(h.config.Name), m)
}

func (h *hook) conclude(o outcome) {
	reply, _ := errors.AsType[replyError](o.err)
	if reply.refusesMessage() {
		o.lane.refusals++
	}
	switch {
	case o.err == nil:
		h.health.delivered()
	case errors.Is(o.err, journal.ErrNotFound): // Its session was deleted.
	case errors.Is(o.err, errTooOld), o.lane.refusals == maxRefusals:
		h.health.dropped(o.lane.notices[0], o.err)
	default:
		h.health.failed(o.err)
		h.queue.fail(o.lane, time.Now(), reply.hold)
		return
	}
	h.queue.settle(o.lane, o.err == nil)
	h.place.saveWithin(saveSettled)
}
