package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const day = 24 * time.Hour

func TestAnOutageOfThreeDays(t *testing.T) {
	withRig(t, func(r *rig) {
		session := uuid.New()
		r.answers(always(http.StatusBadGateway))
		for range 3 {
			r.turns(session, 2)
			r.wait(day)
			r.crash()
		}
		r.wait(time.Minute)
		if s := r.status(); s.Backlog != 6 || s.LastError != "the receiver answered 502 Bad Gateway" {
			r.Errorf("got %+v", s)
		}
		r.answers(always(http.StatusOK))
		r.wait(longestPause)
		r.wants(session, upTo(6)...)
		if s := r.status(); s.Backlog != 0 || s.Delivered != 6 || s.Dropped != 0 {
			r.Errorf("got %+v", s)
		}
	})
}

func TestAMessageIsGivenUpAfterFourDays(t *testing.T) {
	withRig(t, func(r *rig) {
		session := uuid.New()
		r.header = http.Header{"Retry-After": {"999999"}}
		r.answers(always(http.StatusServiceUnavailable))
		r.turns(session, 1)
		r.wait(2 * day)
		r.turns(session, 1)
		r.wait(2*day + time.Minute)
		r.answers(always(http.StatusOK))
		r.wait(longestHold)
		r.wants(session, 2)
		if s := r.status(); s.Dropped != 1 || len(r.tried()) > 4*24+2 {
			r.Errorf("got %+v after %d tries", s, len(r.tried()))
		}
	})
}

func TestOneBadMessageHoldsUpNoOtherSession(t *testing.T) {
	for _, status := range []int{hang, http.StatusInternalServerError, http.StatusUnauthorized, http.StatusFound, http.StatusBadRequest} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			withRig(t, func(r *rig) {
				stuck, other := uuid.New(), uuid.New()
				r.answers(func(m message) int {
					if m.Data.SessionID == stuck && m.Data.JournalSeq == 1 {
						return status
					}
					return http.StatusOK
				})
				r.turns(stuck, 2)
				for i := range 10 {
					r.wait(7 * time.Second)
					r.turns(other, 1)
					r.wait(2 * beat)
					r.wants(other, upTo(i+1)...)
				}
				r.wait(saveSettled)
				r.crash()
				r.wait(time.Minute)
				r.wants(other, upTo(10)...) // Nor does it make a kill repeat them.

				if status == http.StatusBadRequest {
					r.wants(stuck, 2)
					return
				}
				r.wants(stuck)
				r.answers(always(http.StatusOK))
				r.wait(time.Minute)
				r.wants(stuck, 1, 2)
			})
		})
	}
}

func TestAReceiverThatIsDownIsTriedOnceASecond(t *testing.T) {
	withRig(t, func(r *rig) {
		const sessions = 100
		r.answers(always(http.StatusBadGateway))
		for range sessions {
			r.turns(uuid.New(), 1)
		}
		r.wait(time.Minute)
		if n := len(r.tried()); n < sessions || n > sessions+60 {
			r.Errorf("%d tries in a minute", n)
		}
		r.answers(always(http.StatusOK))
		r.wait(2 * time.Second)
		if s := r.status(); s.Delivered != sessions {
			r.Errorf("got %+v", s)
		}
	})
}

func TestRetryAfterHoldsEverySession(t *testing.T) {
	withRig(t, func(r *rig) {
		r.header = http.Header{"Retry-After": {time.Now().Add(90 * time.Second).UTC().Format(http.TimeFormat)}}
		r.answers(always(http.StatusTooManyRequests))
		r.turns(uuid.New(), 1)
		r.wait(time.Second)
		r.answers(always(http.StatusOK))
		r.turns(uuid.New(), 1)
		r.wait(88 * time.Second)
		before := len(r.tried())
		if r.wait(2 * time.Second); before != 1 || r.status().Delivered != 2 {
			r.Errorf("%d tries while held, and then %+v", before, r.status())
		}
	})
}

