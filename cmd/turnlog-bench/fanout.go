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
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	// burstChunks is few enough that Turnlog sends each chunk as a frame of its own.
	burstChunks = 1000
	// r3labsVariable makes this program the baseline's server, so that it too has a process of its own.
	r3labsVariable = "BENCH_R3LABS_ADDR"
	// deltaBytes is the size of the data in one of Turnlog's frames of a burst.
	deltaBytes = 290
)

func fanoutTo(subscribers int) stage {
	ours, theirs := fmt.Sprintf("fan-out to %d", subscribers), fmt.Sprintf("r3labs to %d", subscribers)
	return func(b *build) (plan, error) {
		ourRate, err := b.turnlogBursts(b.scaled(subscribers))
		if err != nil {
			return plan{}, err
		}
		theirRate, err := b.r3labsBursts(b.scaled(subscribers))
		meters := []meter{{ours, "frames/s", ourRate}, {theirs, "frames/s", theirRate}}
		return plan{meters, func() { b.atLeast(b.ratio(ours, theirs), 5) }}, err
	}
}

func (b *build) turnlogBursts(subscribers int) (func() (float64, error), error) {
	server, err := b.serve(store{})
	if err != nil {
		return nil, err
	}
	session, err := createSession(server)
	if err != nil {
		return nil, err
	}
	return b.burstRate(server, subscribers, session+"/events", session+"/input")
}

func (b *build) r3labsBursts(subscribers int) (func() (float64, error), error) {
	if !b.isCheckout {
		return nil, nil
	}
	peer, err := b.startR3labs()
	if err != nil {
		return nil, err
	}
	return b.burstRate(peer, subscribers, "/events?stream=bursts", "/burst?stream=bursts")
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
		l, err := load.Drive(1, b.seconds(3), func(int) error {
			return load.InParallel(subscribers+1, subscribers+1, func(i int) error {
				if i == subscribers {
					return send(server, http.MethodPost, burstPath, inputBody("/burst "+strconv.Itoa(burstChunks)))
				}
				frames, err := streams[i].until(turnDone)
				delivered.Add(int64(frames))
				return err
			})
		})
		return float64(delivered.Load()) / l.Took.Seconds(), err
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
