//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestBackupAndPuttingItBack(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "a-token-for-the-backup-test"})
	u := newDemoUser(t, s)
	session, copied := u.start("in the backup", event.SessionIdle), t.TempDir()
	storeWantResult(t, s.Run(t, "backup", storeFile(copied)), 0, "wrote", "received")
	storeWantResult(t, s.Run(t, "backup", storeFile(s.Data)), 1, "running server's store")
	harness.Must(t, s.Verify(copied))
	if info, err := os.Stat(storeFile(copied)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is not private: %v", err)
	}
	u.say(session, "lost")
	harness.Eventually(t, "the second turn", func() bool { return len(u.stored(session, event.SessionIdle)) == 2 })
	cursor := u.statusIs(session, reader.Idle).LastJournalSeq

	s.Kill()
	storeWrite(t, s.Data, storeRead(t, copied))
	harness.Must(t, s.Restart())
	reply, err := s.Do(http.MethodGet, fmt.Sprintf("/v1/sessions/%s/events", session), nil, "Last-Event-ID", fmt.Sprint(cursor))
	if harness.Must(t, err); reply.Status != http.StatusBadRequest {
		t.Fatalf("a cursor past the backup got %d %s", reply.Status, reply.Body)
	}
	tip := u.statusIs(session, reader.Idle).LastJournalSeq
	harness.Must(t, u.Restore(u.ctx, session))
	u.say(session, "new")
	for _, from := range []uint64{tip + 1, cursor + 1} {
		for update, err := range u.Events(u.ctx, session, from, client.StreamOptions{}) {
			if harness.Must(t, err); update.Event == nil {
				continue
			}
			if update.Event.Type != event.RestoreStarted || update.Seq <= cursor {
				t.Errorf("from %d the stream went on with %s at %d; the original had reached %d", from, update.Event.Type, update.Seq, cursor)
			}
			break
		}
	}
	if got := u.storedInputs(session); !slices.Equal(got, []string{"in the backup", "new"}) {
		t.Errorf("the turns are %q", got)
	}
}

func TestBackupWithAStalledReceiver(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	session := u.startBulky(12) // more than sockets buffer
	stalled, _, err := u.Backup(u.ctx)
	harness.Must(t, err)
	defer stalled.Close()
	u.start("writers go on", event.TurnDone)
	harness.Must(t, u.Delete(u.ctx, session))
	storeWantResult(t, s.Run(t, "backup", filepath.Join(t.TempDir(), "second")), 0, "wrote")
}

func TestBackupRefusesWhatIsNotWhole(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	newDemoUser(t, s).start("some text", event.SessionIdle)
	reply, err := s.Do(http.MethodGet, "/v1/backup", nil)
	harness.Must(t, err)
	whole := reply.Body
	for name, c := range map[string]struct {
		length int
		body   []byte
	}{
		"cut":                {len(whole), whole[:len(whole)/2]},
		"cut behind a proxy": {len(whole) / 2, whole[:len(whole)/2]},
		"altered":            {len(whole), bytes.ReplaceAll(whole, []byte("some text"), []byte("some teXt"))},
		"a web page":         {6, []byte("<html>")},
	} {
		t.Run(name, func(t *testing.T) {
			mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(c.length))
				_, _ = w.Write(c.body)
			}))
			defer mock.Close()
			dir := storeWrite(t, t.TempDir(), []byte("yesterday's"))
			storeWantResult(t, harness.Run(t, "backup", storeFile(dir), "--url", mock.URL), 1, "was not written")
			if files, _ := os.ReadDir(dir); len(files) != 1 || string(storeRead(t, dir)) != "yesterday's" {
				t.Errorf("the older backup was replaced, or the folder holds %v", files)
			}
		})
	}
}

func TestCompactSurvivesKills(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	u := newDemoUser(t, s)
	kept, deleted := u.startBulky(6), u.startBulky(6)
	harness.Must(t, u.Delete(u.ctx, deleted))
	s.Kill()
	before, draft, cut := len(storeRead(t, s.Data)), storeFile(s.Data)+".new", 0

	for _, size := range []int64{0, 1, 1 << 20, 5 << 20, 8 << 20} { // of the copy, when the kill comes
		compact := harness.Command(s.Binary, "compact", "--data", s.Data)
		harness.Must(t, compact.Start())
		exited := make(chan error, 1)
		go func() { exited <- compact.Wait() }()
		for len(exited) == 0 {
			if info, err := os.Stat(draft); err == nil && info.Size() >= size {
				_ = compact.Process.Kill() // It may have just ended.
			}
			time.Sleep(100 * time.Microsecond)
		}
		if os.Remove(draft) == nil {
			cut++
		}
		harness.Must(t, s.Verify(s.Data))
	}
	if cut == 0 {
		t.Error("no kill came in mid-copy")
	}

	harness.Must(t, os.WriteFile(draft, []byte("what a kill left"), 0o600))
	storeWantResult(t, harness.Run(t, "compact", "--data", s.Data), 0, "copied 1 of 1 streams", "went from")
	if after := len(storeRead(t, s.Data)); after > before*2/3 {
		t.Errorf("the store went from %d to %d bytes", before, after)
	}
	harness.Must(t, s.Restart())
	if len(u.storedInputs(kept)) != 6 || u.exists(deleted) {
		t.Error("the sessions are not as they were")
	}
}
