package client_test

import (
	"errors"
	"testing"
	"time"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

func TestFeed(t *testing.T) {
	s := newStack(t)
	session := s.create("hello")
	s.await(session, event.SessionIdle)
	first := must(s.Feed(s.ctx, client.FeedQuery{Limit: 1}))(t)
	if len(first.Entries) != 1 || first.Entries[0].SessionID != session || first.Entries[0].JournalSeq != 1 || len(first.Entries[0].Event) == 0 {
		t.Fatalf("the first page is %+v", first)
	}
	check(t, s.Delete(s.ctx, session))
	rest := must(s.Feed(s.ctx, client.FeedQuery{After: first.NextCursor, Wait: 1500 * time.Millisecond}))(t)
	if len(rest.Entries) != 1 || !rest.Entries[0].Deleted {
		t.Fatalf("after the delete came %+v", rest)
	}
	_, err := newStack(t).Feed(s.ctx, client.FeedQuery{After: rest.NextCursor})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "cursor_gone" {
		t.Fatalf("another server answered %v", err)
	}
}
