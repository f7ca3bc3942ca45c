package config

import (
	"os"
	"strings"

	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/registry"
)

func (s *spec) readRemote(t *table) {
	t.require("url")
	s.remote = remote.Options{
		Protocol:        remote.Protocol(s.kind),
		URL:             t.url("url"),
		Headers:         s.readHeaders(t),
		ConnectTimeout:  t.duration("connect_timeout"),
		StallTimeout:    t.duration("stall_timeout"),
		StreamTimeout:   t.duration("stream_timeout"),
		MaxRequestBytes: t.number("max_request_bytes", 64<<10, 1<<30),
	}
}

// remoteOfFlag is open to end users: it is an application's own chat route, which they reached before Turnlog stood in front of it.
func remoteOfFlag(protocol remote.Protocol, url string) spec {
	name := string(protocol)
	s := spec{name: name, kind: name, flag: "--" + name, owners: &registry.OwnerPolicy{}}
	s.remote = remote.Options{Protocol: protocol, URL: strings.TrimSpace(url)}
	if key := strings.TrimSpace(os.Getenv("TURNLOG_REMOTE_KEY")); key != "" {
		s.remote.Headers, s.secrets = map[string]string{"Authorization": "Bearer " + key}, []string{key}
	}
	return s
}
