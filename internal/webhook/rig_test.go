package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// try is one request that a rig's receiver got.
type try struct {
	message
	id     string
	status int
}

// hang is the status of a receiver that never answers.
const hang = 0

// rig is a real journal and a hook on a fake clock, whose requests go to a function.
type rig struct {
	*testing.T
	dir     string
	journal *journal.Journal
	set     *Set

	mu     sync.Mutex
	answer func(message) int
	header http.Header // of each reply
	tries  []try
}

func withRig(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dir: t.TempDir()}
		r.answers(always(http.StatusOK))
		r.open()
		defer r.close()
		test(r)
	})
}

func always(status int) func(message) int { return func(message) int { return status } }

func (r *rig) answers(answer func(message) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) open() {
	var err error
	r.journal, err = journal.Open(r.dir, journal.Options{})
	must(r, err)
	r.start()
}

func (r *rig) start() {
	r.set = New([]Config{{Name: "h", URL: "http://127.0.0.1:1/"}})
	describe := func(journal.Head) (Session, error) { return Session{Title: "T"}, nil }
	must(r, r.set.Start(Options{Journal: r.journal, Describe: describe, transport: r}))
}

func (r *rig) close() {
	r.set.Close()
	must(r, r.journal.Close())
}

func (r *rig) note() []byte {
	note, err := r.journal.Commits().LoadNote("webhook/h")
	must(r, err)
	return note
}

// crash starts the hook again from what it had saved, as after a kill.
func (r *rig) crash() {
	note := r.note()
	r.set.stop()
	r.set.running.Wait()
	must(r, r.journal.Commits().SaveNote("webhook/h", note))
	r.start()
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	t := try{id: request.Header.Get("webhook-id")}
	if err := json.NewDecoder(request.Body).Decode(&t.message); err != nil {
		r.Error(err)
	}
	r.mu.Lock()
	t.status = r.answer(t.message)
	r.tries = append(r.tries, t)
	r.mu.Unlock()
	if t.status == hang {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: t.status, Header: r.header, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func record(kind event.Type, data string) journal.Record {
	return journal.Record{Tag: kind.Tag(), Data: []byte(data)}
}

func streamOf(session uuid.UUID) journal.Stream {
	return journal.Stream{Kind: event.SessionStream, ID: session}
}

func (r *rig) commit(session uuid.UUID, records ...journal.Record) {
	_, err := r.journal.Append(context.Background(), streamOf(session), records...)
	must(r, err)
}

// turns ends so many turns of a session, in one commit.
func (r *rig) turns(session uuid.UUID, n int) {
	r.commit(session, slices.Repeat([]journal.Record{record(event.TurnDone, "{}")}, n)...)
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) tried() []try {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tries)
}

func (r *rig) accepted(session uuid.UUID) (seqs []uint64) {
	for _, t := range r.tried() {
		if t.status == http.StatusOK && t.Data.SessionID == session {
			seqs = append(seqs, t.Data.JournalSeq)
		}
	}
	return seqs
}

func (r *rig) wants(session uuid.UUID, seqs ...uint64) {
	r.Helper()
	if got := r.accepted(session); !slices.Equal(got, seqs) {
		r.Fatalf("accepted %.200s, want %.200s", fmt.Sprint(got), fmt.Sprint(seqs))
	}
}

func (r *rig) status() Status { return r.set.Statuses()[0] }

func upTo(n int) (seqs []uint64) {
	for i := range n {
		seqs = append(seqs, uint64(i+1))
	}
	return seqs
}
