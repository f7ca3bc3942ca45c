package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// mark is the id of a reply or an event. The trace shows when it left the server.
type mark = string

// ledger is what a session's client did and saw.
type ledger struct {
	path   string
	made   mark
	birth  int       // how many events it has from its first commit
	events []entry   // as they were last read
	readAt time.Time // later events are from a shutdown or a recovery
	writes []write

	lastRead, deleted mark // the first is only set if a delete follows it
}

type entry struct {
	Seq   uint64          `json:"journal_seq"`
	Event json.RawMessage `json:"event"`
}

func (e entry) equal(other entry) bool {
	return e.Seq == other.Seq && bytes.Equal(e.Event, other.Event)
}

func (e entry) header() (header struct {
	ID   mark      `json:"event_id"`
	Time time.Time `json:"created_at"`
}) {
	_ = json.Unmarshal(e.Event, &header) // It came out of a page that was decoded.
	return header
}

// write is a request that was acknowledged.
type write struct {
	reply mark
	shows string // is in one of the session's events from then on
	file  []byte // of an upload, whose id is shows
}

var errNoSession = errors.New("the session is gone")

// readEvents returns a session's events, and the id of the last reply.
func readEvents(server *harness.Server, path string) (events []entry, reply mark, err error) {
	for from := uint64(0); ; from = events[len(events)-1].Seq + 1 {
		var page struct {
			Events []entry
			Done   bool
		}
		reply, err = request(server, http.MethodGet, fmt.Sprintf("%s/journal?limit=1000&from_journal_seq=%d", path, from), nil, &page)
		if events = append(events, page.Events...); err != nil || page.Done || len(page.Events) == 0 {
			return events, reply, err
		}
	}
}

// request is a call that must succeed. It returns the id of the reply.
func request(server *harness.Server, method, path string, body, out any) (mark, error) {
	reply, err := server.Do(method, path, body)
	switch {
	case err != nil:
	case reply.Status == http.StatusNotFound && bytes.Contains(reply.Body, []byte("session_not_found")):
		err = errNoSession
	case reply.Status/100 != 2:
		err = fmt.Errorf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	case out != nil:
		err = json.Unmarshal(reply.Body, out)
	}
	return reply.Header.Get("X-Request-Id"), err
}

func (l *ledger) read(server *harness.Server) (reply mark, err error) {
	l.events, reply, err = readEvents(server, l.path)
	l.readAt = time.Now()
	return reply, err
}

// check compares a recovered session with what its client had been told when the power went.
func (l *ledger) check(server *harness.Server, told func(mark) bool) error {
	events, _, err := readEvents(server, l.path)
	switch isDeleted := l.deleted != ""; {
	case errors.Is(err, errNoSession) && (!told(l.made) || isDeleted && told(l.lastRead)):
		return nil
	case err != nil:
		return err
	case isDeleted && told(l.deleted):
		return errors.New("it is back after its delete was acknowledged")
	}
	kept := 0
	for kept < min(len(events), len(l.events)) && events[kept].equal(l.events[kept]) {
		kept++
	}
	if kept < l.birth {
		return fmt.Errorf("it has %d of the %d events that it began with", kept, l.birth)
	}
	if i := slices.IndexFunc(l.events[kept:], func(e entry) bool { return told(e.header().ID) }); i >= 0 {
		return fmt.Errorf("event %d was shown, and is lost or changed", l.events[kept+i].Seq)
	}
	if i := slices.IndexFunc(events[kept:], func(e entry) bool { return e.header().Time.Before(l.readAt) }); i >= 0 {
		return fmt.Errorf("event %d is not as it was written, or follows a hole", events[kept+i].Seq)
	}
	for _, w := range l.writes {
		if err := w.check(server, l.path, events, told(w.reply)); err != nil {
			return err
		}
	}
	return nil
}

func (w write) check(server *harness.Server, session string, events []entry, acknowledged bool) error {
	shown := shows(events, w.shows)
	if acknowledged && !shown {
		return fmt.Errorf("the write of %q was acknowledged, and is lost", w.shows)
	}
	if !shown || w.file == nil {
		return nil
	}
	reply, err := server.Do(http.MethodGet, session+"/files/"+w.shows, nil)
	if err == nil && !bytes.Equal(reply.Body, w.file) {
		err = fmt.Errorf("file %s does not read back (status %d)", w.shows, reply.Status)
	}
	return err
}

func shows(events []entry, text string) bool {
	return slices.ContainsFunc(events, func(e entry) bool { return bytes.Contains(e.Event, []byte(text)) })
}
