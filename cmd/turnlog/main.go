// Turnlog hosts AI-agent sessions over HTTP and forgets nothing it acknowledged.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/relaycmd"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/serve"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/storecmd"
)

// commands is the command line. A command's Run may take a [context.Context], which
// ends at SIGINT or SIGTERM. An error with an ExitCode method sets the exit code.
type commands struct {
	Serve serve.Command `cmd:"" help:"Run the server."`
	cli.Commands
	Relay relaycmd.Command `cmd:"" help:"Let two agents agree on a plan, and watch them."`

	Backup  storecmd.Backup  `cmd:"" help:"Copy a running server's store to a file."`
	Verify  storecmd.Verify  `cmd:"" help:"Check a store for damage."`
	Compact storecmd.Compact `cmd:"" help:"Give a store's free space back to the disk."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

func main() {
	parsed := kong.Parse(new(commands),
		kong.Name("turnlog"),
		kong.Description("Turnlog hosts AI-agent sessions and forgets nothing it acknowledged."),
		kong.DefaultEnvars("TURNLOG"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": version()},
		kong.BindSingletonProvider(untilSignal),
	)
	parsed.FatalIfErrorf(parsed.Run())
}

// untilSignal returns a context that the first signal ends. A second one kills the process.
// Only a command that takes the context has its signals caught.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
