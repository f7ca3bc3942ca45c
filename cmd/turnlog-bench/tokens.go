package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	answersAtOnce = 200
	answerSeconds = 5
	answerKB      = 150 // the budget of an answer's memory

	// A server holds a number of answers if 99 of 100 tokens then arrive within heldDelay of when they were due.
	heldDelay              = 100 * time.Millisecond
	answerStep, maxAnswers = 200, 3200

	oldMessages = 2000
)

// The names of the relays, and the ends of their figures' names.
const (
	viaRemote = "tokens, remote agent"
	viaChat   = "tokens, chat agent"
	viaPeer   = "tokens, resumable-stream"
	viaProxy  = "tokens, bare proxy"

	firstEnd                          = ": request to first token"
	cpuEnd, p50End, p99End, memoryEnd = ": CPU for each", ": p50 delay", ": p99 delay", ": memory of an answer"
)

// tokens relays the same answers through Turnlog, its peer and the floor.
func (b *build) tokens() (plan, error) {
	from := b.startSource()
	peer, err := b.peerOf(from)
	if err != nil {
		return plan{}, err
	}
	meters := []meter{
		b.relayMeter(viaRemote, from, b.remoteOf(from)),
		b.relayMeter(viaPeer, from, peer),
		b.relayMeter(viaChat, from, b.chatOf(from)),
		b.relayMeter(viaProxy, from, b.proxyOf(from)),
	}
	return plan{meters, func() {
		for _, ours := range []string{viaRemote, viaChat} {
			b.atMost(b.ratio(ours+cpuEnd, viaPeer+cpuEnd), 0.6)
			b.atMost(b.ratio(ours+p99End, viaPeer+p99End), 0.25)
			b.atMost(b.figure(ours+memoryEnd), answerKB)
		}
	}}, nil
}

// relayMeter measures a new server each time, so that its memory has not grown yet.
func (b *build) relayMeter(name string, from *source, start startRelay) meter {
	if start == nil || !canReadMemory() {
		return meter{name + cpuEnd, "µs", nil}
	}
	return meter{name + cpuEnd, "µs", func() (float64, error) {
		via, err := start()
		if err != nil {
			return 0, err
		}
		answers, length := b.scaled(answersAtOnce), b.seconds(answerSeconds)
		// The first pass also opens the connections, and has Node compile what is hot.
		memory, err := peakGrowth(via.pids[0], func() error { _, err := from.stream(via, answers, length); return err })
		if err != nil {
			return 0, err
		}
		cpuBefore, beforeErr := cpuTime(via.pids)
		got, err := from.stream(via, answers, length)
		cpuAfter, afterErr := cpuTime(via.pids)
		if err := errors.Join(beforeErr, err, afterErr); err != nil {
			return 0, err
		}
		b.record(name+firstEnd, "ms", got.firsts.Percentile(50))
		b.record(name+p50End, "ms", got.delays.Percentile(50))
		b.record(name+p99End, "ms", got.delays.Percentile(99))
		b.record(name+memoryEnd, "KB", memory/float64(answers)/1000)
		return (cpuAfter - cpuBefore).Seconds() * 1e6 / float64(len(got.delays.Latencies)), nil
	}}
}

// peakGrowth is the most bytes that a process gains while do runs, garbage included.
func peakGrowth(pid int, do func() error) (float64, error) {
	before, err := anonymousBytes(pid)
	done := make(chan error, 1)
	go func() { done <- do() }()
	for peak, over := before, false; ; {
		select {
		case doErr := <-done:
			err, over = errors.Join(err, doErr), true
		case <-time.After(100 * time.Millisecond):
		}
		now, readErr := anonymousBytes(pid)
		if peak, err = max(peak, now), errors.Join(err, readErr); over {
			return peak - before, err
		}
	}
}

// answersHeld finds by halving how many answers of a remote agent the machine holds, with their source and their clients on it too.
func (b *build) answersHeld() (plan, error) {
	from := b.startSource()
	measure := func() (float64, error) {
		via, err := b.remoteOf(from)()
		held, tooMany := 0, maxAnswers
		for err == nil && tooMany-held > answerStep {
			var got streamed
			answers := (held + tooMany) / 2
			got, err = from.stream(via, b.scaled(answers), b.seconds(2))
			if got.lateness.Percentile(99) <= float64(heldDelay.Milliseconds()) {
				held = answers
			} else {
				tooMany = answers
			}
		}
		return float64(b.scaled(held)), err
	}
	return plan{[]meter{{"tokens, remote agent: answers held at once", "", measure}}, func() {}}, nil
}

// longChats compares what old messages add to a request with the least that reading them could take.
func (b *build) longChats() (plan, error) {
	const added, valid = "2,000 old messages: time added", "2,000 old messages: json.Valid"
	server, err := b.serve(store{})
	if err != nil {
		return plan{}, err
	}
	var old strings.Builder
	for i := range b.scaled(oldMessages) / 2 {
		fmt.Fprintf(&old, `{"id":"u%d","role":"user","parts":[{"type":"text","text":%q}]},`, i, prompt)
		fmt.Fprintf(&old, `{"id":"a%d","role":"assistant","parts":[{"type":"step-start"},{"type":"text","text":%q,"state":"done"}]},`,
			i, strings.Repeat("It says \"so\", and then goes on for a line.\n", 16))
	}
	post := func(body []byte) error {
		reply, err := server.Client.Post(server.URL+"/v1/chat/demo", "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if _, err := newStream(reply.Body).until("[DONE]"); err != nil {
			return fmt.Errorf("%s: %w", reply.Status, err)
		}
		return discard(reply.Body)
	}
	check := func(body []byte) error {
		if !json.Valid(body) {
			return errors.New("the body is not JSON")
		}
		return nil
	}
	measure := func() (float64, error) {
		var short, long, checks load.Result
		timeOne := func(took *load.Result, op func([]byte) error, old string) error {
			body := []byte(chatBody(old))
			defer func(start time.Time) { took.Latencies = append(took.Latencies, time.Since(start)) }(time.Now())
			return op(body)
		}
		_, err := load.Drive(1, b.seconds(2), func(int) error {
			return errors.Join(timeOne(&short, post, ""), timeOne(&long, post, old.String()), timeOne(&checks, check, old.String()))
		})
		b.record(valid, "ms", checks.Percentile(50))
		return long.Percentile(50) - short.Percentile(50), err
	}
	return plan{[]meter{{added, "ms", measure}}, func() { b.atMost(b.ratio(added, valid), 3) }}, nil
}

// chatBody is what the AI SDK's client posts in a new chat. Each old message ends in a comma.
func chatBody(old string) string {
	return `{"id":"` + rand.Text() + `","messages":[` + old + `{"id":"new","role":"user","parts":[{"type":"text","text":"hello"}]}],"trigger":"submit-message"}`
}
