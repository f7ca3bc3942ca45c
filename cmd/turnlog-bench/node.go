package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// nodeScript gives the path of a script in the folder peer, which needs an npm package and a program.
// If something is not installed it says so and gives "", which is an error only in CI.
func nodeScript(name, library, program string) (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "cmd", "turnlog-bench", "peer")
	_, nodeErr := exec.LookPath("node")
	_, programErr := exec.LookPath(program)
	_, libraryErr := os.Stat(filepath.Join(folder, "node_modules", library))
	if err := errors.Join(nodeErr, programErr, libraryErr); err != nil {
		err = fmt.Errorf(`%s needs node, %s and "make peer": %w`, library, program, err)
		if os.Getenv("CI") == "true" {
			return "", err
		}
		fmt.Fprintln(os.Stderr, "skipped:", err)
		return "", nil
	}
	return filepath.Join(folder, name), nil
}