func TestNothingIsLostOrOutOfOrderWhateverFails(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, func(r *rig) {
				steps, replies := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
				statuses := []int{200, 200, 200, 200, 500, 429, 404, hang}
				r.answers(func(message) int { return statuses[replies.IntN(len(statuses))] })
				sessions, turns := []uuid.UUID{uuid.New(), uuid.New(), uuid.New()}, map[uuid.UUID]int{}
				for range 60 {
					switch session := sessions[steps.IntN(len(sessions))]; steps.IntN(10) {
					case 0:
						r.crash()
					case 1:
						r.set.Close()
						r.start()
					default:
						r.turns(session, 2)
						turns[session] += 2
					}
					time.Sleep(time.Duration(steps.IntN(3000)) * time.Millisecond)
				}
				r.wait(time.Hour)

				ids, messages := map[string]data{}, map[data]string{}
				for _, t := range r.tried() {
					if id, seen := messages[t.Data]; seen && (id != t.id || ids[id] != t.Data) {
						r.Errorf("%+v had the id %s, and then %s", t.Data, id, t.id)
					}
					ids[t.id], messages[t.Data] = t.Data, t.id
				}
				for _, session := range sessions {
					var highest uint64
					for _, seq := range r.accepted(session) {
						if seq > highest+1 {
							r.Fatalf("%d came after %d", seq, highest)
						}
						highest = max(highest, seq)
					}
					if int(highest) != turns[session] || len(ids) != len(messages) {
						r.Errorf("%d of %d turns were told, with %d ids for %d messages", highest, turns[session], len(ids), len(messages))
					}
				}
			})
		})
	}
}

func TestALongBacklogOutlivesItsCursor(t *testing.T) {
	withRig(t, func(r *rig) {
		const pages = maxOwed/readNotices + 3
		told, session := uuid.New(), uuid.New()
		r.turns(told, 1)
		r.wait(time.Second)
		r.answers(always(http.StatusBadGateway))
		for range pages {
			r.turns(session, readNotices)
		}
		r.wait(time.Minute)
		if s := r.status(); s.Backlog != maxOwed || !s.More {
			r.Errorf("got %+v", s)
		}
		r.close()
		must(r, journal.Compact(context.Background(), r.dir, journal.Options{}, journal.CompactOptions{}))
		r.open()

		// The feed refuses this cursor as it does one from before a salvage, or before the deletions that it remembers.
		var saved savedPlace
		must(r, json.Unmarshal(r.note(), &saved))
		saved.Cursor.Era++
		note, err := json.Marshal(saved)
		must(r, err)
		must(r, r.journal.Commits().SaveNote("webhook/h", note))
		r.crash()

		r.answers(always(http.StatusOK))
		r.wait(time.Minute)
		r.wants(session, upTo(pages*readNotices)...)
		r.wants(told, 1)
	})
}

func TestSavesAreSharedAndAnIdleHookWritesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		session, notes := uuid.New(), map[string]bool{}
		for range 50 {
			r.turns(session, 1)
			r.wait(200 * time.Millisecond)
			notes[string(r.note())] = true
		}
		if len(notes) > 3 {
			r.Errorf("50 turns in 10 s saved %d notes", len(notes))
		}
		r.answers(always(http.StatusBadGateway))
		r.turns(session, 1)
		file := func() []byte {
			r.wait(time.Hour)
			content, err := os.ReadFile(filepath.Join(r.dir, journal.FileName))
			must(r, err)
			return content
		}
		if !bytes.Equal(file(), file()) {
			r.Error("the store changed while nothing happened")
		}
	})
}

func TestADeletedSessionIsNotToldOf(t *testing.T) {
	withRig(t, func(r *rig) {
		session := uuid.New()
		r.answers(always(http.StatusBadGateway))
		r.turns(session, 2)
		r.wait(time.Minute)
		must(r, r.journal.Delete(streamOf(session)))
		r.answers(always(http.StatusOK))
		r.wait(time.Minute)
		if r.wants(session); r.status().Backlog != 0 {
			r.Errorf("got %+v", r.status())
		}
	})
}

