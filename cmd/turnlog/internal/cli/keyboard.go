package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	ctrlC      = 3
	clearLine  = "\x05\x15" // Ctrl-E, Ctrl-U
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// maxInlinePaste keeps well within the 4,096 characters past which the editor drops what is typed.
	maxInlinePaste = 400
	// curtainMark is written through the editor to draw or lift its curtain. Safe text never holds it.
	curtainMark = "\x00"
)

// typed is a line of input, a Ctrl-C, or the error that ended the input.
type typed struct {
	line      string
	interrupt bool
	err       error
}

// readLines sends what next returns, until that is an error. A read of standard
// input cannot be cancelled, so its goroutine can last until the program ends.
func readLines(ctx context.Context, to chan<- typed, next func() (string, error)) {
	for err := error(nil); err == nil; {
		var line string
		line, err = next()
		select {
		case to <- typed{line: line, err: err}:
		case <-ctx.Done():
			return
		}
	}
}

// scriptLines reads input that is not typed at a terminal.
func scriptLines(ctx context.Context) <-chan typed {
	lines, scanner := make(chan typed), bufio.NewScanner(stdinText())
	scanner.Buffer(nil, maxInputBytes)
	go readLines(ctx, lines, func() (string, error) {
		if scanner.Scan() {
			return scanner.Text(), nil
		} else if err := scanner.Err(); err != nil {
			return "", fmt.Errorf("reading standard input: %w", err)
		}
		return "", io.EOF
	})
	return lines
}

// keyboard is a line editor with history that shares the terminal with streaming text.
// The editor always takes keys, but is hidden while a line of output is unfinished.
type keyboard struct {
	editor *term.Terminal
	lines  chan typed
	hidden bool
	prompt string
}

// openKeyboard takes over the terminal until restore is called.
func openKeyboard(ctx context.Context) (k *keyboard, restore func(), err error) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, nil, err
	}
	k = &keyboard{lines: make(chan typed), hidden: true}
	keys := &keys{in: bufio.NewReader(os.Stdin), interrupts: k.lines}
	k.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, &curtain{drawn: true}}, "> ")
	fmt.Print("\x1b[?2004h") // The terminal is to mark what is pasted.
	go readLines(ctx, k.lines, func() (string, error) {
		line, err := k.editor.ReadLine()
		return strings.NewReplacer(keys.pastes...).Replace(line), err
	})
	return k, func() {
		k.setHidden(true)
		fmt.Print("\x1b[?2004l")
		_ = term.Restore(int(os.Stdin.Fd()), state) // It fails only if the terminal is gone.
	}, nil
}

// Write prints output in the editor's place.
func (k *keyboard) Write(text []byte) (int, error) {
	k.setHidden(true)
	_, err := os.Stdout.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	return len(text), err
}

// show brings the editor back. The cursor must be at the start of a line.
func (k *keyboard) show(prompt string) {
	if !k.hidden && prompt == k.prompt {
		return
	}
	k.setHidden(true)
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 {
		_ = k.editor.SetSize(width, height)
	}
	k.prompt = prompt
	k.editor.SetPrompt(prompt)
	k.setHidden(false)
}

// setHidden uses that the editor erases itself before what is written through it, and draws itself after.
func (k *keyboard) setHidden(hidden bool) {
	if k.hidden != hidden {
		k.hidden = hidden
		_, _ = io.WriteString(k.editor, curtainMark)
	}
}

// curtain is the editor's output. The editor's lock guards it.
type curtain struct{ drawn bool }

func (c *curtain) Write(p []byte) (int, error) {
	if string(p) == curtainMark {
		c.drawn = !c.drawn
	} else if !c.drawn {
		return os.Stdout.Write(p)
	}
	return len(p), nil
}

// keys is the editor's input. It takes out Ctrl-C, at which the editor would quit,
// and puts a label in place of a long paste, whose lines would each be sent alone.
type keys struct {
	in         *bufio.Reader
	interrupts chan<- typed
	unread     string
	pastes     []string // each label, then its text
}

func (k *keys) Read(p []byte) (n int, err error) {
	for k.unread == "" && err == nil {
		k.unread, err = k.next()
	}
	n = copy(p, k.unread)
	k.unread = k.unread[n:]
	return n, err
}

func (k *keys) next() (string, error) {
	if _, err := k.in.Peek(1); err != nil {
		return "", err
	}
	ready, _ := k.in.Peek(k.in.Buffered())
	switch {
	case ready[0] == ctrlC:
		k.interrupts <- typed{interrupt: true}
		_, err := k.in.Discard(1)
		return clearLine, err
	case bytes.HasPrefix(ready, []byte(pasteStart)):
		return k.paste()
	}
	key, _, err := k.in.ReadRune()
	if err != nil || key == utf8.RuneError { // The editor stalls on one.
		return "", err
	}
	return string(key), nil
}

func (k *keys) paste() (string, error) {
	var pasted []byte
	for !bytes.HasSuffix(pasted, []byte(pasteEnd)) {
		b, err := k.in.ReadByte()
		if err != nil {
			return "", err
		}
		if pasted = append(pasted, b); len(pasted) > maxInputBytes {
			return "", errors.New("the paste is over 10 MiB, which no server takes")
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(pasted[len(pasteStart) : len(pasted)-len(pasteEnd)]))
	if len(text) <= maxInlinePaste && text == Safe(text) && !strings.ContainsAny(text, "\n\t\ufffd") {
		return text, nil
	}
	label := fmt.Sprintf("[paste %d: %d characters]", len(k.pastes)/2+1, utf8.RuneCountInString(text))
	k.pastes = append(k.pastes, label, text)
	return label, nil
}
