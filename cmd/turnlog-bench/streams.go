package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"sync/atomic"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	streamWriters = 64
	titleDigits   = 200 // make the event of a new title about as long as payload
)

// streams compares with the Durable Streams server, which also syncs each append before its reply.
// It has no target: that server stores bytes, and sends them from a file without reading them.
func (b *build) streams() (plan, error) {
	const (
		ourAppends, theirAppends = "appends over HTTP", "Durable Streams appends"
		ourPages, theirPages     = "catch-up reads of 1,000 events", "Durable Streams catch-up reads"
	)
	server, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	rename, err := renamer(server)
	if err != nil {
		return plan{}, err
	}
	meters := []meter{
		{ourAppends, "/s", rateOf(streamWriters, b.seconds(4), rename)},
		{theirAppends, "/s", nil},
		{ourPages, "/s", rateOf(1, b.seconds(2), getter(server, b.large.pagePath()))},
		{theirPages, "/s", nil},
	}
	peer, err := b.startDurableStreams()
	if peer != nil {
		err = fillPeer(peer, server, b.large.pagePath())
		record := `"` + string(payload[2:]) + `"`
		meters[1].measure = rateOf(streamWriters, b.seconds(4), func(i int) error { return send(peer, http.MethodPost, "/"+strconv.Itoa(i), record) })
		meters[3].measure = rateOf(1, b.seconds(2), getter(peer, "/page?offset=-1"))
	}
	return plan{meters, func() {
		b.Figures = append(b.Figures, b.ratio(ourAppends, theirAppends), b.ratio(ourPages, theirPages))
	}}, err
}

// renamer gives each writer a session. A new title is the request that stores one event and does no more.
func renamer(server *harness.Server) (rename func(writer int) error, err error) {
	paths := make([]string, streamWriters)
	for i := range paths {
		if paths[i], err = createSession(server); err != nil {
			return nil, err
		}
	}
	var count atomic.Int64
	return func(i int) error {
		return send(server, http.MethodPatch, paths[i], fmt.Sprintf(`{"title":"%0*d"}`, titleDigits, count.Add(1)))
	}, nil
}

// startDurableStreams returns nil if the program is missing.
func (b *build) startDurableStreams() (*harness.Server, error) {
	program, err := exec.LookPath("durable-streams-server")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	dir, dirErr := b.folder()
	peer, peerErr := harness.New(harness.Options{Data: dir, Binary: program}) // for its address and its client
	if err := errors.Join(err, dirErr, peerErr); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(peer.Addr)
	cmd := harness.Command(program, "--host", host, "--port", port, "--data-dir", dir, "--durability", "wal")
	if err := b.startPeer(peer.Addr, cmd); err != nil {
		return nil, err
	}
	return peer, nil
}

// fillPeer makes a stream for each writer, and one with the events of our page.
func fillPeer(peer, server *harness.Server, pagePath string) error {
	for i := range streamWriters {
		if err := send(peer, http.MethodPut, "/"+strconv.Itoa(i), ""); err != nil {
			return err
		}
	}
	events, err := pageEvents(server, pagePath)
	if err != nil {
		return err
	}
	var stored []json.RawMessage
	err = errors.Join(send(peer, http.MethodPut, "/page", events), peer.Call(http.MethodGet, "/page?offset=-1", nil, &stored))
	if err == nil && len(stored) != len(events) {
		err = fmt.Errorf("the Durable Streams server gave back %d of %d events", len(stored), len(events))
	}
	return err
}
