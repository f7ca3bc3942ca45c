package mcpclient

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/proc"
)

const maxStrayBytes = 4 << 10

// stdio is an MCP connection over a process's standard input and output.
type stdio struct {
	process *proc.Process
	log     zerolog.Logger
	output  *messageReader // for Read alone

	writing sync.Mutex

	mu     sync.Mutex
	strays []byte // the first lines that were no message
}

func newStdio(process *proc.Process, log zerolog.Logger) *stdio {
	s := &stdio{process: process, log: log}
	s.output = newMessageReader(process.Stdout, MaxAnswerBytes, s.noteStray)
	return s
}

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) { return s.output.next() }

func (s *stdio) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if ctx.Err() != nil {
		return ctx.Err() // A call that was given up while it waited here must not run.
	}
	_, err = s.process.Stdin.Write(append(data, '\n'))
	return err
}

func (s *stdio) Close() error {
	s.process.Stop()
	return nil
}

func (s *stdio) SessionID() string { return "" }

func (s *stdio) noteStray(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.strays == nil {
		s.strays = []byte{}
		s.log.Warn().Msg("a tool server prints lines that are not MCP on its standard output; they are skipped")
	}
	if len(s.strays)+len(line) <= maxStrayBytes {
		s.strays = append(s.strays, line...)
	}
}

// printed is what the process wrote beside its messages.
func (s *stdio) printed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.strays) + "\n" + s.process.Stderr()
}
