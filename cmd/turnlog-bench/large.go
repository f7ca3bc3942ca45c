package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	imageBytes = 700_000
	crowd      = 1000

	// The budgets of docs/api.md, in MB: for bodies and replies, and for the events that streams share.
	replyBudget  = 256 << 20 / 1e6
	streamBudget = 64<<20/1e6 + crowd*subscriberKB/1e3
)

// largeCase is something done with large events in one session, which other sessions should not feel.
type largeCase struct {
	name string
	// prepare brings the session to where the case begins, and returns what is measured.
	prepare func(b *build, session talker) (work func() error, err error)
	toCrowd bool // It sends an image to each of 1,000 clients, which takes time however it is done.
}

var largeCases = []largeCase{
	{name: "post an image", prepare: func(_ *build, t talker) (func() error, error) { return postAndPoll(t, imageBytes), nil }},
	{name: "post 7.5 MB", prepare: func(b *build, t talker) (func() error, error) { return postAndPoll(t, b.scaled(7_500_000)), nil }},
	{name: "an image to 1,000 streams", prepare: (*build).waitingImage, toCrowd: true},
	{name: "read a queue of 64 images", prepare: (*build).readQueue},
	{name: "clear a queue of 64 images", prepare: (*build).clearQueue},
	{name: "1,000 stalled replays", prepare: (*build).stalledReplays, toCrowd: true},
}

func (b *build) largeEvents() (plan, error) {
	const bare = "bare copies of an image to 1,000"
	var p plan
	for _, c := range largeCases {
		p.meters = append(p.meters, meter{c.worst(), "ms", func() (float64, error) { return b.worstTurn(c) }})
	}
	p.meters = append(p.meters, meter{bare, "ms", b.baseline(func() (float64, error) {
		return b.bareCopies(b.scaled(crowd), []byte(imageInput("", imageBytes)))
	})})
	p.judge = func() {
		for _, c := range largeCases {
			if c.toCrowd {
				b.atMost(b.ratio(c.worst(), bare), 2)
				b.atMost(b.figure(c.memory()), streamBudget)
			} else {
				b.atMost(b.ratio(c.worst(), c.idle()), 5)
				b.atMost(b.figure(c.memory()), replyBudget)
			}
		}
	}
	return p, nil
}

func (c largeCase) worst() string  { return c.name + ": worst turn" }
func (c largeCase) idle() string   { return c.name + ": idle p99" }
func (c largeCase) memory() string { return c.name + ": peak memory" }

// worstTurn runs a case on a server of its own, so that no other's garbage hides its memory.
func (b *build) worstTurn(c largeCase) (float64, error) {
	server, err := b.serve(store{}, "--max-body-bytes", "10485760")
	if err != nil {
		return 0, err
	}
	talkers, err := b.talkers(server, 2)
	if err != nil {
		return 0, err
	}
	idle, err := talkers[0].probe(func() error { time.Sleep(b.seconds(2)); return nil })
	if err != nil {
		return 0, err
	}
	work, err := c.prepare(b, talkers[1])
	if err != nil {
		return 0, err
	}
	busy, err := talkers[0].probe(work)
	if err != nil {
		return 0, err
	}
	b.record(c.idle(), "ms", idle.turns.Percentile(99))
	if canReadMemory() {
		b.record(c.memory(), "MB", max(busy.peakBytes-idle.peakBytes, 0)/1e6)
	}
	return busy.turns.Percentile(100), nil
}

// imageInput is a body with some text and an image of random bytes, which like a photo's do not compress.
func imageInput(text string, size int) string {
	image := make([]byte, size)
	_, _ = rand.Read(image) // It never fails.
	return `{"blocks":[{"type":"text","Text":"` + text + `"},{"type":"image","MediaType":"image/jpeg","Source":{"Data":"` +
		base64.StdEncoding.EncodeToString(image) + `"}}]}`
}

// postAndPoll starts a turn with an image, and asks for its status while it waits at a gate.
func postAndPoll(t talker, size int) func() error {
	body := imageInput("/tool", size)
	return func() error {
		err := t.postUntil(body, gateOpened)
		for i := 0; i < 20 && err == nil; i++ {
			time.Sleep(probePause)
			err = getter(t.server, t.path+"/status")(0)
		}
		return err
	}
}

func (b *build) waitingImage(t talker) (_ func() error, err error) {
	if err := t.postUntil(inputBody("/tool"), gateOpened); err != nil {
		return nil, err
	}
	streams := make([]*stream, b.scaled(crowd))
	for i := range streams {
		if streams[i], err = b.subscribe(t.server, t.path+"/events"); err != nil {
			return nil, err
		}
	}
	body := imageInput("", imageBytes)
	return func() error {
		if err := send(t.server, http.MethodPost, t.path+"/input", body); err != nil {
			return err
		}
		return load.InParallel(len(streams), len(streams), func(i int) error {
			// Like the clients of the bare copies, these do not look at the image.
			if err := discard(io.LimitReader(streams[i].body, int64(base64.StdEncoding.EncodedLen(imageBytes)))); err != nil {
				return err
			}
			_, err := streams[i].until(inputWaiting)
			return err
		})
	}, nil
}

// fillQueue leaves the session at a gate, with 64 images waiting.
func (b *build) fillQueue(t talker) error {
	err := t.postUntil(inputBody("/tool"), gateOpened)
	for i := 0; i < b.scaled(64) && err == nil; i++ {
		err = t.postUntil(imageInput("", imageBytes), inputWaiting)
	}
	return err
}

func (b *build) readQueue(t talker) (func() error, error) {
	queue := t.path + "/queue"
	paths := []string{queue, queue, queue, queue, "/v1/gates"}
	return func() error {
		return load.InParallel(len(paths), len(paths), func(i int) error { return getter(t.server, paths[i])(0) })
	}, b.fillQueue(t)
}

func (b *build) clearQueue(t talker) (func() error, error) {
	return func() error {
		if err := send(t.server, http.MethodPost, t.path+"/interrupt?clear_queue=true", nil); err != nil {
			return err
		}
		_, err := t.events.until(sessionIdle)
		return err
	}, b.fillQueue(t)
}

// stalledReplays has more images in its session than a connection's buffers hold.
func (b *build) stalledReplays(t talker) (func() error, error) {
	for range 8 {
		if err := t.postUntil(imageInput("", imageBytes), turnDone); err != nil {
			return nil, err
		}
	}
	bodies := make([]io.Closer, b.scaled(crowd))
	b.later(func() { closeAll(bodies) })
	return func() error {
		err := load.InParallel(len(bodies), 16, func(i int) (err error) {
			bodies[i], err = open(t.server, http.MethodGet, t.path+"/events?from_journal_seq=0", nil)
			return err
		})
		time.Sleep(b.seconds(3)) // Nothing tells a client that the server has filled its buffers.
		return errors.Join(err, stillSubscribed(t.server, len(bodies)))
	}, nil
}

// stillSubscribed guards against a good figure that came from cutting clients off.
func stillSubscribed(server *harness.Server, clients int) error {
	open, err := metric(server, "turnlog_subscribers")
	if err == nil && open < float64(clients) {
		return errors.New("the server closed streams that should be open")
	}
	return err
}
