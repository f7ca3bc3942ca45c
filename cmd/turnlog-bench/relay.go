package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

func (b *build) relay() (plan, error) {
	const wake, long, short = "relay wake-up p99, 1,000 polls waiting", "relay state", "relay state, 1% of the messages"
	const bare = "bare turn, beside the relay"
	const unlimited = "100000000"
	server, err := b.serve(store{}, "--relay-token-rate", unlimited, "--relay-address-rate", unlimited, "--relay-redeem-rate", unlimited)
	if err != nil {
		return plan{}, err
	}
	states := map[string]func(int) error{}
	for name, messages := range map[string]int{long: b.scaled(2000), short: b.scaled(20)} {
		p, err := newPair(server, messages)
		if err != nil {
			return plan{}, err
		}
		states[name] = getter(server, p.path+"/state", p.auth(p.turns)...)
	}
	pairs := make([]*pair, b.scaled(1000))
	if err := load.InParallel(len(pairs), 16, func(i int) (err error) { pairs[i], err = newPair(server, 0); return err }); err != nil {
		return plan{}, err
	}

	meters := []meter{
		{wake, "ms", func() (float64, error) { return wakeLatency(pairs) }},
		b.bareTurn(bare, server),
		b.latencyOf(long, states[long]),
		b.latencyOf(short, states[short]),
	}
	return plan{meters, func() {
		b.atMost(b.ratio(wake, bare), 9)
		b.atMost(b.ratio(long, short), 2)
	}}, nil
}

// pair is an active relay and its two agents.
type pair struct {
	server *harness.Server
	path   string
	tokens []string
	turns  int // taken so far, which tells whose is next
}

func newPair(server *harness.Server, turns int) (*pair, error) {
	var created struct {
		ID          string `json:"relay_id"`
		Invitations []struct{ Code string }
	}
	err := server.Call(http.MethodPost, "/relay/v1/relays", map[string]any{"title": "bench", "brief": "bench", "max_turns": turns + 100}, &created)
	p := &pair{server: server, path: "/relay/v1/relays/" + created.ID}
	for _, invitation := range created.Invitations {
		var joined struct{ Token string }
		err = errors.Join(err, server.Call(http.MethodPost, "/relay/v1/redeem", map[string]string{"code": invitation.Code}, &joined))
		p.tokens = append(p.tokens, joined.Token)
	}
	for err == nil && p.turns < turns {
		err = p.speak()
	}
	return p, err
}

func (p *pair) auth(turn int) []string {
	return []string{"Authorization", "Bearer " + p.tokens[turn%2]}
}

func (p *pair) speak() error {
	p.turns++
	return send(p.server, http.MethodPost, p.path+"/turns", map[string]string{"request_id": strconv.Itoa(p.turns), "body": prompt}, p.auth(p.turns-1)...)
}

// await polls as the agent that takes the given turn, until it has it.
func (p *pair) await(ctx context.Context, turn int) error {
	for {
		reply, err := p.server.Open(ctx, http.MethodGet, p.path+"/state?wait=25", nil, p.auth(turn)...)
		if err != nil {
			return err
		}
		var state struct {
			OK       bool
			IsMyTurn bool `json:"is_my_turn"`
		}
		if err := errors.Join(json.NewDecoder(reply.Body).Decode(&state), reply.Body.Close()); err != nil || state.IsMyTurn {
			return err
		}
		if !state.OK {
			return errors.New("a poll got " + reply.Status)
		}
	}
}

// wakeLatency is the p99, over the pairs, of the time from sending a turn to its peer's poll returning.
// Each poll that returns is replaced, so that as many wait throughout.
func wakeLatency(pairs []*pair) (float64, error) {
	ctx, cancel := context.WithCancel(context.Background())
	var polls sync.WaitGroup
	defer polls.Wait()
	defer cancel()
	poll := func(p *pair) chan error {
		woken, turn := make(chan error, 1), p.turns+1
		polls.Go(func() { woken <- p.await(ctx, turn) })
		return woken
	}
	woken := make([]chan error, len(pairs))
	for i, p := range pairs {
		woken[i] = poll(p)
	}
	time.Sleep(time.Second) // No reply tells that a poll has arrived.

	var l load.Result
	for i, p := range pairs {
		start := time.Now()
		if err := p.speak(); err != nil {
			return 0, err
		}
		if err := <-woken[i]; err != nil {
			return 0, err
		}
		l.Latencies = append(l.Latencies, time.Since(start))
		poll(p)
	}
	return l.Percentile(99), nil
}
