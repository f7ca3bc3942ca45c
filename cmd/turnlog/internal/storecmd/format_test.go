package storecmd

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestFormat1 opens a store that a killed server left: filed and unfiled sessions, an
// imported one, an open gate with input waiting, a relay and a token. Beside it are
// that server's last replies. The files stand for users' data: never make them again.
func TestFormat1(t *testing.T) { wantWhole(t, "format1") }

// TestFormat2 is the same for a store with blocks and plain rows, unfiled records, a deleted session, a fork,
// files, a stock client's chat, an owner with her token and her open gate, a relay, and a cursor of the feed.
func TestFormat2(t *testing.T) { wantWhole(t, "format2") }

func wantWhole(t *testing.T, format string) {
	folder, _ := fixture(t, format)
	for _, stage := range []string{"as it was left", "filed and compacted"} {
		t.Run(stage, func(t *testing.T) {
			must(t, journal.Verify(folder.Data, options()))
			j, err := journal.Open(folder.Data, options())
			must(t, err)
			defer j.Close()
			if stats, err := j.Stats(); err != nil || (stats.BacklogBytes > 0) != (stage == "as it was left") {
				t.Errorf("%d bytes are unfiled: %v", stats.BacklogBytes, err)
			}
			if relays, _, err := j.Recent(event.RelayStream, 0, 10); err != nil || len(relays) != 1 || relays[0].Tip < 2 {
				t.Errorf("the relays are %+v: %v", relays, err)
			}
			wantSameReplies(t, j, format)
		})
		must(t, journal.Compact(t.Context(), folder.Data, options(), journal.CompactOptions{}))
	}
}

func fixture(t *testing.T, format string) (_ Folder, content []byte) {
	packed, err := os.ReadFile("testdata/" + format + ".db.gz")
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err = io.ReadAll(unpacked)
	must(t, err)
	folder := Folder{t.TempDir()}
	must(t, os.WriteFile(folder.path(), content, 0o600))
	return folder, content
}

func TestEachFormatIsVerifiedAndServedReadOnlyAndLeftAlone(t *testing.T) {
	for _, format := range []string{"format1", "format2"} {
		t.Run(format, func(t *testing.T) { wantLeftAlone(t, format) })
	}
}

func wantLeftAlone(t *testing.T, format string) {
	folder, before := fixture(t, format)
	must(t, journal.Verify(folder.Data, options()))
	readOnly := options()
	readOnly.ReadOnly = true
	j, err := journal.Open(folder.Data, readOnly)
	must(t, err)
	wantSameReplies(t, j, format)
	if gates, _, err := reader.New(j).GatePage(reader.GateQuery{Limit: 10}); len(gates) != 1 || err != nil {
		t.Errorf("the open gates are %+v: %v", gates, err)
	}
	must(t, j.Close())
	if after, err := os.ReadFile(folder.path()); err != nil || !bytes.Equal(after, before) {
		t.Errorf("the file has changed: %v", err)
	}
}

func TestSessionsOfFormat1CanBeRenamedRewoundAndForked(t *testing.T) {
	folder, _ := fixture(t, "format1")
	j, err := journal.Open(folder.Data, options())
	must(t, err)
	r := reader.New(j)
	live, err := registry.Open(j, sse.NewHub(j, sse.Options{}), registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	must(t, err)
	sessions, _, err := r.Sessions(reader.Query{Limit: 10})
	if must(t, err); len(sessions) != 4 {
		t.Fatalf("the sessions are %+v", sessions)
	}
	for _, old := range sessions {
		id := old.SessionID
		must(t, live.Update(t.Context(), id, registry.Changes{Title: new("Renamed"), Metadata: map[string]*string{"from": new("format 1")}}, registry.Origin{}))
		if old.State == reader.WaitingOnGate {
			continue
		}
		before := inputsOf(t, r, id)
		fork, err := live.Fork(t.Context(), id, registry.Fork{}, registry.Origin{})
		must(t, err)
		_, err = live.Rewind(t.Context(), id, registry.Rewind{TurnID: before[0].TurnID, Blocks: []event.Block{event.Text("anew")}}, registry.Origin{})
		must(t, err)
		if after := inputsOf(t, r, id); len(after) != 1 || event.TextOf(after[0].Blocks()) != "anew" {
			t.Errorf("after the rewind, %s has the turns %+v", id, after)
		}
		if forked := inputsOf(t, r, fork.SessionID); !slices.EqualFunc(forked, before, func(a, b event.Event) bool { return reflect.DeepEqual(a.Message, b.Message) }) {
			t.Errorf("the fork of %s has the turns %+v, want %+v", id, forked, before)
		}
	}
	renamed, _, err := r.Sessions(reader.Query{Filter: reader.Filter{Metadata: map[string]string{"from": "format 1"}}, Limit: 10})
	if len(renamed) != 4+3 || err != nil || slices.ContainsFunc(renamed, func(s reader.Session) bool { return s.Title != "Renamed" }) {
		t.Errorf("the renamed sessions and their forks are %+v: %v", renamed, err)
	}
	must(t, errors.Join(live.Close(t.Context()), j.Close(), journal.Verify(folder.Data, options())))
}

// inputsOf returns the TurnStarted of each turn that is not set aside.
func inputsOf(t *testing.T, r *reader.Reader, session uuid.UUID) (started []event.Event) {
	_, state, err := r.State(session)
	must(t, err)
	_, err = r.Journal(session, 0, 1000, func(entry reader.Entry) {
		if entry.Type == event.TurnStarted && state.SetAsideFrom(entry.JournalSeq) == 0 {
			var e event.Event
			must(t, json.Unmarshal(entry.Event, &e))
			started = append(started, e)
		}
	})
	must(t, err)
	return started
}

func wantSameReplies(t *testing.T, j *journal.Journal, format string) {
	handler, err := httpapi.NewReadOnly(reader.New(j), httpapi.Options{Token: "owner-token-for-tests-of-formats", Journal: j})
	must(t, err)
	replies, err := os.ReadFile("testdata/" + format + ".jsonl")
	must(t, err)
	for line := range bytes.Lines(replies) {
		var want struct {
			Token, Path string
			Reply       json.RawMessage
			SHA256      string // in place of a reply that is long, or no JSON
		}
		must(t, json.Unmarshal(line, &want))
		request, got := httptest.NewRequest(http.MethodGet, want.Path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+want.Token)
		handler.ServeHTTP(got, request)
		if want.SHA256 != "" {
			if sum := fmt.Sprintf("%x", sha256.Sum256(got.Body.Bytes())); sum != want.SHA256 {
				t.Errorf("GET %s gave %d and %d bytes, which are not the same", want.Path, got.Code, got.Body.Len())
			}
		} else if !jsonpatch.Equal(got.Body.Bytes(), want.Reply) {
			t.Errorf("GET %s:\n got %s\nwant %s", want.Path, got.Body, want.Reply)
		}
	}
}
