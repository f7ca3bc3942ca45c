package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/journal/event"
)

// maxInputBytes is the largest body that a server can be set to take.
const maxInputBytes = 10 << 20

var errNotText = errors.New("the input is not UTF-8 text")

// input is what a person sends. Close it after a read.
type input struct {
	text string
	attachments
}

// read takes the text from words or, if they are "-" or nothing else is given, from standard input.
func (in *input) read(words, paths []string) (err error) {
	in.text = strings.Join(words, " ")
	if in.text == "-" || (len(words)+len(paths) == 0 && !isTerminal(os.Stdin)) {
		if in.text, err = readStdin(); err != nil {
			return err
		}
	}
	switch {
	case !utf8.ValidString(in.text):
		return errNotText
	case strings.TrimSpace(in.text) == "" && len(paths) == 0:
		return errors.New("there is nothing to send: give the text after the session, or on standard input")
	}
	return in.open(paths)
}

// blocks uploads the attachments, which come before the text.
func (in *input) blocks(ctx context.Context, s server, session uuid.UUID, key string) ([]event.Block, error) {
	blocks, err := in.upload(ctx, s, session, key)
	if strings.TrimSpace(in.text) != "" {
		blocks = append(blocks, event.Text(in.text))
	}
	return blocks, err
}

func readStdin() (string, error) {
	data, err := io.ReadAll(io.LimitReader(stdinText(), maxInputBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("reading standard input: %w", err)
	case len(data) > maxInputBytes:
		return "", errors.New("the input is over 10 MiB, which no server takes")
	}
	return strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n"), nil
}

func stdinText() io.Reader { return transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)) }
