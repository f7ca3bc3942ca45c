// Turnlog hosts AI-agent sessions over HTTP and forgets nothing it acknowledged.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/doctor"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/relaycmd"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/serve"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/storecmd"
)

// commands is the command line. A command's Run may take a [context.Context], which
// ends at SIGINT or SIGTERM, and for serve at SIGHUP too. An error with an ExitCode
// method sets the exit code.
type commands struct {
	Serve  serve.Command  `cmd:"" help:"Run the server."`
	Doctor doctor.Command `cmd:"" help:"Try the agents, the replica and the webhooks that serve would use, and say what is wrong."`
	cli.Commands
	Relay relaycmd.Command `cmd:"" help:"Let two agents agree on a plan, and watch them."`

	Backup  storecmd.Backup  `cmd:"" help:"Copy a running server's store to a file."`
	Restore storecmd.Restore `cmd:"" help:"Build a store from its replica."`
	Verify  storecmd.Verify  `cmd:"" help:"Check a store for damage."`
	Compact storecmd.Compact `cmd:"" help:"Give a store's free space back to the disk."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

func main() {
	parser := kong.Must(new(commands),
		kong.Name("turnlog"),
		kong.Description("Turnlog hosts AI-agent sessions and forgets nothing it acknowledged."),
		kong.DefaultEnvars("TURNLOG"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": version()},
		kong.BindSingletonProvider(untilSignal),
	)
	parsed, err := parser.Parse(withHelp(os.Args[1:]))
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(parsed.Run())
}

// withHelp reads a bare "turnlog", and "turnlog help [COMMAND]", as --help.
func withHelp(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	}
	return args
}

// untilSignal returns a context that the first signal ends. A second SIGINT or SIGTERM
// kills the process. Only a command that takes the context has its signals caught.
func untilSignal(parsed *kong.Context) context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	onHangUp := parsed.Command() == "serve" && !signal.Ignored(syscall.SIGHUP) // as it is under nohup
	if onHangUp {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		if onHangUp {
			// A closing terminal may hang up twice, and take the log's reader with it.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		}
		stop()
	})
	return ctx
}
