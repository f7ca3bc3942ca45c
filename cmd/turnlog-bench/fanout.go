package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"

	r3labs "github.com/r3labs/sse/v2"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	// burstChunks is few enough that Turnlog sends each chunk as a frame of its own.
	burstChunks = 1000
	// r3labsVariable makes this program the baseline's server, so that it too has a process of its own.
	r3labsVariable = "BENCH_R3LABS_ADDR"
	// deltaBytes is the size of the data in one of Turnlog's frames of a burst.
	deltaBytes = 290
)

func (b *bench) fanout() error {
	server, err := b.serve(store{})
	if err != nil {
		return err
	}
	peer, err := b.startR3labs()
	if err != nil {
		return err
	}
	for _, subscribers := range []int{1, 100, 1000} {
		session, err := createSession(server)
		if err != nil {
			return err
		}
		topic := "?stream=" + strconv.Itoa(subscribers)
		ours, theirs := fmt.Sprintf("fan-out to %d", subscribers), fmt.Sprintf("r3labs to %d", subscribers)
		ourRate, err := b.burstRate(server, b.scaled(subscribers), session+"/events", session+"/input")
		if err != nil {
			return err
		}
		theirRate, err := b.burstRate(peer, b.scaled(subscribers), "/events"+topic, "/burst"+topic)
		if err != nil {
			return err
		}
		if err := b.interleave(probe{ours, "frames/s", ourRate}, probe{theirs, "frames/s", theirRate}); err != nil {
			return err
		}
		b.atLeast(b.ratio(ours, theirs), 5)
	}
	return nil
}

// burstRate subscribes, and returns a measure of the frames that arrive while one burst follows another.
func (b *bench) burstRate(server *harness.Server, subscribers int, eventsPath, burstPath string) (_ func() (float64, error), err error) {
	streams := make([]*stream, subscribers)
	for i := range streams {
		if streams[i], err = b.subscribe(server, eventsPath); err != nil {
			return nil, err
		}
	}
	return func() (float64, error) {
		var delivered atomic.Int64
		l, err := drive(1, b.seconds(3), func(int) error {
			return inParallel(subscribers+1, subscribers+1, func(i int) error {
				if i == subscribers {
					return send(server, http.MethodPost, burstPath, inputBody("/burst "+strconv.Itoa(burstChunks)))
				}
				frames, err := streams[i].until(turnDone)
				delivered.Add(int64(frames))
				return err
			})
		})
		return float64(delivered.Load()) / l.took.Seconds(), err
	}, nil
}

// startR3labs returns a handle that serves only to send requests to the baseline.
func (b *bench) startR3labs() (*harness.Server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	peer, err := harness.New(harness.Options{Binary: self, Data: b.work})
	if err != nil {
		return nil, err
	}
	cmd := harness.Command(self)
	cmd.Env = append(cmd.Env, r3labsVariable+"="+peer.Addr)
	return peer, b.startPeer(peer.Addr, cmd)
}

func serveR3labs(addr string) error {
	server := r3labs.New()
	server.AutoStream, server.AutoReplay = true, false
	chunk := bytes.Repeat([]byte("x"), deltaBytes)
	mux := http.NewServeMux()
	mux.Handle("GET /events", server)
	mux.HandleFunc("POST /burst", func(_ http.ResponseWriter, r *http.Request) {
		topic := r.URL.Query().Get("stream")
		for range burstChunks {
			server.Publish(topic, &r3labs.Event{Event: []byte("ephemeral"), Data: chunk})
		}
		server.Publish(topic, &r3labs.Event{Data: []byte(turnDone)})
	})
	return http.ListenAndServe(addr, mux)
}