func TestOnlyGatesThatWaitAreAnnounced(t *testing.T) {
	withRig(t, func(r *rig) {
		session, waits, passes := uuid.New(), uuid.New(), uuid.New()
		opened := func(id uuid.UUID) journal.Record {
			return record(event.GateOpened, fmt.Sprintf(`{"gate":{"id":"%s","prompt":{"body":"%s"}}}`, id, strings.Repeat("語", 20_000)))
		}
		resolved := func(id uuid.UUID) journal.Record {
			return record(event.GateResolved, fmt.Sprintf(`{"gate_id":"%s"}`, id))
		}
		r.commit(session, opened(waits), opened(passes), resolved(passes))
		r.commit(session, resolved(waits))
		r.wait(time.Second)
		r.wants(session, 1, 4)
		for _, t := range r.tried() {
			if g := t.Data.Gate; g.ID != waits || !t.Data.GateCut || g.Prompt.Body != strings.Repeat("語", maxTextRunes-1)+"…" {
				r.Errorf("%s has the gate %s with %d bytes", t.Type, g.ID, len(g.Prompt.Body))
			}
		}
	})
}

func TestAGatesDiffsStayHome(t *testing.T) {
	var d data
	must(t, d.addGate(fmt.Appendf(nil, `{"gate":{"command":"ls","diffs":[{"path":"a","new_text":"%s"}]}}`, strings.Repeat("x", maxGateBytes))))
	if d.Gate.Command != "ls" || d.Gate.Diffs != nil || d.GateCut {
		t.Errorf("got the command %q, %d diffs, and cut is %t", d.Gate.Command, len(d.Gate.Diffs), d.GateCut)
	}
}

func TestAReceiverThatHangsDelaysAShutdownByTwoSeconds(t *testing.T) {
	withRig(t, func(r *rig) {
		sessions := make([]uuid.UUID, 2*maxSending)
		r.answers(always(hang))
		for i := range sessions {
			sessions[i] = uuid.New()
			r.turns(sessions[i], 1)
		}
		began := time.Now()
		if r.set.Close(); time.Since(began) != closeGrace || len(r.tried()) != maxSending {
			r.Errorf("Close took %s, with %d tries", time.Since(began), len(r.tried()))
		}
		r.answers(always(http.StatusOK))
		r.start()
		r.wait(time.Second)
		if slices.ContainsFunc(sessions, func(session uuid.UUID) bool { return len(r.accepted(session)) != 1 }) {
			r.Errorf("got %+v", r.status())
		}
	})
}

func TestAMessageIsNotMadeOfASessionThatHasTakenTheID(t *testing.T) {
	withRig(t, func(r *rig) {
		session := uuid.New()
		r.answers(always(http.StatusBadGateway))
		r.commit(session, record(event.GateOpened, `{"gate":{}}`))
		r.wait(time.Minute)
		must(r, r.journal.Delete(streamOf(session)))
		synctest.Wait() // The id is free once its records are cleared.
		r.commit(session, record(event.SessionIdle, "{}"))
		r.turns(session, 1)
		r.answers(always(http.StatusOK))
		r.wait(time.Minute)
		r.wants(session, 2)
	})
}

// countedFeed counts the reads of a feed.
type countedFeed struct {
	commits.Feed
	reads atomic.Int32
}

func (f *countedFeed) Read(ctx context.Context, after commits.Cursor, kind byte, visit func(commits.Entry) bool) (commits.Cursor, error) {
	f.reads.Add(1)
	return f.Feed.Read(ctx, after, kind, visit)
}

func TestCommitsShareOneReadThatComesAfterThem(t *testing.T) {
	withRig(t, func(r *rig) {
		feed, pages, session := &countedFeed{Feed: r.journal.Commits()}, make(chan page, 10), uuid.New()
		go follower{feed, []string{gateOpened}, new(health)}.follow(r.Context(), position{}, pages)
		for round := range int32(3) {
			r.wait(time.Minute)
			for range 5 {
				r.turns(session, readNotices)
				r.wait(beat / 10)
			}
			during := feed.reads.Load()
			if r.wait(time.Minute); during != round || feed.reads.Load() != round+1 {
				r.Fatalf("in round %d, %d reads were made by the last commit, and %d in all", round, during, feed.reads.Load())
			}
		}
	})
}
