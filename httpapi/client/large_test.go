//go:build !race

// The race detector makes this take ten times as long. The end-to-end tests read a large event too.

package client_test

import (
	"bytes"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

func TestStreamReadsTheLargestEvent(t *testing.T) {
	s := newStack(t)
	session := uuid.New()
	data := bytes.Repeat([]byte("x"), journal.MaxDataBytes)
	data[0], data[len(data)-1] = '"', '"'
	must(s.journal.Append(s.ctx, reader.Stream(session), journal.Record{Data: data}))(t)
	for f, err := range s.Follow(s.ctx, "/v1/sessions/"+session.String()+"/events?from_journal_seq=0", client.StreamOptions{}) {
		if check(t, err); !bytes.Equal(f.Data, data) {
			t.Fatalf("got a %s frame of %d bytes, want %d", f.Name, len(f.Data), len(data))
		}
		break
	}
}
