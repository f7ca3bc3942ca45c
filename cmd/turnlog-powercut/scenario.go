package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal"
)

const (
	userCount     = 3
	dataName      = "data"
	format1Store  = "cmd/turnlog/internal/storecmd/testdata/format1.db.gz"
	backlogMetric = "turnlog_filing_backlog_bytes"
)

// scenario is a part of a store's life in which the power may go.
type scenario struct {
	name    string
	percent int // of all disks
	record  func(*world) (*recording, error)
}

var scenarios = []scenario{
	{"serving", 35, (*world).serving},
	{"filing", 25, (*world).filing},
	{"migration", 20, (*world).migration},
	{"compact", 10, (*world).compact},
	{"restore", 10, (*world).restore},
}

// world is the server and the clients of one scenario.
type world struct {
	root   string // is recorded, and holds the data folder
	server *harness.Server
	users  []*user
	// redo, if set, is what an operator does who finds no store in data after the cut.
	redo func(data string) error
}

func newWorld(root string, seed uint64) (*world, error) {
	server, err := harness.New(harness.Options{Data: filepath.Join(root, dataName)})
	if err != nil {
		return nil, err
	}
	w := &world{root: root, server: server}
	for i := range uint64(userCount) {
		w.users = append(w.users, &user{server: server, random: rand.New(rand.NewPCG(seed, i))})
	}
	return w, os.Mkdir(root, 0o700)
}

// serving goes from the first start to a clean stop.
func (w *world) serving() (*recording, error) {
	return w.recordServer(func() error { return w.converse(4) })
}

// filing goes from the recovery after a kill through rounds of filing, with users at work.
func (w *world) filing() (*recording, error) {
	if err := w.serveAndKill(func() error { return errors.Join(w.causeFiling(1), w.converse(1)) }); err != nil {
		return nil, err
	}
	return w.recordServer(func() error {
		var group errgroup.Group
		filed := make(chan struct{})
		group.Go(func() error {
			defer close(filed)
			return w.causeFiling(3)
		})
		for _, u := range w.users[1:] {
			group.Go(func() error { return converseUntil(u, filed) })
		}
		return group.Wait()
	})
}

func converseUntil(u *user, done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return nil
		default:
			if err := u.converse(); err != nil {
				return err
			}
		}
	}
}

// causeFiling has the first user send long inputs until that many rounds of filing have ended.
func (w *world) causeFiling(rounds int) error {
	u, backlog := w.users[0], 0.0
	for range 500 {
		l, err := u.create("/v1/sessions")
		if err == nil {
			err = u.say(l, u.words(100_000), "SessionIdle")
		}
		metrics, metricsErr := w.server.Metrics()
		if metrics[backlogMetric] < backlog {
			rounds--
		}
		if err := errors.Join(err, metricsErr); err != nil || rounds == 0 {
			return err
		}
		backlog = metrics[backlogMetric]
	}
	return errors.New("filing did not start")
}

// migration is the first run on a store of format 1.
func (w *world) migration() (*recording, error) {
	if err := unpackFormat1(w.server.Data); err != nil {
		return nil, err
	}
	if err := w.serveAndKill(w.adoptSessions, "--read-only"); err != nil {
		return nil, err
	}
	return w.recordServer(func() error { return w.converse(1) })
}

func unpackFormat1(data string) error {
	checkout, err := harness.Root()
	if err != nil {
		return err
	}
	packed, err := os.Open(filepath.Join(checkout, format1Store))
	if err != nil {
		return err
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	store, err := io.ReadAll(unpacked)
	return errors.Join(err, os.Mkdir(data, 0o700), os.WriteFile(filepath.Join(data, journal.FileName), store, 0o600))
}

// adoptSessions starts a ledger for each session that the store already has.
func (w *world) adoptSessions() error {
	var list struct {
		Sessions []struct {
			ID string `json:"session_id"`
		}
	}
	made, err := request(w.server, http.MethodGet, "/v1/sessions", nil, &list)
	if err == nil && len(list.Sessions) == 0 {
		err = errors.New("the store of format 1 has no sessions")
	}
	for _, session := range list.Sessions {
		l := &ledger{path: "/v1/sessions/" + session.ID, made: made}
		_, readErr := l.read(w.server)
		err, l.birth = errors.Join(err, readErr), len(l.events)
		w.users[0].ledgers = append(w.users[0].ledgers, l)
	}
	return err
}

func (w *world) compact() (*recording, error) {
	if err := w.serveAndKill(func() error { return w.converse(4) }); err != nil {
		return nil, err
	}
	return record(w.root, func(strace []string) error { return w.command(strace, "compact", "--data", w.server.Data) })
}

// restore rebuilds a store from a replica that has all of it.
func (w *world) restore() (*recording, error) {
	replica := w.root + ".replica"
	w.server.Args = []string{"--replica", replica}
	if err := w.server.Restart(); err != nil {
		return nil, err
	}
	if err := errors.Join(w.converse(4), w.server.Stop(), os.RemoveAll(w.server.Data)); err != nil {
		return nil, err
	}
	restore := func(strace []string, data string) error {
		return w.command(strace, "restore", "--from", replica, "--data", data)
	}
	w.redo = func(data string) error { return restore(nil, data) }
	return record(w.root, func(strace []string) error { return restore(strace, w.server.Data) })
}

// converse has all users at once hold that many conversations each.
func (w *world) converse(count int) error {
	var group errgroup.Group
	for _, u := range w.users {
		group.Go(func() (err error) {
			for n := 0; n < count && err == nil; n++ {
				err = u.converse()
			}
			return err
		})
	}
	return group.Wait()
}

func (w *world) serveAndKill(work func() error, args ...string) error {
	w.server.Args = args
	if err := w.server.Restart(); err != nil {
		return err
	}
	defer w.server.Kill()
	return work()
}

// recordServer records a server from its start, through work, to a clean stop.
func (w *world) recordServer(work func() error) (*recording, error) {
	return record(w.root, func(strace []string) error {
		w.server.Wrap, w.server.Args = strace, nil
		if err := w.server.Restart(); err != nil {
			return err
		}
		err := work()
		// strace takes no signals while it writes to a file, and ends with its child.
		return errors.Join(err, terminateChild(w.server.PID()), w.server.Stop())
	})
}

func terminateChild(parent int) error {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", parent))
	if err != nil {
		return err
	}
	child, err := strconv.Atoi(strings.TrimSpace(string(children)))
	if err != nil {
		return err
	}
	return syscall.Kill(child, syscall.SIGTERM)
}

// command runs a subcommand that must succeed, under the program in wrap if there is one.
func (w *world) command(wrap []string, args ...string) error {
	line := slices.Concat(wrap, []string{w.server.Binary}, args)
	result, err := harness.Output(harness.Command(line[0], line[1:]...))
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("turnlog %s failed: %s", args[0], result.Stderr)
	}
	return err
}
