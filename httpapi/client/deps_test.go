package client

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

func TestTheClientDoesNotCompileTheServer(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "httpapi/client") {
		t.Fatalf("go list: %v: %s", err, out)
	}
	light := regexp.MustCompile(`/turnlog/(httpapi/client|journal/event|reader/view|internal/jsonscan)$|` +
		`^(github.com/google/uuid|github.com/r3labs/sse/v2|gopkg.in/cenkalti/backoff.v1|golang.org/x/net/context)$`)
	for _, path := range strings.Fields(string(out)) {
		if !light.MatchString(path) {
			t.Errorf("the client depends on %s", path)
		}
	}
}

func TestAFrameHasRoomForAnyEvent(t *testing.T) {
	if wrapper := len("event: enduring\nid: 18446744073709551615\ndata: {\"v\":1,\"event\":}\n\n"); maxFrameBytes < journal.MaxDataBytes+wrapper {
		t.Fatalf("a frame holds %d bytes, and an event up to %d", maxFrameBytes, journal.MaxDataBytes)
	}
}

// Programs name the client's results by the reader's types. This compiles only while they are the same.
var (
	_ interface {
		List(context.Context, int, int) (List[reader.Summary], error) //nolint:staticcheck // The released name must keep working.
		Status(context.Context, uuid.UUID) (reader.Status, error)
		Gates(context.Context) ([]reader.OpenGate, error)
		Queue(context.Context, uuid.UUID) ([]reader.WaitingInput, error)
	} = (*Client)(nil)
	_ = Page{Events: []reader.Entry{}}
	_ = Overview{Overview: reader.Overview{Summary: reader.Row{State: reader.Idle}}}
)
