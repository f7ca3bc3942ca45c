package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// portableFolder holds the part of the benchmark that is built into the commit that it measures.
const (
	portableFolder = "cmd/turnlog-bench/internal"
	workerPackage  = "./" + portableFolder + "/worker"
)

// build is one version of Turnlog, and what was measured of it.
type build struct {
	*bench
	report
	isCheckout     bool // Only then are the baselines run.
	binary, worker string
	small, large   store
}

func (b *bench) buildCheckout() (*build, error) {
	binary, err := harness.Binary()
	if err != nil {
		return nil, err
	}
	worker, err := harness.Build(workerPackage)
	return &build{bench: b, isCheckout: true, binary: binary, worker: worker}, err
}

// buildCommit builds a commit's server, and the checkout's worker on that commit's packages.
func (b *bench) buildCommit(commit string) (*build, error) {
	fmt.Fprintf(os.Stderr, "building %s\n", commit)
	root, err := harness.Root()
	if err != nil {
		return nil, err
	}
	archive, err := outputOf(root, "git", "archive", "--format=zip", "--end-of-options", commit)
	if err != nil {
		return nil, err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	tree := filepath.Join(b.work, "commit")
	portable := filepath.Join(tree, portableFolder)
	err = errors.Join(os.CopyFS(tree, files), os.RemoveAll(portable), os.CopyFS(portable, os.DirFS(filepath.Join(root, portableFolder))))
	if err != nil {
		return nil, err
	}
	_, err = outputOf(tree, "go", "build", "-buildvcs=false", "-o", "bin/", "./cmd/turnlog", workerPackage)
	return &build{
		bench: b, report: report{label: commit + ": "},
		binary: filepath.Join(tree, "bin", "turnlog"), worker: filepath.Join(tree, "bin", "worker"),
	}, err
}

func outputOf(dir, program string, args ...string) ([]byte, error) {
	cmd := harness.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s failed: %s", filepath.Base(program), bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

func (b *build) runWorker(job load.Job, result any) error {
	argument, err := json.Marshal(job)
	if err != nil {
		return err
	}
	out, err := outputOf("", b.worker, string(argument))
	if err != nil {
		return err
	}
	return json.Unmarshal(out, result)
}

// serve starts the binary for the stage, on a copy of a store, or on an empty one for the zero store.
func (b *build) serve(from store, args ...string) (*harness.Server, error) {
	dir, err := b.folder()
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	if err := from.copyTo(data); err != nil {
		return nil, err
	}
	var env []string
	if b.NoSearch { // Older commits would refuse the flag.
		env = []string{"TURNLOG_NO_SEARCH=true"}
	}
	server, err := harness.Launch(harness.Options{Binary: b.binary, Data: data, Args: args, Env: env})
	if err != nil {
		return nil, err
	}
	b.later(server.Kill)
	return server, awaitIndex(server)
}

// serveLarge serves a copy of the large store.
func (b *build) serveLarge() (*harness.Server, error) {
	if err := b.seeded(); err != nil {
		return nil, err
	}
	return b.serve(b.large)
}

// baseline skips a measure of something other than Turnlog, unless this is the checkout.
func (b *build) baseline(measure func() (float64, error)) func() (float64, error) {
	if !b.isCheckout {
		return nil
	}
	return measure
}
