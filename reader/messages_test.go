package reader_test

import (
	"reflect"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestMessagesAreTheTurnsWithoutWhatIsKept(t *testing.T) {
	for seed := range uint64(4) {
		r := transcripttest.Record(t, seed)
		want, kept := oldestFirst(t, reader.New(r.Journal).Turns(r.Session)), 0
		var got [][]event.Message
		for _, turn := range oldestFirst(t, reader.New(r.Journal).Messages(r.Session, uuid.Nil)) {
			got = append(got, turn.Messages)
		}
		for _, messages := range want {
			for i := range messages {
				kept, messages[i].Kept = kept+len(messages[i].Kept), nil
			}
		}
		if kept == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d, with %d kept:\n got %+v\nwant %+v", seed, kept, got, want)
		}
	}
}
