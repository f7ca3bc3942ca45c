package serve

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
	"github.com/turnlog/turnlog/internal/webhook"
)

// Command is "turnlog serve".
type Command struct {
	Addr               string   `group:"Network" default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Listen here (${default}). Port 0 takes a free one."`
	TLSCert            string   `group:"Network" name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS and HTTP/2 with this PEM certificate chain."`
	TLSKey             string   `group:"Network" name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM key."`
	PublicURL          string   `group:"Network" name:"public-url" placeholder:"URL" help:"Where people reach this server, for the links in webhooks and invitations."`
	MaxBodyBytes       int64    `group:"Network" default:"1048576" placeholder:"N" help:"Refuse a larger request body (${default})."`
	MaxFileBytes       int64    `group:"Network" default:"33554432" placeholder:"N" help:"Refuse a larger uploaded file (${default})."`
	Token              string   `group:"Access" help:"Require this bearer token. The variable keeps it out of the process list."`
	InsecurePublicBind bool     `group:"Access" help:"Allow an address beyond loopback without a token."`
	AllowHost          []string `group:"Access" placeholder:"HOST" help:"Without a token, also accept this Host header."`
	AllowOrigin        []string `group:"Access" placeholder:"ORIGIN" help:"Let web pages of this origin use the API."`
	ReadOnly           bool     `group:"Access" help:"Serve an existing store and change nothing in it."`

	OwnerFlags `embed:""`

	Data          string        `group:"Store" default:"data" type:"path" placeholder:"DIR" help:"Keep the store in this folder (${default})."`
	Retention     time.Duration `group:"Store" placeholder:"DURATION" help:"Delete sessions that have been idle this long, such as 720h."`
	MaxStoreBytes int64         `group:"Store" placeholder:"N" help:"Refuse new work once the store uses this much."`
	NoSearch      bool          `group:"Store" help:"Keep no search index, and turn search off."`

	Replica          string        `group:"Store" placeholder:"URL" help:"Keep a continuous copy of the store in this folder or s3://BUCKET/PREFIX."`
	ReplicaRetention time.Duration `group:"Store" default:"48h" placeholder:"DURATION" help:"Deleted text leaves the replica within this time (${default})."`

	AgentFlags config.Flags `embed:""`

	GateTimeout  time.Duration `group:"Sessions" placeholder:"DURATION" help:"Deny a gate that has waited this long."`
	AutoRestore  bool          `group:"Sessions" help:"Restore stored sessions on demand, and run waiting input at start."`
	DrainTimeout time.Duration `group:"Sessions" placeholder:"DURATION" help:"At shutdown, give running turns this long to finish."`

	RelayFlags `embed:""`

	LogLevel  string `group:"Log" enum:"debug,info,warn,error" default:"info" placeholder:"LEVEL" help:"One of ${enum} (${default})."`
	LogFormat string `group:"Log" enum:"auto,json,text" default:"auto" placeholder:"FORMAT" help:"One of ${enum}. The first is text on a terminal and JSON elsewhere."`
}

// Validate is called by kong once the flags are parsed.
func (c *Command) Validate(parsed *kong.Context) error {
	given := func(name string) bool {
		return slices.ContainsFunc(parsed.Flags(), func(f *kong.Flag) bool { return f.Name == name && f.Set })
	}
	switch {
	case given("token") && c.Token == "": // as from a script's unset variable, which must not open the server
		return errors.New("--token or TURNLOG_TOKEN is empty; give a token, or leave it out to serve without authentication")
	case given("replica") && c.Replica == "":
		return errors.New("--replica or TURNLOG_REPLICA is empty; name a folder or a bucket, or leave it out")
	case c.Data == "":
		return errors.New("--data is empty; name a folder")
	case c.PublicURL != "" && !webhook.IsPublicURL(c.PublicURL):
		return errors.New("--public-url must be an address such as https://turnlog.example.com")
	case c.MaxBodyBytes < 1:
		return errors.New("--max-body-bytes must be 1 or more")
	case c.MaxFileBytes < 1:
		return errors.New("--max-file-bytes must be 1 or more")
	case c.DrainTimeout < 0:
		return errors.New("--drain-timeout cannot be negative")
	case c.MaxStoreBytes < 0:
		return errors.New("--max-store-bytes cannot be negative")
	case c.GateTimeout < 0:
		return errors.New("--gate-timeout cannot be negative")
	case c.Retention != 0 && c.Retention < time.Second:
		return errors.New("--retention must be 1s or more")
	case c.ReplicaRetention < time.Second:
		return errors.New("--replica-retention must be 1s or more")
	case c.ReadOnly && c.Replica != "":
		return errors.New("--read-only cannot go with --replica")
	case c.ReadOnly && (c.Retention != 0 || c.AutoRestore):
		return errors.New("--read-only cannot go with --retention or --auto-restore, which write")
	}
	_, err := c.relayOptions()
	return cmp.Or(err, c.check(c.Token != ""))
}
