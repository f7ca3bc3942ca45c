package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// Options say how to run "turnlog serve". They are read again at each start.
type Options struct {
	Args     []string // after "serve --addr ... --data ..."
	Env      []string // NAME=value, on top of the caller's environment
	Token    string   // the server's --token, which Do and Command then send
	Data     string   // the data folder; Start makes one if this is empty
	Addr     string   // a free port of 127.0.0.1 if empty; a restart keeps it
	Dir      string   // the working folder
	Binary   string   // the checkout's own build if empty
	Wrap     []string // a program to run the server under, such as strace and its flags
	NoVerify bool     // Start's clean-up does not verify the store
}

// Server is a turnlog server that can be stopped and started again at one address.
// Spawn, Ready, Restart, Stop and Kill must not run at the same time as each other.
type Server struct {
	Options
	URL    string       // such as http://127.0.0.1:12345
	Client *http.Client // used by Do; it has no timeout, so it can read streams

	log    tail
	stdout *tail
	cmd    *exec.Cmd
	exited chan struct{} // closed once cmd has been waited for
}

// Launch starts a server and waits until it listens. The caller must stop or kill it.
func Launch(opts Options) (*Server, error) {
	s, err := New(opts)
	if err != nil {
		return nil, err
	}
	return s, s.Restart()
}

// New returns a server that has not been started.
func New(opts Options) (s *Server, err error) {
	if opts.Data == "" {
		return nil, errors.New("harness: Options.Data is empty")
	}
	if opts.Binary == "" {
		if opts.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	if opts.Addr == "" {
		if opts.Addr, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	return &Server{Options: opts, URL: "http://" + opts.Addr, Client: client}, nil
}

// FreeAddr returns an unused address on loopback. Its port lies below those that the
// kernel gives to clients, so none of them takes it while a server is down.
func FreeAddr() (addr string, err error) {
	for range 100 {
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 12_000+rand.IntN(20_000))); err == nil {
			return l.Addr().String(), l.Close()
		}
	}
	return "", err
}

// Restart kills the server if it runs, starts it and waits until it listens.
func (s *Server) Restart() error {
	if err := s.Spawn(); err != nil {
		return err
	}
	return s.Ready()
}

// Spawn is Restart without the wait.
func (s *Server) Spawn() error {
	s.Kill()
	line := slices.Concat(s.Wrap, []string{s.Binary, "serve", "--addr", s.Addr, "--data", s.Data}, s.Args)
	cmd := Command(line[0], line[1:]...)
	cmd.Env = slices.Concat(cmd.Env, s.tokenEnv(), s.Env)
	stdout, exited := new(tail), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, stdout, &s.log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.stdout, s.exited = cmd, stdout, exited
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(exited)
	}()
	return nil
}

var listening = regexp.MustCompile(`listening on (https?://\S+)\n`)

// Ready waits until a spawned server listens. After an error it does not run.
func (s *Server) Ready() error {
	deadline := time.After(Patience)
	for {
		if match := listening.FindStringSubmatch(s.Stdout()); match != nil {
			if s.URL != match[1] { // clients may be reading it during a restart
				s.URL = match[1]
			}
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("the server ended at start (%s): %s", s.cmd.ProcessState, s.logEnd())
		case <-deadline:
			s.Kill()
			return fmt.Errorf("the server did not listen in %s: %s", Patience, s.logEnd())
		case <-time.After(time.Millisecond):
		}
	}
}

// Stop sends SIGTERM and waits. It is an error if the server does not exit with 0.
func (s *Server) Stop() error {
	s.Client.CloseIdleConnections() // The server would wait for one that never sent a request.
	_ = s.Signal(syscall.SIGTERM)   // if it has already ended, its exit code tells how
	select {
	case <-s.exited:
	case <-time.After(Patience):
		s.Kill()
	}
	s.Client.CloseIdleConnections()
	if !s.cmd.ProcessState.Success() {
		return fmt.Errorf("the server did not stop cleanly (%s): %s", s.cmd.ProcessState, s.logEnd())
	}
	return nil
}

// Kill sends SIGKILL, if the server runs, and waits until it is gone.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.Signal(syscall.SIGKILL) // it may have just ended
		<-s.exited
	}
	s.Client.CloseIdleConnections()
}

// Running reports whether the server was started and has not ended.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.cmd != nil
	}
}

// Signal sends a signal to the server.
func (s *Server) Signal(signal os.Signal) error { return s.cmd.Process.Signal(signal) }

// PID is the id of the process that was last started.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Stdout is what the process that was last started has printed.
func (s *Server) Stdout() string { return s.stdout.String() }

// Log is the last megabyte or more of the server's log, across restarts.
func (s *Server) Log() string { return s.log.String() }

func (s *Server) logEnd() string {
	log := s.Log()
	return log[max(0, len(log)-8<<10):]
}

// Command prepares a subcommand that is pointed at this server.
func (s *Server) Command(args ...string) *exec.Cmd {
	cmd := Command(s.Binary, args...)
	cmd.Env = slices.Concat(cmd.Env, s.tokenEnv(), []string{"TURNLOG_URL=" + s.URL})
	return cmd
}

func (s *Server) tokenEnv() []string {
	if s.Token == "" {
		return nil
	}
	return []string{"TURNLOG_TOKEN=" + s.Token}
}

// Verify runs "turnlog verify" on a data folder that no server has open.
func (s *Server) Verify(data string) error {
	result, err := Output(Command(s.Binary, "verify", "--data", data))
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("verify failed: %s%s", result.Stdout, result.Stderr)
	}
	return err
}
