package turnlog

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/internal/webhook"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
)

// Options configure a [Server]. It needs Dir and, unless it is read-only, an agent. The
// other fields are safe at their zero values, and most are flags of "turnlog serve".
type Options struct {
	// Dir is the store's folder. It is created if it is missing.
	Dir string
	// ReadOnly serves an existing store and changes nothing in it. No agent is opened or run.
	ReadOnly bool
	// Retention, if set, deletes the sessions and closed relays that have been idle that long. It is 1 s or more.
	Retention time.Duration
	// MaxStoreBytes, if set, refuses new work once the store uses that much.
	MaxStoreBytes int64
	// Replica, if set, keeps a copy of the store in a folder or at "s3://BUCKET/PREFIX", with the AWS_* variables.
	// Open fails if it learns within a second that the replica is another store's, or ahead of this one.
	Replica string
	// ReplicaRetention is the time in which deleted text leaves the replica. It is 48 h by default, and 1 s or more.
	ReplicaRetention time.Duration
	// NoSearch turns GET /v1/search off, and deletes its index, which would keep the words of sessions that are deleted meanwhile.
	NoSearch bool

	// Agents are what sessions can be created with. The first is the default.
	// [Server.Close] closes each that is an [io.Closer].
	Agents []Agent
	// OpenAgents builds further agents, with what they need of the server. Those of
	// the kinds "chat" and "acp" can take a relay's seat, so give them [Host.Lender].
	// It is called once, when the store is open. After an error it closes what it has built.
	OpenAgents func(Host) ([]Agent, error)
	// GateTimeout, if set, denies a gate that has waited that long.
	GateTimeout time.Duration
	// AutoRestore restores a stored session when a request needs it live, and at Open if it has waiting input.
	AutoRestore bool
	// DrainTimeout, if set, is how long [Server.Close] first lets running turns finish.
	// Requests are served meanwhile, and new input is stored to run after a restart.
	DrainTimeout time.Duration

	// Token turns authentication on, with this secret as the owner's bearer token.
	// It brings the console's login and named tokens.
	Token string
	// Authenticator turns authentication on, in place of Token.
	Authenticator httpapi.Authenticator
	// JWT lets end users in by tokens that the application or its identity provider signs. It needs Token.
	// They can use the agents that have Owners set.
	JWT httpapi.JWTOptions
	// Quotas limit each end user.
	Quotas httpapi.Quotas
	// InsecurePublicBind lets a server with no authentication answer on an address beyond loopback.
	InsecurePublicBind bool
	// AllowedHosts are the names, beside loopback, that Host may have while authentication is off.
	AllowedHosts []string
	// AllowedOrigins, such as "https://app.example", may use the API from a browser.
	AllowedOrigins []string
	// MaxBodyBytes limits a JSON body. It is 1 MiB by default, and 10 MiB at most.
	MaxBodyBytes int64
	// MaxFileBytes limits an uploaded file. It is 32 MiB by default, and 256 MiB at most.
	MaxFileBytes int64

	// Webhooks are told of gates, turns and relays. There can be 64. A read-only server runs none.
	Webhooks []Webhook
	// PublicURL, such as "https://turnlog.example.com", is where people reach the console. Webhooks link to it.
	PublicURL string

	// Relay has the relay's limits and its public address. Open sets its Owner and its Log.
	Relay relay.Options

	// HTTPServer, if set, is shut down by [Server.Close]: after the turns have ended, and before the store closes.
	HTTPServer *http.Server
	// Collectors add the program's own figures to /metrics.
	Collectors []prometheus.Collector
	// Log is by default one that writes warnings and errors to standard error.
	Log *zerolog.Logger
}

// Agent is an [agent.Agent] with the Name that sessions know it by, and a Kind such as "chat" or "acp".
type Agent = registry.Agent

// OwnerPolicy lets end users use the [Agent] that has it as its Owners.
type OwnerPolicy = registry.OwnerPolicy

// Budget prices the turns of the [Agent] that has it, and limits its sessions.
type Budget = registry.Budget

// Prices are those of a [Budget].
type Prices = registry.Prices

// Host is what a server has for the agents of [Options.OpenAgents].
type Host struct {
	// Lender gives the session in a relay's seat that relay's tools.
	Lender agent.ToolLender
	Log    zerolog.Logger
	// Secrets are the replica's keys, and the webhooks' secrets and addresses.
	// Add them to the Secrets of an agent that runs programs, so that none inherits them.
	Secrets []string
}

func (o *Options) authenticates() bool { return o.Token != "" || o.Authenticator != nil }

func (o *Options) access() httpapi.Options {
	return httpapi.Options{
		Token: o.Token, Authenticator: o.Authenticator, JWT: o.JWT, Quotas: o.Quotas,
		AllowedHosts: o.AllowedHosts, AllowedOrigins: o.AllowedOrigins, MaxBodyBytes: o.MaxBodyBytes, MaxFileBytes: o.MaxFileBytes,
	}
}

// check finds what it can before anything is created or run.
func (o *Options) check() error {
	switch {
	case o.Dir == "":
		return errors.New("turnlog: Options.Dir must name the store's folder")
	case !o.ReadOnly && len(o.Agents) == 0 && o.OpenAgents == nil:
		return errors.New("turnlog: Options.Agents or OpenAgents must give an agent")
	case o.ReadOnly && (o.Retention != 0 || o.AutoRestore):
		return errors.New("turnlog: Options.ReadOnly cannot go with Retention or AutoRestore, which write")
	case o.Retention != 0 && o.Retention < time.Second:
		return errors.New("turnlog: Options.Retention must be 1s or more")
	case o.ReadOnly && o.Replica != "":
		return errors.New("turnlog: Options.ReadOnly cannot go with Replica")
	case o.ReplicaRetention != 0 && o.ReplicaRetention < time.Second:
		return errors.New("turnlog: Options.ReplicaRetention must be 1s or more")
	case o.MaxStoreBytes < 0 || o.GateTimeout < 0:
		return errors.New("turnlog: Options.MaxStoreBytes and GateTimeout cannot be negative")
	case o.DrainTimeout < 0:
		return errors.New("turnlog: Options.DrainTimeout cannot be negative")
	case min(o.Relay.TokenRate, o.Relay.AddressRate, o.Relay.RedeemRate) < 0:
		return errors.New("turnlog: the rates in Options.Relay cannot be negative")
	}
	if _, err := httpapi.NewReadOnly(nil, o.access()); err != nil { // A handler with no store is enough for that.
		return fmt.Errorf("turnlog: %w", err)
	}
	if err := webhook.Check(o.hooks(), o.PublicURL); err != nil {
		return fmt.Errorf("turnlog: %w", err)
	}
	return checkAgents(o.Agents)
}

func checkAgents(agents []Agent) error {
	seen := map[string]bool{}
	for i, a := range agents {
		switch {
		case a.Name == "" || a.Agent == nil:
			return fmt.Errorf("turnlog: agent %d needs a Name and an Agent", i+1)
		case seen[a.Name]:
			return fmt.Errorf("turnlog: two agents have the name %q", a.Name)
		}
		if err := a.Owners.Check(); err != nil {
			return fmt.Errorf("turnlog: the Owners of agent %q: %w", a.Name, err)
		}
		if err := a.Budget.Check(); err != nil {
			return fmt.Errorf("turnlog: the Budget of agent %q: %w", a.Name, err)
		}
		seen[a.Name] = true
	}
	return nil
}
