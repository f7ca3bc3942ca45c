//go:build !linux

package proc

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

func adoptOrphans() error { return nil }

func programAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// targets names the program's group for kill(2), while it has members.
func (k *keeper) targets() []int {
	if syscall.Kill(-k.program, 0) != nil {
		return nil
	}
	return []int{-k.program}
}
