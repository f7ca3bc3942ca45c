package storecmd

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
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
func TestFormat1(t *testing.T) {
	packed, err := os.ReadFile("testdata/format1.db.gz")
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err := io.ReadAll(unpacked)
	must(t, err)
	folder := Folder{t.TempDir()}
	must(t, os.WriteFile(folder.path(), content, 0o600))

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
			wantSameReplies(t, j)
		})
		must(t, journal.Compact(t.Context(), folder.Data, options(), journal.CompactOptions{}))
	}
}

func wantSameReplies(t *testing.T, j *journal.Journal) {
	handler, err := httpapi.NewReadOnly(reader.New(j), httpapi.Options{Token: "format-1-owner-token-for-tests", Journal: j})
	must(t, err)
	replies, err := os.ReadFile("testdata/format1.jsonl")
	must(t, err)
	for line := range bytes.Lines(replies) {
		var want struct {
			Token, Path string
			Reply       json.RawMessage
		}
		must(t, json.Unmarshal(line, &want))
		request, got := httptest.NewRequest(http.MethodGet, want.Path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+want.Token)
		if handler.ServeHTTP(got, request); !jsonpatch.Equal(got.Body.Bytes(), want.Reply) {
			t.Errorf("GET %s:\n got %s\nwant %s", want.Path, got.Body, want.Reply)
		}
	}
}
