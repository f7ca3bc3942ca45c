package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
)

// controlDisks is how many disks a control may take to notice its fault.
const controlDisks = 1000

// control takes one kind of sync out of a scenario's recording. If the checks still passed, they would prove nothing.
type control struct {
	scenario, sync string
	lacks          func(steps []step, i int) bool
}

var controls = []control{
	{"serving", "before a commit's header", func(steps []step, i int) bool { return isHeader(steps, i+1) }},
	{"serving", "after a commit's header", func(steps []step, i int) bool { return isHeader(steps, i-1) }},
	{"serving", "of a folder", isOfFolder},
	{"compact", "before a rename", isBeforeRename},
	{"restore", "before a rename", isBeforeRename},
	{"restore", "of a folder", isOfFolder},
}

// isHeader reports whether a step writes one of bbolt's first two pages, which makes a commit count.
func isHeader(steps []step, i int) bool {
	return i >= 0 && i < len(steps) && steps[i].kind == written && steps[i].offset < 2*int64(os.Getpagesize())
}

func isOfFolder(steps []step, i int) bool { return steps[i].on.isFolder }

func isBeforeRename(steps []step, i int) bool {
	return slices.ContainsFunc(steps[i:], func(s step) bool { return s.to == steps[i].on })
}

func (c control) run(w *world, r *recording, seed uint64) error {
	faulty := r.without(c.lacks)
	for n := range uint64(controlDisks) {
		err := w.tryCut(faulty, rand.New(rand.NewPCG(seed, n)))
		if errors.Is(err, errBroken) {
			fmt.Printf("powercut:   without the syncs %s, disk %d fails, as it must\n", c.sync, n+1)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%d disks passed without the syncs %s, so the checks miss something", controlDisks, c.sync)
}
