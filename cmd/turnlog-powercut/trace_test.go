package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// hexed writes a trace as strace -xx does: what stands between «» becomes \x escapes.
func hexed(trace string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(trace, "«")
		if out.WriteString(before); !found {
			return out.String()
		}
		text, after, _ := strings.Cut(rest, "»")
		for _, b := range []byte(text) {
			fmt.Fprintf(&out, `\x%02x`, b)
		}
		trace = after
	}
}

var sample = hexed(`1 openat(AT_FDCWD<«/r»>, "«new»", O_RDWR|O_CREAT, 0600) = 3<«/r/new»>
1 write(3<«/r/new»>, "«one»", 3) = 3
1 fdatasync(3<«/r/new»> <unfinished ...>
2 write(3<«/r/new»>, "«two!»", 4) = 3
2 write(4<«socket:[1]»>, "«X-Request-Id: ab12` + "\r\n" + `»", 20 <unfinished ...>
1 <... fdatasync resumed>)     = 0
2 <... write resumed>)         = 20
1 pwrite64(3<«/r/new»>, "«lost»", 4, 0) = -1 ENOSPC (No space left on device)
1 write(2<«/elsewhere»>, "«log»", 3) = 3
1 renameat(AT_FDCWD<«/»>, "«/r/new»", AT_FDCWD<«/»>, "«/r/store»") = 0
1 fsync(5<«/r»>) = 0
`)

func emptyDisk() disk { return disk{"/r", map[string]node{"/r": {1, true}}, map[node][]byte{}} }

func TestASyncCoversOnlyWhatCameBeforeItsStart(t *testing.T) {
	r := newTracer(emptyDisk())
	if err := r.read(strings.NewReader(sample)); err != nil {
		t.Fatal(err)
	}
	if r.told["ab12"] != 3 || len(r.steps) != 6 {
		t.Fatalf("the reply left after %d of %d steps, want 3 of 6", r.told["ab12"], len(r.steps))
	}
	loseAll := func([]step) []step { return nil }
	for _, c := range []struct {
		count  int
		mangle func([]step) []step
		want   string
	}{
		{3, slices.Clone[[]step], "[/r/new=onetwo]"},
		{5, loseAll, "[]"}, // The file is synced, and its name is not.
		{6, loseAll, "[/r/store=one]"},
		{6, slices.Clone[[]step], "[/r/store=onetwo]"},
	} {
		d, files := r.cut(c.count, c.mangle), []string{}
		for path, n := range d.names {
			if !n.isFolder {
				files = append(files, path+"="+string(d.contents[n]))
			}
		}
		if got := fmt.Sprint(files); got != c.want {
			t.Errorf("after %d steps: %s, want %s", c.count, got, c.want)
		}
	}
}

func TestACallThatTheProgramsEndCutOffAddsNoStep(t *testing.T) {
	for _, ending := range []string{
		"2 ???( <detached ...>\n",
		"2 ???()     = ?\n",
		"2 ???( <unfinished ...>\n2 <... ??? resumed>)     = ?\n",
		"2 fsync(5<«/r»> <detached ...>\n",
	} {
		r := newTracer(emptyDisk())
		if err := r.read(strings.NewReader(sample + hexed(ending))); err != nil || len(r.steps) != 6 {
			t.Errorf("with %q: %d steps, want 6, and the error %v", ending, len(r.steps), err)
		}
	}
}

func TestFaultsDropReorderAndTearBySector(t *testing.T) {
	file := node{id: 2}
	fill := func(letter string) step {
		return step{kind: written, on: file, data: []byte(strings.Repeat(letter, 2*sectorBytes))}
	}
	seen := map[string]bool{}
	for seed := range uint64(500) {
		d := emptyDisk()
		d.apply(fill("o"))
		for _, s := range newFaults(rand.New(rand.NewPCG(seed, 0))).mangle([]step{fill("a"), fill("b")}) {
			d.apply(s)
		}
		seen[string(slices.Compact(d.contents[file]))] = true
	}
	if len(seen) != 9 {
		t.Errorf("each of two sectors should hold any one of three versions, and the disks are %v", seen)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, trace string) {
		r := newTracer(emptyDisk())
		_ = r.read(strings.NewReader(trace))
		for i, s := range r.steps {
			if s.covers > i || s.offset < 0 || s.on == (node{}) {
				t.Errorf("step %d is %+v", i, s)
			}
		}
	})
}
