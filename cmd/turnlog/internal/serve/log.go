package serve

import (
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// logger returns the server's log, which goes to standard error.
func (c *Command) logger() (zerolog.Logger, error) {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	var out io.Writer = os.Stderr
	if c.LogFormat == "text" || c.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: !terminal}
	}
	level, err := zerolog.ParseLevel(c.LogLevel)
	return zerolog.New(out).Level(level).With().Timestamp().Logger(), err
}
