package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
)

type exportCommand struct {
	Remote
	sessionArg
	Format string `enum:"jsonl,markdown" default:"jsonl" help:"jsonl, which 'turnlog import' loads, or markdown, for reading."`
}

func (exportCommand) Help() string {
	return `Examples:

  turnlog export 3f2a > session.jsonl
  turnlog export 3f2a --format markdown > session.md`
}

func (c *exportCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		download, safe := s.Export, safeJSON // Escaping does not change a line's check.
		if c.Format == "markdown" {
			download, safe = s.ExportMarkdown, Safe
		}
		export, err := download(ctx, session)
		if err != nil {
			return err
		}
		defer export.Close()
		return copyLines(os.Stdout, export, safe)
	})
}

func copyLines(to io.Writer, from io.Reader, safe func(string) string) error {
	in, out := bufio.NewReader(from), bufio.NewWriter(to)
	for {
		line, readErr := in.ReadString('\n')
		if _, err := out.WriteString(safe(line)); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return out.Flush()
		} else if readErr != nil {
			return fmt.Errorf("the export is incomplete: %w", readErr)
		}
	}
}

type importCommand struct {
	scripted
	File string `arg:"" help:"What 'turnlog export' wrote, or - for standard input."`
}

func (importCommand) Help() string {
	return `The session keeps its id and its events' numbers. It is loaded whole or not at all,
and never replaces a session that the server has.

Examples:

  turnlog import session.jsonl
  turnlog export 3f2a | turnlog import - --url http://127.0.0.1:9090`
}

func (c *importCommand) Run(ctx context.Context) (err error) {
	file := os.Stdin
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer file.Close()
	}
	return c.run(ctx, func(s server) error {
		export := bufio.NewReader(file)
		if _, err := export.Peek(1); err != nil && !errors.Is(err, io.EOF) { // A folder fails here, not in mid-request.
			return err
		}
		session, err := s.Import(ctx, export)
		if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code == "invalid_body" {
			return fmt.Errorf("%s: %s; nothing was imported", file.Name(), refused.Message)
		} else if err != nil {
			return err
		}
		return c.report(client.Receipt{SessionID: session}, session.String())
	})
}
