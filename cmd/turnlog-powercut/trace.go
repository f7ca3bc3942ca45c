package main

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// longestWrite is how much of one write strace is told to print.
const longestWrite = 128 << 20

// straceLine is the start of a command line that records a program in a file. Every string and path
// is printed in hexadecimal, so none holds a comma or a bracket.
func straceLine(file string) []string {
	return []string{
		"strace", "-f", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", strconv.Itoa(longestWrite), "-o", file, "-e", "signal=none",
		"-e", "trace=openat,mkdirat,renameat,renameat2,linkat,unlinkat,lseek,write,pwrite64,ftruncate,fsync,fdatasync",
	}
}

// call is one system call.
type call struct {
	name   string
	args   []string
	result string
	began  int // how many steps there were at its start
}

var (
	// A call is named "???" if the end of the program took its thread before strace could read it.
	traceLine = regexp.MustCompile(`^(\d+) +(?:([\w?]+)\(|<\.\.\. [\w?]+ resumed>)`)
	// Each reply has a request id, and each event an id of its own.
	markPattern = regexp.MustCompile(`(?:X-Request-Id: |"event_id":")([0-9a-f-]+)["\r]`)
)

// tracer turns strace's lines into a recording's steps.
type tracer struct {
	*recording
	nodes      map[string]node  // by path, as the program sees them now
	offsets    map[string]int64 // by file descriptor
	unfinished map[string]call  // by thread
}

// read adds the steps of a trace. A change counts from the end of its call, and a reply from the start.
func (t *tracer) read(trace io.Reader) error {
	lines := bufio.NewScanner(trace)
	lines.Buffer(nil, 5*longestWrite)
	for n := 1; lines.Scan(); n++ {
		if err := t.readLine(lines.Text()); err != nil {
			return fmt.Errorf("line %d of the trace: %w", n, err)
		}
	}
	return lines.Err()
}

func (t *tracer) readLine(line string) error {
	head := traceLine.FindStringSubmatch(line[:min(len(line), 64)])
	if head == nil {
		return fmt.Errorf("not a system call: %.80q", line)
	}
	thread, name := head[1], head[2]
	rest, isUnfinished := strings.CutSuffix(line[len(head[0]):], " <unfinished ...>")
	args, result, _ := strings.Cut(rest, ")")
	c := t.unfinished[thread]
	if name != "" {
		c = call{name: name, args: strings.Split(args, ", "), began: len(t.steps)}
		if name == "write" && strings.HasPrefix(c.path(0), "socket:") {
			t.tell(c.text(1))
		}
	}
	if isUnfinished {
		t.unfinished[thread] = c
		return nil
	}
	delete(t.unfinished, thread)
	if c.result = strings.TrimLeft(result, " ="); c.result != "" && c.result[0] != '-' && c.result[0] != '?' {
		t.apply(c)
	}
	return nil
}

func (t *tracer) tell(reply []byte) {
	for _, match := range markPattern.FindAllSubmatch(reply, -1) {
		if _, known := t.told[string(match[1])]; !known {
			t.told[string(match[1])] = len(t.steps)
		}
	}
}

// apply adds the step of a call that succeeded, if it touched the watched folder.
func (t *tracer) apply(c call) {
	switch c.name {
	case "openat":
		t.open(c)
	case "mkdirat":
		t.name(c.pathAt(0), t.newNode(true), "")
	case "linkat":
		t.name(c.pathAt(2), t.nodes[c.pathAt(0)], "")
	case "renameat", "renameat2":
		t.name(c.pathAt(2), t.nodes[c.pathAt(0)], c.pathAt(0))
	case "unlinkat":
		t.name(c.pathAt(0), node{}, "")
	case "lseek":
		t.offsets[descriptor(c.arg(0))] = number(c.result)
	case "write":
		fd := descriptor(c.arg(0))
		t.write(c, t.offsets[fd])
		t.offsets[fd] += number(c.result)
	case "pwrite64":
		t.write(c, number(c.arg(3)))
	case "ftruncate":
		t.add(c.path(0), step{kind: resized, offset: number(c.arg(1))})
	case "fsync", "fdatasync":
		t.add(c.path(0), step{kind: synced, covers: c.began})
	}
}

func (t *tracer) open(c call) {
	path, flags := c.pathAt(0), c.arg(2)
	t.offsets[descriptor(c.result)] = 0
	if _, exists := t.nodes[path]; !exists && strings.Contains(flags, "O_CREAT") {
		t.name(path, t.newNode(false), "")
	} else if strings.Contains(flags, "O_TRUNC") {
		t.add(path, step{kind: resized})
	}
}

func (t *tracer) write(c call, offset int64) {
	if _, watched := t.nodes[c.path(0)]; watched {
		data := c.text(1)
		t.add(c.path(0), step{kind: written, offset: offset, data: data[:min(int64(len(data)), number(c.result))]})
	}
}

// name makes path lead to a node, or to nothing, and in the same step removes the name formerly.
func (t *tracer) name(path string, to node, formerly string) {
	if _, watched := t.nodes[filepath.Dir(path)]; watched {
		s := step{kind: named, path: path, to: to, formerly: formerly}
		t.add(filepath.Dir(path), s)
		s.rename(t.nodes)
	}
}

func (t *tracer) add(path string, s step) {
	if on, watched := t.nodes[path]; watched {
		s.on = on
		t.steps = append(t.steps, s)
	}
}

func (c call) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// text is an argument that is a string.
func (c call) text(i int) []byte { return unescape(strings.Trim(c.arg(i), `"`)) }

// path is the path of an argument that is a file descriptor.
func (c call) path(i int) string {
	_, path, _ := strings.Cut(strings.TrimSuffix(c.arg(i), ">"), "<")
	return string(unescape(path))
}

// pathAt joins two arguments: a folder, and a path that may be relative to it.
func (c call) pathAt(i int) string {
	path := string(c.text(i + 1))
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.path(i), path)
}

// What these two misread makes the replay differ from the real folder, which fails the recording.

func unescape(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, `\x`, ""))
	return data
}

func number(text string) int64 {
	n, _ := strconv.ParseUint(text, 10, 31)
	return int64(n)
}

func descriptor(arg string) string {
	fd, _, _ := strings.Cut(arg, "<")
	return fd
}
