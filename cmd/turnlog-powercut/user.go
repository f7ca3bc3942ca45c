package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// user is one client of the recorded server. It keeps a ledger for each of its sessions.
type user struct {
	server  *harness.Server
	random  *rand.Rand
	ledgers []*ledger
}

// converse makes a session, does a few things in it, and leaves it idle, at a gate, forked or deleted.
func (u *user) converse() error {
	l, err := u.create("/v1/sessions")
	if err != nil {
		return err
	}
	stop, err := u.subscribe(l)
	if err != nil {
		return err
	}
	defer stop()
	acts := []func(*ledger) error{u.talk, u.talk, u.talk, u.rename, u.upload}
	err = u.talk(l)
	for n := u.random.IntN(4); n > 0 && err == nil; n-- {
		err = acts[u.random.IntN(len(acts))](l)
	}
	if err != nil {
		return err
	}
	endings := []func(*ledger) error{u.talk, u.waitAtGate, u.fork, u.delete}
	return endings[len(u.ledgers)%len(endings)](l)
}

func (u *user) create(route string) (l *ledger, err error) {
	var created struct {
		ID string `json:"session_id"`
	}
	l = &ledger{}
	if l.made, err = request(u.server, http.MethodPost, route, "{}", &created); err != nil {
		return nil, err
	}
	l.path = "/v1/sessions/" + created.ID
	u.ledgers = append(u.ledgers, l)
	_, err = l.read(u.server)
	for l.birth < len(l.events) && !shows(l.events[l.birth:l.birth+1], `"RestoreStarted"`) { // which makes a stored fork live
		l.birth++
	}
	return l, err
}

// subscribe has each event leave the server as early as it can.
func (u *user) subscribe(l *ledger) (stop func(), err error) {
	reply, err := u.server.Open(context.Background(), http.MethodGet, l.path+"/events", nil) //nolint:bodyclose // by stop
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() { _, _ = io.Copy(io.Discard, reply.Body); close(done) }()
	return func() { _ = reply.Body.Close(); <-done }, nil
}

func (u *user) talk(l *ledger) error { return u.say(l, u.words(1+u.random.IntN(3000)), "SessionIdle") }

func (u *user) waitAtGate(l *ledger) error { return u.say(l, "/tool", "PermissionRequested") }

// say posts an input, and reads the session until an event of that type follows it.
func (u *user) say(l *ledger, text, until string) error {
	var receipt struct {
		ID string `json:"command_id"`
	}
	reply, err := request(u.server, http.MethodPost, l.path+"/input", `{"blocks":[{"type":"text","text":"`+text+`"}]}`, &receipt)
	l.writes = append(l.writes, write{reply: reply, shows: receipt.ID})
	before := len(l.events)
	for deadline := time.Now().Add(harness.Patience); err == nil && !shows(l.events[before:], `"`+until+`"`); time.Sleep(5 * time.Millisecond) {
		if _, err = l.read(u.server); time.Now().After(deadline) {
			err = fmt.Errorf("%s got no %s", l.path, until)
		}
	}
	return err
}

func (u *user) rename(l *ledger) error {
	title := fmt.Sprint("title ", u.random.Uint64())
	reply, err := request(u.server, http.MethodPatch, l.path, map[string]string{"title": title}, nil)
	return u.note(l, write{reply: reply, shows: title}, err)
}

func (u *user) upload(l *ledger) error {
	var stored struct {
		ID string `json:"file_id"`
	}
	content := u.words(1 + u.random.IntN(60_000))
	reply, err := request(u.server, http.MethodPost, l.path+"/files", content, &stored)
	return u.note(l, write{reply, stored.ID, []byte(content)}, err)
}

func (u *user) note(l *ledger, w write, err error) error {
	l.writes = append(l.writes, w)
	_, readErr := l.read(u.server)
	return errors.Join(err, readErr)
}

func (u *user) fork(source *ledger) error {
	_, err := u.create(source.path + "/fork")
	return err
}

func (u *user) delete(l *ledger) (err error) {
	if l.lastRead, err = l.read(u.server); err == nil {
		l.deleted, err = request(u.server, http.MethodDelete, l.path, nil, nil)
	}
	return err
}

// words returns text of about that many bytes, which compresses as prose does.
func (u *user) words(size int) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprintf(&text, "word%d ", u.random.IntN(500))
	}
	return text.String()
}

func ledgersOf(users []*user) (all []*ledger) {
	for _, u := range users {
		all = slices.Concat(all, u.ledgers)
	}
	return all
}
