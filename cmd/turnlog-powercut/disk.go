package main

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// sectorBytes is what a disk writes whole or not at all.
const sectorBytes = 512

// node is a file or a folder, whatever its names. The zero value is none.
type node struct {
	id       int
	isFolder bool
}

type stepKind int

const (
	written stepKind = iota // data at offset
	resized                 // to offset
	named                   // in a folder
	synced                  // what the first covers steps did to this node is now durable
)

// step is one thing that a program did to a node.
type step struct {
	kind stepKind
	on   node

	offset int64
	data   []byte

	path, formerly string
	to             node

	covers int
}

func (s step) rename(names map[string]node) {
	delete(names, s.formerly)
	if names[s.path] = s.to; s.to == (node{}) {
		delete(names, s.path)
	}
}

// disk is the content of a folder.
type disk struct {
	root     string
	names    map[string]node // by path
	contents map[node][]byte
}

// scan reads a real folder.
func scan(root string) (disk, error) {
	d := disk{root, map[string]node{}, map[node][]byte{}}
	return d, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		n := node{len(d.names) + 1, entry.IsDir()}
		if d.names[path] = n; !n.isFolder {
			d.contents[n], err = os.ReadFile(path)
		}
		return err
	})
}

func (d disk) clone() disk {
	contents := map[node][]byte{}
	for n, content := range d.contents {
		contents[n] = slices.Clone(content)
	}
	return disk{d.root, maps.Clone(d.names), contents}
}

func (d disk) equal(other disk) bool {
	return maps.EqualFunc(d.names, other.names, func(a, b node) bool {
		return a.isFolder == b.isFolder && bytes.Equal(d.contents[a], other.contents[b])
	})
}

func (d disk) apply(s step) {
	content := d.contents[s.on]
	end := int(s.offset) + len(s.data)
	content = append(content, make([]byte, max(end-len(content), 0))...)
	switch s.kind {
	case written:
		copy(content[s.offset:], s.data)
		d.contents[s.on] = content
	case resized:
		d.contents[s.on] = content[:end]
	case named:
		s.rename(d.names)
	case synced:
	}
}

// save writes the disk into an empty folder. What is in a folder that was lost is lost too.
func (d disk) save(to string) (err error) {
	saved := map[string]bool{d.root: true}
	for _, path := range slices.Sorted(maps.Keys(d.names)) {
		if path == d.root || !saved[filepath.Dir(path)] {
			continue
		}
		saved[path] = true
		if n, target := d.names[path], filepath.Join(to, path[len(d.root):]); n.isFolder {
			err = os.Mkdir(target, 0o700)
		} else {
			err = os.WriteFile(target, d.contents[n], 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// faults is what one power cut does to the steps that were not yet synced.
type faults struct {
	random     *rand.Rand
	drop, tear float64 // the chances of each step
}

func newFaults(random *rand.Rand) faults {
	chances := []float64{0, 0.02, 0.3, 0.7, 1}
	return faults{random, chances[random.IntN(len(chances))], chances[random.IntN(len(chances))]}
}

// mangle returns what reaches the disk of some unsynced steps. Contents change in any order, and names in theirs.
func (f faults) mangle(steps []step) []step {
	var names, contents []step
	for _, s := range steps {
		switch {
		case f.random.Float64() < f.drop:
		case s.kind == named:
			names = append(names, s)
		case s.kind == written && f.random.Float64() < f.tear:
			contents = append(contents, f.someSectors(s)...)
		default:
			contents = append(contents, s)
		}
	}
	f.random.Shuffle(len(contents), func(i, j int) { contents[i], contents[j] = contents[j], contents[i] })
	return append(names, contents...)
}

func (f faults) someSectors(write step) (kept []step) {
	for len(write.data) > 0 {
		sector := write
		sector.data = write.data[:min(len(write.data), sectorBytes-int(write.offset%sectorBytes))]
		if f.random.IntN(2) == 0 {
			kept = append(kept, sector)
		}
		write.offset, write.data = write.offset+int64(len(sector.data)), write.data[len(sector.data):]
	}
	return kept
}
