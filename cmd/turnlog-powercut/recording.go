package main

import (
	"errors"
	"maps"
	"os"
	"slices"
)

// recording is all that one run of a program did to a folder, and told its clients meanwhile.
type recording struct {
	before   disk
	steps    []step
	told     map[string]int // by the id of a reply or an event: how many steps came before it left
	lastNode int
}

// record runs a program with the start of a command line that traces it. What root holds
// before that is taken to be on the disk.
func record(root string, run func(strace []string) error) (*recording, error) {
	before, err := scan(root)
	if err != nil {
		return nil, err
	}
	file := root + ".trace"
	if err := run(straceLine(file)); err != nil {
		return nil, err
	}
	trace, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer trace.Close()
	t := newTracer(before)
	if err := t.read(trace); err != nil {
		return nil, err
	}
	after, err := scan(root)
	if err == nil && !after.equal(t.cut(len(t.steps), slices.Clone)) {
		err = errors.New("replaying the trace does not give the real folder, so the program wrote in a way that is not traced")
	}
	return t.recording, err
}

func newTracer(before disk) *tracer {
	return &tracer{
		recording: &recording{before: before, told: map[string]int{}, lastNode: len(before.names)},
		nodes:     maps.Clone(before.names), offsets: map[string]int64{}, unfinished: map[string]call{},
	}
}

func (r *recording) newNode(isFolder bool) node {
	r.lastNode++
	return node{r.lastNode, isFolder}
}

// cut returns the disk after the first count steps. Those that no sync has covered go through mangle.
// A file's sync does not cover its name, which only its folder's does.
func (r *recording) cut(count int, mangle func(unsynced []step) []step) disk {
	covered := map[node]int{}
	for _, s := range r.steps[:count] {
		covered[s.on] = max(covered[s.on], s.covers)
	}
	d := r.before.clone()
	var unsynced []step
	for i, s := range r.steps[:count] {
		if i < covered[s.on] {
			d.apply(s)
		} else {
			unsynced = append(unsynced, s)
		}
	}
	for _, s := range mangle(unsynced) {
		d.apply(s)
	}
	return d
}

// without returns the recording of a program that lacks some of its syncs.
func (r *recording) without(lacks func(steps []step, i int) bool) *recording {
	faulty := *r
	faulty.steps = slices.Clone(r.steps)
	for i, s := range r.steps {
		if s.kind == synced && lacks(r.steps, i) {
			faulty.steps[i].covers = 0
		}
	}
	return &faulty
}
