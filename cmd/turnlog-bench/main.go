// Command turnlog-bench measures the real binary and the journal against
// baselines that it runs in the same rounds. docs/performance.md has the method.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Rounds   int      `default:"3" help:"Measure everything this many times."`
	Only     []string `enum:"appends,turns,reads,streams,fanout,start,upkeep,memory,size,compression,relay,large,lists,rewind,uploads,jwt,search,tokens,held,history,replica,followers,console" help:"Run only these: ${enum}."`
	Beside   string   `placeholder:"COMMIT" help:"Also build this commit, measure both in turn, and compare them. It runs the part \"large\" only if --only names it."`
	Quick    bool     `help:"Use a fiftieth of the data and time. This checks the benchmark, not the server."`
	NoSearch bool     `help:"Turn search off, except in the parts that are about it."`
	Check    bool     `help:"Exit with 1 if a target is missed, or a figure is worse than at --beside."`
	JSON     string   `name:"json" placeholder:"FILE" help:"Write the JSON here instead of after the table."`
	Sessions int      `default:"200000" help:"How many sessions the part \"lists\" searches among."`
	Messages int      `default:"1000000" help:"How many messages the part \"search\" searches among."`
	Dir      string   `type:"existingdir" help:"Keep the stores under this folder, on the disk to measure. The default is the temporary folder."`
}

// bench is one run.
type bench struct {
	options
	work     string
	cleanups []func()
}

var parts = []struct {
	name   string
	stages []stage
}{
	{"appends", []stage{(*build).appends}},
	{"turns", []stage{(*build).turns}},
	{"reads", []stage{(*build).reads}},
	{"streams", []stage{(*build).streams}},
	{"fanout", []stage{fanoutTo(1), fanoutTo(100), fanoutTo(1000)}},
	{"start", []stage{(*build).start}},
	{"upkeep", []stage{(*build).backups, (*build).deletes}},
	{"memory", []stage{(*build).memory}},
	{"size", []stage{(*build).size}},
	{"compression", []stage{(*build).compression, (*build).coldReads}},
	{"relay", []stage{(*build).relay}},
	{"large", []stage{(*build).largeEvents}},
	{"lists", []stage{(*build).lists}},
	{"rewind", []stage{(*build).rewind}},
	{"uploads", []stage{(*build).uploads}},
	{"jwt", []stage{(*build).jwts}},
	{"search", []stage{(*build).search}},
	{"tokens", []stage{(*build).tokens}},
	{"held", []stage{(*build).answersHeld}},
	{"history", []stage{(*build).longChats}},
	{"replica", []stage{(*build).replica}},
	{"followers", []stage{(*build).followers}},
	{"console", []stage{(*build).console}},
}

// checkoutOnly are the parts that need routes which older commits lack.
var checkoutOnly = []string{"streams", "lists", "rewind", "uploads", "jwt", "search", "tokens", "held", "history", "replica", "followers", "console"}

func main() {
	if addr := os.Getenv(r3labsVariable); addr != "" {
		fmt.Fprintln(os.Stderr, serveR3labs(addr))
		os.Exit(1)
	}
	if addr := os.Getenv(proxyVariable); addr != "" {
		fmt.Fprintln(os.Stderr, serveProxy(addr, os.Getenv(proxyRouteVariable)))
		os.Exit(1)
	}
	var b bench
	cli := kong.Parse(&b.options, kong.Name("turnlog-bench"), kong.Description("Measures Turnlog. Run it in the checkout, on a quiet machine."))
	cli.FatalIfErrorf(b.run())
}

func (o *options) Validate() error {
	if o.Rounds < 1 {
		return errors.New("--rounds must be 1 or more")
	}
	if o.Sessions < fewSessions {
		return fmt.Errorf("--sessions must be %d or more", fewSessions)
	}
	return nil
}

func (b *bench) run() (err error) {
	if b.work, err = os.MkdirTemp(b.Dir, "turnlog-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	checkout, err := b.buildCheckout()
	if err != nil {
		return err
	}
	builds := []*build{checkout}
	if b.Beside != "" {
		other, err := b.buildCommit(b.Beside)
		if err != nil {
			return fmt.Errorf("building %s: %w", b.Beside, err)
		}
		builds = append(builds, other)
	}
	if err := b.runParts(builds); err != nil {
		return err
	}
	if b.Beside != "" {
		checkout.compare(b.Beside, &builds[1].report)
	}
	switch err := checkout.print(os.Stdout, b.JSON); {
	case err != nil || !b.Check:
		return err
	case checkout.missed():
		return errors.New("a target was missed")
	case checkout.worse():
		return fmt.Errorf("a figure is worse than at %s", b.Beside)
	}
	return nil
}

func (b *bench) runParts(builds []*build) error {
	for _, part := range parts {
		named, measured := slices.Contains(b.Only, part.name), builds
		if len(b.Only) > 0 && !named {
			continue
		}
		if part.name == "large" && !named { // Older commits take minutes and gigabytes for it.
			measured = builds[:1]
		}
		if slices.Contains(checkoutOnly, part.name) {
			measured = builds[:1]
		}
		for _, stage := range part.stages {
			if err := b.runStage(stage, measured); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

// scaled shrinks a size for a quick run.
func (b *bench) scaled(n int) int {
	if b.Quick {
		return max(n/50, 1)
	}
	return n
}

func (b *bench) seconds(n int) time.Duration {
	return time.Duration(b.scaled(n*1000)) * time.Millisecond
}
