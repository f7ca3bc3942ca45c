// Package proc runs child programs that cannot outlive the server.
//
// Each program runs under a keeper: a second copy of this executable, which this
// package's init takes over. The keeper holds one end of a pipe, the lifeline,
// and the server the other. When the lifeline closes, through [Process.Stop] or
// the server's death, or when the program exits, the keeper ends whatever is left.
//
// On Linux the keeper is a subreaper, so that means every descendant, whatever
// group or session it moved to. Elsewhere it means the program's process group.
// Neither needs a privilege.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// drainTime is how long a program's last output can be read after it is gone.
const drainTime = 10 * time.Second

var errNoFolder = errors.New("there is no folder")

// Spec says what to run.
type Spec struct {
	Command []string // the program and its arguments; no shell reads them
	Dir     string   // the server's working folder if empty
	Env     []string // NAME=value, added to what the program inherits
	// Secrets are the server's own tokens and keys. The program inherits neither a
	// variable that has one as its value or as a word of it, nor any TURNLOG_* variable.
	Secrets []string
}

// Check reports, in words for an operator, why the program could not be started.
func (s Spec) Check() error {
	_, err := s.Program()
	return err
}

// Program finds the executable as the server's own shell would, whatever Dir is.
func (s Spec) Program() (string, error) {
	if len(s.Command) == 0 {
		return "", errors.New("the command is empty")
	}
	if s.Dir != "" {
		if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
			return "", fmt.Errorf("%w %q to run %q in: create it, or name another", errNoFolder, s.Dir, s.Command[0])
		}
	}
	path, err := exec.LookPath(s.Command[0])
	if err != nil {
		return "", fmt.Errorf("cannot run %q (%w): install it, or give its full path", s.Command[0], errors.Unwrap(err))
	}
	return filepath.Abs(path)
}

func (s Spec) environ(inherited []string) []string {
	kept := slices.DeleteFunc(inherited, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "TURNLOG_") || s.holdsSecret(value)
	})
	return append(kept, s.Env...)
}

// holdsSecret looks at value and at its words, as in "Bearer KEY". A mere substring does
// not count: a dummy key such as "ollama" would cost the program its PATH.
func (s Spec) holdsSecret(value string) bool {
	words := append(strings.Fields(value), strings.TrimSpace(value))
	return slices.ContainsFunc(s.Secrets, func(secret string) bool {
		secret = strings.TrimSpace(secret)
		return secret != "" && slices.Contains(words, secret)
	})
}

// Process is a running program. Its owner must call Stop, also after it has exited.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser // ends once the program and its descendants are gone

	stderr   *tail
	lifeline *os.File
	done     chan struct{}
	exitCode int
}

// Start runs the program.
func Start(spec Spec) (*Process, error) {
	program, err := spec.Program()
	if err != nil {
		return nil, err
	}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	stdinR, stdinW, stdinErr := os.Pipe()
	stdoutR, stdoutW, stdoutErr := os.Pipe()
	lifelineR, lifelineW, lifelineErr := os.Pipe()
	defer closeAll(stdinR, stdoutW, lifelineR)

	stderr := &tail{}
	keeper := &exec.Cmd{
		Path:       self,
		Args:       append([]string{keeperName, program}, spec.Command[1:]...),
		Dir:        spec.Dir,
		Stdin:      stdinR,
		Stdout:     stdoutW,
		Stderr:     stderr,
		WaitDelay:  time.Second, // for what the keeper could not end, and still holds standard error
		ExtraFiles: []*os.File{lifelineR},
		// Its own session keeps it clear of signals to the server's group or terminal.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	keeper.Env = spec.environ(keeper.Environ())
	if err = errors.Join(stdinErr, stdoutErr, lifelineErr); err == nil {
		err = keeper.Start()
	}
	if err != nil {
		closeAll(stdinW, stdoutR, lifelineW)
		return nil, fmt.Errorf("start %q: %w", spec.Command[0], err)
	}

	p := &Process{Stdin: stdinW, Stdout: stdoutR, stderr: stderr, lifeline: lifelineW, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = keeper.Wait() // the exit code says it all
		p.exitCode = keeper.ProcessState.ExitCode()
		// Something that the keeper could not end may still hold the pipe open.
		_ = stdoutR.SetReadDeadline(time.Now().Add(drainTime))
	}()
	return p, nil
}

// Done is closed once the program and its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stderr returns the end of the program's standard error, which is all there once it is done.
// Agents print prompts and keys there, so it is for "turnlog doctor" alone, never an event or the log.
func (p *Process) Stderr() string { return p.stderr.String() }

// Stop closes the program's input, sends SIGTERM and, after two seconds, SIGKILL.
// Once all are gone it returns the program's exit code, or 128 plus the signal that
// ended it. It may be called again, and from several goroutines.
func (p *Process) Stop() (exitCode int) {
	p.Stdin.Close()
	p.lifeline.Close()
	<-p.done
	p.Stdout.Close()
	return p.exitCode
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}
