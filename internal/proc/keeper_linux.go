package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names this program, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// programAttr ties the program to the keeper's main thread, on which init runs.
func programAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// targets lists the keeper's children for kill(2). One that leads a group stands for the group.
func (k *keeper) targets() []int {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // the next round tries again
	var targets []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "pid (name) state parent group ...", and the name may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has just gone
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 3 || string(fields[1]) != self {
			continue
		}
		if string(fields[2]) == entry.Name() {
			pid = -pid
		}
		targets = append(targets, pid)
	}
	return targets
}
