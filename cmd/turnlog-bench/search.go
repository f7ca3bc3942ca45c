package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

const (
	messageBytes       = 333
	messagesPerSession = 100
	sessionsPerOwner   = 10
	sourceKB           = 45_000 // of the toolchain's, after which the messages repeat
)

// searches are kinds of query. Each is asked in turn, and must have a hit.
var searches = []struct {
	name, filter string
	queries      []string
}{
	{"a rare word", "", []string{"ErrWriteAfterClose", "typeflag", "sparse", "PAXRecords", "ErrFieldTooLong", "devmajor"}},
	{"a common word", "", []string{"the", "return", "if", "func", "err", "nil"}},
	{"several words", "", []string{"error file name", "the length of a string", "test want got", "read bytes buffer"}},
	{"a phrase", "", []string{`"if err != nil"`, `"all rights reserved"`, `"reports whether"`, `"the number of bytes"`, `"is not a"`, `"return nil, err"`}},
	{"a common word, for one owner", "&owner=user-0", []string{"the", "return", "if", "func", "err", "nil"}},
}

// search measures a server that finds a million messages with no index, builds one, and is then searched.
func (b *build) search() (plan, error) {
	const built, building, searching = "search: building the index", "search: peak memory while building", "search: peak memory while searching"
	const size = "search: index / text"
	sessions := max(b.scaled(b.Messages)/messagesPerSession, sessionsPerOwner)
	dir, err := b.seedMessages(sessions)
	if err != nil {
		return plan{}, err
	}
	start := time.Now()
	server, err := harness.Launch(harness.Options{Binary: b.binary, Data: dir})
	if err != nil {
		return plan{}, err
	}
	b.later(server.Kill)
	var indexBytes int64
	err = b.recordPeak(building, server, func() (err error) {
		if err = awaitIndex(server); err == nil {
			b.record(built, "s", time.Since(start).Seconds())
			indexBytes, err = awaitSavedIndex(server)
		}
		return err
	})
	if err != nil {
		return plan{}, err
	}
	b.record(size, "", float64(indexBytes)/float64(sessions*messagesPerSession*messageBytes))

	var meters []meter
	for _, kind := range searches {
		asked := 0
		meters = append(meters, b.latencyOf("search: "+kind.name, func(int) error {
			asked++
			return expectHits(server, url.QueryEscape(kind.queries[asked%len(kind.queries)])+kind.filter)
		}))
	}
	err = b.recordPeak(searching, server, func() error {
		var asked atomic.Int64 // Each owner in turn, so that the hits fill the journal's cache, as they do in time.
		_, err := load.Drive(8, b.seconds(10), func(int) error {
			return expectHits(server, fmt.Sprint("the&owner=user-", int(asked.Add(1))%(sessions/sessionsPerOwner)))
		})
		return err
	})
	return plan{meters, func() {
		for _, m := range meters {
			b.atMost(b.figure(m.name), 50)
		}
		b.atMost(b.figure(size), 1)
		b.atMost(b.figure(building), 200)
		b.atMost(b.figure(searching), 200)
	}}, err
}

func find(server *harness.Server, query string) (found view.Found, err error) {
	err = server.Call(http.MethodGet, "/v1/search?q="+query, nil, &found)
	return found, err
}

// expectHits keeps a search that gave up from passing for a quick one.
func expectHits(server *harness.Server, query string) error {
	found, err := find(server, query)
	if err == nil && (len(found.Hits) == 0 || !found.Complete) {
		err = fmt.Errorf("the search for %s has %d hits, and complete is %t", query, len(found.Hits), found.Complete)
	}
	return err
}

// awaitIndex waits until a server has indexed its store. One of a commit without search has nothing to wait for.
func awaitIndex(server *harness.Server) error {
	for deadline := time.Now().Add(20 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		reply, err := server.Do(http.MethodGet, "/v1/search?q=", nil)
		if err != nil || reply.Status != http.StatusOK || strings.Contains(string(reply.Body), `"complete":true`) {
			return err
		}
	}
	return errors.New("the search index was not built in 20 minutes")
}

