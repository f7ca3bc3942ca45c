package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

func (b *bench) start() error {
	const clean, killed = "start after a clean stop", "start after a kill"
	if err := b.seeded(); err != nil {
		return err
	}
	server, err := b.serve(b.large)
	if err != nil {
		return err
	}
	restart := func() (float64, error) {
		start := time.Now()
		if err := server.Restart(); err != nil {
			return 0, err
		}
		server.Client.CloseIdleConnections()
		err := getter(server, "/v1/sessions")(0)
		return time.Since(start).Seconds(), err
	}
	err = b.interleave(
		probe{clean, "s", func() (float64, error) {
			if err := server.Stop(); err != nil {
				return 0, err
			}
			return restart()
		}},
		probe{killed, "s", func() (float64, error) {
			if err := b.killUnderLoad(server); err != nil {
				return 0, err
			}
			return restart()
		}},
	)
	b.atMost(b.figure(clean), 0.5)
	b.atMost(b.figure(killed), 3)
	return err
}

// killUnderLoad leaves a log to replay and 64 turns to end.
func (b *bench) killUnderLoad(server *harness.Server) error {
	talkers, err := b.talkers(server, 64)
	if err != nil {
		return err
	}
	if _, err := drive(len(talkers), b.seconds(1), func(i int) error { return talkers[i].turn(prompt) }); err != nil {
		return err
	}
	defer server.Kill()
	return inParallel(len(talkers), len(talkers), func(i int) error {
		return send(server, http.MethodPost, talkers[i].path+"/input", inputBody("/slow 1000"))
	})
}

func (b *bench) memory() error {
	const session, subscriber = "memory of an idle session", "memory of a subscriber"
	if err := b.seeded(); err != nil {
		return err
	}
	server, err := b.serve(b.large)
	if err != nil {
		return err
	}
	paths := make([]string, len(b.large.sessions))
	for i, id := range b.large.sessions {
		paths[i] = "/v1/sessions/" + id.String()
	}
	// growth is what do adds to the server's memory for each session, garbage included.
	growth := func(do func(i int) error) (float64, error) {
		before, beforeErr := anonymousBytes(server)
		err := inParallel(len(paths), 16, do)
		after, afterErr := anonymousBytes(server)
		return (after - before) / float64(len(paths)) / 1000, errors.Join(beforeErr, err, afterErr)
	}
	probes := []probe{
		{session, "KB", func() (float64, error) {
			if err := errors.Join(server.Stop(), server.Restart()); err != nil {
				return 0, err
			}
			return growth(func(i int) error { return send(server, http.MethodPost, paths[i]+"/restore", nil) })
		}},
		{subscriber, "KB", func() (float64, error) {
			bodies := make([]io.Closer, len(paths))
			defer closeAll(bodies)
			return growth(func(i int) (err error) {
				bodies[i], err = open(server, http.MethodGet, paths[i]+"/events", nil)
				return err
			})
		}},
	}
	if _, err := anonymousBytes(server); errors.Is(err, os.ErrNotExist) { // not Linux
		probes[0].measure, probes[1].measure = nil, nil
	}
	err = b.interleave(probes...)
	b.atMost(b.figure(session), 4)
	b.atMost(b.figure(subscriber), 35)
	return err
}

func closeAll(bodies []io.Closer) {
	for _, body := range bodies {
		if body != nil {
			_ = body.Close()
		}
	}
}

// anonymousBytes is the server's resident memory without the mapped store, which is the kernel's cache.
func anonymousBytes(server *harness.Server) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`RssAnon:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.New("the process's status has no RssAnon")
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024, err
}

func (b *bench) size() error {
	const overhead = "file size / events' JSON"
	if err := b.seeded(); err != nil {
		return err
	}
	file, err := os.Stat(filepath.Join(b.large.dir, journal.FileName))
	if err != nil {
		return err
	}
	public, _, err := contentOf(b.large.dir)
	if err != nil {
		return err
	}
	b.record(overhead, "", float64(file.Size())/public)
	b.atMost(b.figure(overhead), 1.5)

	// A slow answer is saved once a second, so a growing snapshot would show here.
	const short, long = "stored per byte of a 4 s answer", "stored per byte of a 16 s answer"
	for name, chunks := range map[string]int{short: 200, long: 800} {
		perByte, err := b.storedPerByte(b.scaled(chunks))
		if err != nil {
			return err
		}
		b.record(name, "bytes", perByte)
	}
	b.atMost(b.ratio(long, short), 1)
	return nil
}

func (b *bench) storedPerByte(chunks int) (float64, error) {
	server, err := b.serve(store{})
	if err != nil {
		return 0, err
	}
	talkers, err := b.talkers(server, 1)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(talkers[0].turn("/slow "+strconv.Itoa(chunks)), server.Stop()); err != nil {
		return 0, err
	}
	answer := 0
	for i := range chunks {
		answer += len("c ") + len(strconv.Itoa(i))
	}
	public, private, err := contentOf(server.Data)
	return (public + private) / float64(answer), err
}

// contentOf adds up the bytes in a store's session records.
func contentOf(dir string) (public, private float64, err error) {
	opts := storeOptions
	opts.ReadOnly = true
	j, err := journal.Open(dir, opts)
	if err != nil {
		return 0, 0, err
	}
	defer j.Close()
	heads, err := j.Idle(event.SessionStream, time.Now())
	for _, head := range heads {
		_, scanErr := j.Scan(head.Stream, 0, func(r journal.Record) bool {
			if r.Private {
				private += float64(len(r.Data))
			} else {
				public += float64(len(r.Data))
			}
			return true
		})
		err = errors.Join(err, scanErr)
	}
	return public, private, err
}
