package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	shortTurns = 10
	// conversations is how many of each length a round makes, since each can be rewound to its first turn only once.
	conversations = 15
	lastRewinds   = 20 // of each conversation
)

// conversation is a session with turns to rewind.
type conversation struct {
	talker
	firstTurn string
}

func (b *build) rewind() (plan, error) {
	lengths := [2]int{b.scaled(5000), shortTurns}
	figure := func(turn string, length int) string {
		return fmt.Sprintf("rewind to the %s of %d turns", turn, lengths[length])
	}
	server, err := b.serve(store{})
	if err != nil {
		return plan{}, err
	}
	measure := func() (float64, error) {
		all, err := b.converse(server, lengths)
		if err != nil {
			return 0, err
		}
		var last, first [2]load.Result
		for i, c := range all { // The lengths alternate, so that what the disk does hits both alike.
			if err := c.rewindAll(&last[i%2], &first[i%2]); err != nil {
				return 0, err
			}
		}
		b.record(figure("last", 0), "ms", last[0].Percentile(50))
		b.record(figure("last", 1), "ms", last[1].Percentile(50))
		b.record(figure("first", 0), "ms", first[0].Percentile(50))
		return first[1].Percentile(50), nil
	}
	return plan{[]meter{{figure("first", 1), "ms", measure}}, func() {
		b.atMost(b.ratio(figure("last", 0), figure("last", 1)), 2)
		b.atMost(b.ratio(figure("first", 0), figure("first", 1)), 2)
	}}, nil
}

// converse makes conversations of the two lengths, in turn.
func (b *bench) converse(server *harness.Server, lengths [2]int) ([]conversation, error) {
	talkers, err := b.talkers(server, 2*conversations)
	if err != nil {
		return nil, err
	}
	all := make([]conversation, len(talkers))
	return all, load.InParallel(len(all), len(all), func(i int) (err error) {
		c := &all[i]
		c.talker = talkers[i]
		for turn := 0; turn < lengths[i%2] && err == nil; turn++ {
			if err = c.turn(prompt); turn == 0 && err == nil {
				c.firstTurn, err = c.lastTurn()
			}
		}
		return err
	})
}

func (c conversation) rewindAll(last, first *load.Result) error {
	for range lastRewinds {
		turn, err := c.lastTurn()
		if err != nil {
			return err
		}
		if err := c.rewindTo(turn, last); err != nil {
			return err
		}
	}
	return c.rewindTo(c.firstTurn, first)
}

// rewindTo times the request, and then waits for the turn that it started.
func (c conversation) rewindTo(turn string, times *load.Result) error {
	start := time.Now()
	if err := send(c.server, http.MethodPost, c.path+"/rewind", `{"turn_id":"`+turn+`"}`); err != nil {
		return err
	}
	times.Latencies = append(times.Latencies, time.Since(start))
	_, err := c.events.until(turnDone)
	return err
}

func (c conversation) lastTurn() (id string, err error) {
	var status struct {
		LastTurn struct {
			Event struct {
				TurnID string `json:"turn_id"`
			}
		} `json:"last_turn"`
	}
	err = c.server.Call(http.MethodGet, c.path+"/status", nil, &status)
	return status.LastTurn.Event.TurnID, err
}
