package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// keeperName is the keeper's argv[0]. It avoids the server's name, so that
	// killing the server by name leaves the keepers to do their work.
	keeperName = "agent-keeper"
	lifelineFD = 3

	termGrace   = 2 * time.Second
	killGrace   = 5 * time.Second // then it gives up on what it may not or cannot kill
	sweepPause  = 10 * time.Millisecond
	cannotStart = 126 // as a shell reports it
)

func init() {
	if len(os.Args) < 2 || os.Args[0] != keeperName {
		return
	}
	// Any caller can choose argv[0], so a set-id executable must not run what it is handed.
	if os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		syscall.Exit(cannotStart)
	}
	syscall.Exit(keep(os.Args[1:]))
}

// keeper signals and reaps from one goroutine, so a child's id cannot pass to
// another process between being listed and being signalled.
type keeper struct {
	program  int // its process id, and its group's
	exited   bool
	exitCode int
}

// keep runs command until it exits or the lifeline closes, and leaves nothing behind.
func keep(command []string) (exitCode int) {
	childExited, stop := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(childExited, syscall.SIGCHLD)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	syscall.CloseOnExec(lifelineFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // only its end matters
		stop <- syscall.SIGHUP
	}()

	if err := adoptOrphans(); err != nil {
		return cannotStart
	}
	pid, err := syscall.ForkExec(command[0], command, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: programAttr(),
	})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: cannot execute %s: %v\n", keeperName, command[0], err)
		return cannotStart
	}
	closeAll(os.Stdin, os.Stdout)

	k := keeper{program: pid}
	for running := true; running && !k.exited; k.reap() {
		select {
		case <-childExited:
		case <-stop:
			running = false
		}
	}
	k.sweep()
	return k.exitCode
}

// reap collects the children that have exited, and reports whether any is left.
func (k *keeper) reap() (left bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if pid == k.program && !k.exited {
			k.exited, k.exitCode = true, status.ExitStatus()
			if status.Signaled() {
				k.exitCode = 128 + int(status.Signal())
			}
		}
	}
}

// sweep ends the descendants from the top down: each death hands the keeper the next generation.
func (k *keeper) sweep() {
	warned := map[int]bool{}
	for start := time.Now(); time.Since(start) < termGrace+killGrace; time.Sleep(sweepPause) {
		targets := k.targets()
		for _, target := range targets {
			// A failure means that the target is gone or not ours to signal.
			if time.Since(start) > termGrace {
				_ = syscall.Kill(target, syscall.SIGKILL)
			} else if !warned[target] {
				warned[target] = true
				_ = syscall.Kill(target, syscall.SIGTERM)
			}
		}
		if left := k.reap(); !left && len(targets) == 0 {
			return
		}
	}
}
