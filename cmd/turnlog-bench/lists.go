package main

import (
	"fmt"
	"net/http"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const fewSessions = 100

// lookup is a way to find or count sessions or gates. Its reply is as long in any store.
type lookup struct {
	name string
	rows int // 0 for the metrics
	path func(p population, session int) string
}

var lookups = []lookup{
	{"an owner's first page", pageRows, func(p population, i int) string { return "/v1/overview?owner=" + p.owner(i) }},
	{"a session by name", 1, func(p population, i int) string { return "/v1/overview?owner=" + p.owner(i) + "&name=" + p.name(i) }},
	{"a page of gates", pageRows, func(population, int) string { return fmt.Sprint("/v1/gates?limit=", pageRows) }},
	{"the metrics", 0, func(population, int) string { return "/metrics" }},
	{"a session by the start of its id", 1, func(p population, i int) string {
		return "/v1/overview?archived=all&limit=2&id_prefix=" + p.Sessions[i].String()[:13]
	}},
}

// lists sets each lookup among many sessions beside the same among a hundred.
func (b *build) lists() (plan, error) {
	var meters [2][]meter
	for size, sessions := range []int{max(b.scaled(b.Sessions), 2*fewSessions), fewSessions} {
		p, err := b.seedPopulation(sessions)
		if err != nil {
			return plan{}, err
		}
		server, err := b.serve(p.store)
		if err != nil {
			return plan{}, err
		}
		for _, l := range lookups {
			if err := l.check(server, p); err != nil {
				return plan{}, err
			}
			meters[size] = append(meters[size], b.latencyOf(fmt.Sprintf("%s, among %d", l.name, len(p.Sessions)), l.op(server, p)))
		}
	}
	var inTurn []meter
	for i := range lookups {
		inTurn = append(inTurn, meters[0][i], meters[1][i])
	}
	return plan{inTurn, func() {
		for i := range lookups {
			b.atMost(b.ratio(meters[0][i].name, meters[1][i].name), 2)
		}
	}}, nil
}

// op asks about another session each time, so that it does not measure one path through the store that a cache holds.
func (l lookup) op(server *harness.Server, p population) func(int) error {
	const stride = 7919
	session := 0
	return func(int) error {
		session = (session + stride) % len(p.Sessions)
		return send(server, http.MethodGet, l.path(p, session), nil)
	}
}

// check keeps a wrong answer from passing for a quick one.
func (l lookup) check(server *harness.Server, p population) error {
	if l.rows == 0 {
		gates, err := metric(server, "turnlog_open_gates")
		if err == nil && int(gates) != p.gates() {
			err = fmt.Errorf("%s have %.0f open gates, not %d", l.name, gates, p.gates())
		}
		return err
	}
	var reply struct{ Sessions, Gates []struct{} }
	err := server.Call(http.MethodGet, l.path(p, len(p.Sessions)/2), nil, &reply)
	if rows := len(reply.Sessions) + len(reply.Gates); err == nil && rows != l.rows {
		err = fmt.Errorf("%s has %d rows, not %d", l.name, rows, l.rows)
	}
	return err
}
