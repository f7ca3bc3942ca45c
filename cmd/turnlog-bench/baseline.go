package main

import (
	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	emptyPath      = "/v1/capabilities" // the request that costs the least
	ceilingClients = 64
	syncsInTurn    = 4 // two commits, each of which bbolt syncs twice
)

// ceiling is a meter of the most requests that the server and its clients can exchange.
func (b *bench) ceiling(name string, server *harness.Server) meter {
	return meter{name, "/s", rateOf(ceilingClients, b.seconds(3), getter(server, emptyPath))}
}

// roundTrip is a meter of the least time that a request takes.
func (b *bench) roundTrip(name string, server *harness.Server) meter {
	return b.latencyOf(name, getter(server, emptyPath))
}

// bareTurn is a meter of the least time that a turn takes here: one round trip, and its syncs on the plain file.
func (b *bench) bareTurn(name string, server *harness.Server) meter {
	return meter{name, "ms", func() (float64, error) {
		syncs, err := b.floorRate(1, b.seconds(1))
		if err != nil {
			return 0, err
		}
		l, err := load.Drive(1, b.seconds(1), getter(server, emptyPath))
		return l.Percentile(50) + syncsInTurn*1000/syncs, err
	}}
}
