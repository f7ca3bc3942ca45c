// Package serve runs a [turnlog.Server] from the command line: its flags, its address, its log and its greeting.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
	"github.com/turnlog/turnlog/httpapi"
)

// server is one run of the command.
type server struct {
	*Command
	log zerolog.Logger

	listener net.Listener
	url      string // of the listener, for a client on this machine
	http     *http.Server
	tls      *tls.Config // nil without --tls-cert

	defaultAgent string
}

// Run serves until ctx ends.
func (c *Command) Run(ctx context.Context) (err error) {
	s := &server{Command: c}
	if s.log, err = c.logger(); err != nil {
		return err
	}
	// The address comes first, so that a server that cannot have it starts no waiting input.
	if err := s.listen(); err != nil {
		return err
	}
	defer s.listener.Close()
	s.http = httpapi.NewServer(nil, httpapi.ServerOptions{Log: s.log})
	s.http.TLSConfig = s.tls

	opened, err := s.open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	s.http.Handler = opened
	return s.serve(ctx)
}

func (s *server) open() (*turnlog.Server, error) {
	relay, err := s.relayOptions()
	if err != nil {
		return nil, err
	}
	relay.PublicURL = cmp.Or(relay.PublicURL, s.PublicURL)
	pool, storeIsOpen := acp.NewPool(s.AgentFlags.MaxAgentProcesses), false
	opts := turnlog.Options{
		Dir: s.Data, ReadOnly: s.ReadOnly, Retention: s.Retention, MaxStoreBytes: s.MaxStoreBytes, NoSearch: s.NoSearch,
		Replica: s.Replica, ReplicaRetention: s.ReplicaRetention,
		GateTimeout: s.GateTimeout, AutoRestore: s.AutoRestore, DrainTimeout: s.DrainTimeout,
		Token: s.Token, JWT: s.jwt(), Quotas: s.quotas(), InsecurePublicBind: s.InsecurePublicBind,
		AllowedHosts: s.AllowHost, AllowedOrigins: s.AllowOrigin, MaxBodyBytes: s.MaxBodyBytes, MaxFileBytes: s.MaxFileBytes,
		Relay: relay, HTTPServer: s.http, Log: &s.log,
		OpenAgents: func(host turnlog.Host) ([]turnlog.Agent, error) {
			storeIsOpen = true
			agents, err := s.AgentFlags.Open(config.Host{Token: s.Token, JWTSecret: s.JWTSecret, Secrets: host.Secrets, Pool: pool, Lender: host.Lender, Log: host.Log})
			if err == nil {
				s.defaultAgent = agents[0].Name
			}
			return agents, err
		},
	}
	for _, hook := range s.AgentFlags.Webhooks() {
		opts.Webhooks, opts.PublicURL = append(opts.Webhooks, turnlog.Webhook(hook)), cmp.Or(s.PublicURL, s.url)
	}
	if !s.ReadOnly {
		processes := prometheus.GaugeOpts{Name: "turnlog_agent_processes", Help: "Running ACP agents."}
		opts.Collectors = append(opts.Collectors, prometheus.NewGaugeFunc(processes, func() float64 { return float64(pool.Running()) }))
	}

	opened, err := turnlog.Open(opts)
	if !storeIsOpen && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS)) {
		return nil, fmt.Errorf("%w; give --data a folder that this user may write to", err)
	}
	return opened, err
}
