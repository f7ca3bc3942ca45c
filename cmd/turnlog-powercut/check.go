package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal"
)

// errBroken marks a disk that breaks a promise, as opposed to a failure of this program.
var errBroken = errors.New("a promise is broken")

// tryCut builds one disk that a cut could leave, and checks it. A disk that fails is kept.
func (w *world) tryCut(r *recording, random *rand.Rand) error {
	count := min(random.IntN(len(r.steps)*11/10+1), len(r.steps)) // Some come after the program's end, when all must be durable.
	d := r.cut(count, newFaults(random).mangle)
	dir, err := os.MkdirTemp(filepath.Dir(w.root), "disk-")
	if err != nil {
		return err
	}
	if err := d.save(dir); err != nil {
		return err
	}
	told := func(m mark) bool { return r.told[m] <= count } // What the trace lacks was told before it.
	broken := w.check(filepath.Join(dir, dataName), told, count == len(r.steps))
	if err := os.RemoveAll(dir); err != nil || broken == nil {
		return err
	}
	return errors.Join(fmt.Errorf("%w by a cut after step %d of %d, which leaves %s: %w", errBroken, count, len(r.steps), dir, broken), os.Mkdir(dir, 0o700), d.save(dir))
}

// check verifies a store as the cut left it, recovers it, compares it with the ledgers, writes to it and verifies it again.
func (w *world) check(data string, told func(mark) bool, programEnded bool) error {
	verify := func() error { return journal.Verify(data, journal.Options{Folds: turnlog.Folds()}) }
	_, err := os.Stat(filepath.Join(data, journal.FileName))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		err = verify()
	case programEnded:
		err = errors.New("the program had ended, and its store is gone")
	case w.redo != nil:
		err = w.redo(data)
	default:
		err = nil
	}
	if err != nil {
		return err
	}
	recovered, err := turnlog.Open(turnlog.Options{Dir: data, Agents: []turnlog.Agent{{Name: "demo", Agent: demo.Agent{}}}, Log: new(zerolog.Nop())})
	if err != nil {
		return err
	}
	web := httptest.NewServer(recovered)
	err = w.checkSessions(&harness.Server{URL: web.URL, Client: web.Client()}, told)
	web.Close()
	if err := errors.Join(err, recovered.Close()); err != nil {
		return err
	}
	return verify()
}

func (w *world) checkSessions(server *harness.Server, told func(mark) bool) error {
	for _, l := range ledgersOf(w.users) {
		if err := l.check(server, told); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	_, err := request(server, http.MethodPost, "/v1/sessions", nil, nil)
	return err
}
