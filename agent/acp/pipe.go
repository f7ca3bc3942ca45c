package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

// maxMessageBytes is the longest line, with its end, that the SDK takes.
const maxMessageBytes = 10 << 20

var echo = regexp.MustCompile(`"sessionUpdate":\s*"user_message_chunk"`)

// inbound stands between the program's output and the SDK, which has no backpressure
// and hangs up once 1024 notifications wait. It hands each notification to a function before
// it reads on, so a fast program waits on its pipe. Only requests, responses and
// their cancellations pass; lines that are not JSON are dropped.
type inbound struct {
	lines  *bufio.Scanner
	notify func(method string, params json.RawMessage)
	ended  func(why error)
	passed bytes.Buffer

	skipping bool // the rest of a line
}

func newInbound(output io.Reader, notify func(string, json.RawMessage), ended func(error)) *inbound {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessageBytes)
	in := &inbound{lines: lines, notify: notify, ended: ended}
	lines.Split(in.split)
	return in
}

// split is [bufio.ScanLines], except that it skips a program's echo of a prompt that is too long
// to hold, as one with a large file is. Nothing is made of an echo anyway.
func (in *inbound) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	switch {
	case in.skipping && advance > 0:
		in.skipping = false
		return advance, []byte{}, nil
	case in.skipping, advance == 0 && len(data) >= maxMessageBytes && echo.Match(data[:1<<10]):
		in.skipping = true
		return len(data), nil, nil
	}
	return advance, line, err
}

func (in *inbound) Read(p []byte) (int, error) {
	for in.passed.Len() == 0 {
		if !in.lines.Scan() {
			if errors.Is(in.lines.Err(), bufio.ErrTooLong) {
				in.ended(errMessageTooLong)
			} else {
				in.ended(errExited)
			}
			return 0, io.EOF
		}
		in.route(bytes.TrimPrefix(in.lines.Bytes(), []byte("\ufeff")))
	}
	return in.passed.Read(p)
}

func (in *inbound) route(line []byte) {
	var message struct {
		JSONRPC string
		ID      *json.RawMessage
		Method  string
		Params  json.RawMessage
	}
	switch {
	case json.Unmarshal(line, &message) != nil:
	case message.ID != nil && message.JSONRPC != "", message.Method == "$/cancel_request":
		in.passed.Write(line)
		in.passed.WriteByte('\n')
	case message.Method != "":
		in.notify(message.Method, message.Params)
	}
}

// outbound is the program's input. A program that has closed it is of no more use.
type outbound struct {
	input io.Writer
	ended func(why error)
}

func (out outbound) Write(p []byte) (int, error) {
	n, err := out.input.Write(p)
	if err != nil {
		out.ended(errExited)
	}
	return n, err
}