// awaitSavedIndex returns the size of the index's files, once the server has left them alone for a while.
func awaitSavedIndex(server *harness.Server) (size int64, err error) {
	for before := int64(-1); size != before; {
		time.Sleep(2 * time.Second)
		paths, err := filepath.Glob(filepath.Join(server.Data, "search", "*"))
		if err != nil {
			return 0, err
		}
		before, size = size, 0
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				size += info.Size()
			}
		}
	}
	return size, nil
}

// recordPeak records the most anonymous resident memory that the server has during do.
func (b *build) recordPeak(name string, server *harness.Server, do func() error) error {
	if b.series(name, "MB"); !canReadMemory() {
		return do()
	}
	done, peak := make(chan error, 1), 0.0
	go func() { done <- do() }()
	for {
		now, readErr := anonymousBytes(server.PID())
		peak = max(peak, now)
		select {
		case err := <-done:
			b.record(name, "MB", peak/1e6)
			return errors.Join(err, readErr)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// seedMessages writes sessions of real text straight to a journal, as running so many turns would take minutes.
func (b *build) seedMessages(sessions int) (dir string, err error) {
	fmt.Fprintf(os.Stderr, "seeding %d messages\n", sessions*messagesPerSession)
	pieces, err := goSource(min(sourceKB, sessions*messagesPerSession*messageBytes/1000+1))
	if err != nil {
		return "", err
	}
	var source string
	if err := json.Unmarshal([]byte(`"`+strings.Join(pieces, "")+`"`), &source); err != nil {
		return "", err
	}
	if dir, err = b.folder(); err != nil {
		return "", err
	}
	j, err := journal.Open(dir, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	if err != nil {
		return "", err
	}
	err = load.InParallel(sessions, 16, func(i int) error {
		texts := make([]string, messagesPerSession)
		for n := range texts {
			from := (i*messagesPerSession + n) * messageBytes % (len(source) - messageBytes)
			texts[n] = source[from : from+messageBytes]
		}
		return appendConversation(j, fmt.Sprint("user-", i%(sessions/sessionsPerOwner)), texts)
	})
	return dir, errors.Join(err, j.Close())
}

// appendConversation stores a session in which a user and an agent take turns to say the texts.
func appendConversation(j *journal.Journal, owner string, texts []string) error {
	session, loop := uuid.New(), uuid.New()
	events := []event.Event{{Type: event.SessionStarted, Owner: owner}, {Type: event.LoopStarted, AgentName: "demo"}}
	for i := 0; i+1 < len(texts); i += 2 {
		turn := uuid.New()
		input := event.Message{Role: event.RoleUser, Blocks: []event.Block{event.Text(texts[i])}}
		answer := event.Message{Role: event.RoleAssistant, Blocks: []event.Block{event.Text(texts[i+1])}}
		events = append(events,
			event.Event{Type: event.TurnStarted, TurnID: turn, TurnIndex: i/2 + 1, Cause: event.Cause{CommandID: uuid.New()}, Message: &input},
			event.Event{Type: event.StepDone, TurnID: turn, StepID: uuid.New(), Messages: []event.Message{answer}},
			event.Event{Type: event.TurnDone, TurnID: turn, Message: &answer})
	}
	records := make([]journal.Record, len(events))
	for i, e := range events {
		e.V, e.EventID, e.SessionID, e.LoopID, e.CreatedAt = 1, uuid.New(), session, loop, time.Now()
		data, err := event.Marshal(&e)
		if err != nil {
			return err
		}
		records[i] = journal.Record{Tag: e.Type.Tag(), Data: data}
	}
	_, err := j.Append(context.Background(), reader.Stream(session), records...)
	return err
}
