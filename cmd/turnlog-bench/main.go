// Command turnlog-bench measures the real binary and the journal against
// baselines that it runs in the same rounds. docs/performance.md has the method.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

type options struct {
	Rounds int      `default:"3" help:"Measure everything this many times."`
	Only   []string `enum:"appends,turns,reads,fanout,start,memory,size,relay" help:"Run only these: ${enum}."`
	Quick  bool     `help:"Use a fiftieth of the data and time. This checks the benchmark, not the server."`
	Check  bool     `help:"Exit with 1 if a target is missed."`
	JSON   string   `name:"json" placeholder:"FILE" help:"Write the JSON here instead of after the table."`
	Dir    string   `type:"existingdir" help:"Keep the stores under this folder, on the disk to measure. The default is the temporary folder."`
}

// bench is one run.
type bench struct {
	options
	report
	work         string
	small, large store
	cleanups     []func()
}

var suites = []struct {
	name string
	run  func(*bench) error
}{
	{"appends", (*bench).appends},
	{"turns", (*bench).turns},
	{"reads", (*bench).reads},
	{"fanout", (*bench).fanout},
	{"start", (*bench).start},
	{"memory", (*bench).memory},
	{"size", (*bench).size},
	{"relay", (*bench).relay},
}

func main() {
	if addr := os.Getenv(r3labsVariable); addr != "" {
		fmt.Fprintln(os.Stderr, serveR3labs(addr))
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
	return nil
}

func (b *bench) run() (err error) {
	if b.work, err = os.MkdirTemp(b.Dir, "turnlog-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	for _, suite := range suites {
		if len(b.Only) > 0 && !slices.Contains(b.Only, suite.name) {
			continue
		}
		err := suite.run(b)
		b.cleanUp()
		if err != nil {
			return fmt.Errorf("%s: %w", suite.name, err)
		}
	}
	if err := b.print(os.Stdout, b.JSON); err != nil {
		return err
	}
	if b.Check && b.missed() {
		return errors.New("a target was missed")
	}
	return nil
}

// later runs cleanup when the suite ends.
func (b *bench) later(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

func (b *bench) cleanUp() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
	b.cleanups = nil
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

// probe measures one figure once.
type probe struct {
	name, unit string
	measure    func() (float64, error) // nil if it has to be skipped
}

// interleave runs the probes in turn, round after round, so that a change in the machine's mood hits all alike.
func (b *bench) interleave(probes ...probe) error {
	for range b.Rounds {
		for _, p := range probes {
			if p.measure == nil {
				b.series(p.name, p.unit)
				continue
			}
			value, err := p.measure()
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			b.record(p.name, p.unit, value)
		}
	}
	return nil
}

// folder makes a folder that lasts for the suite.
func (b *bench) folder() (string, error) {
	dir, err := os.MkdirTemp(b.work, "")
	b.later(func() { _ = os.RemoveAll(dir) })
	return dir, err
}

// serve starts the binary on a copy of a store, or on an empty one for the zero store.
func (b *bench) serve(from store, args ...string) (*harness.Server, error) {
	dir, err := b.folder()
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	if err := from.copyTo(data); err != nil {
		return nil, err
	}
	server, err := harness.Launch(harness.Options{Data: data, Args: args})
	if err == nil {
		b.later(server.Kill)
	}
	return server, err
}
