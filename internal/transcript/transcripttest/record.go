//nolint:depguard // Only tests import this package, and they may wire any real parts together.
package transcripttest

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const (
	inputs    = 5
	lastInput = "last"
)

// Recording is a random session on a real server, as one viewer saw it.
type Recording struct {
	Stream  []Item
	Session uuid.UUID
	Journal *journal.Journal // open until the test ends
}

// Record runs a session whose agent and viewer act as the seed picks. The viewer answers
// gates, interrupts turns, and often drops its connection and resumes.
func Record(t *testing.T, seed uint64) Recording {
	t.Helper()
	v := &viewer{t: t, random: rand.New(rand.NewPCG(seed, 0)), agent: &randomAgent{seed: seed}}
	v.serve()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	receipt, err := v.client.Create(ctx, "", []event.Block{event.Text("first")})
	v.must(err)
	for v.Session, v.sent = receipt.SessionID, 1; !v.done; {
		v.watch(ctx)
	}
	return v.Recording
}

type viewer struct {
	Recording
	t      *testing.T
	random *rand.Rand
	agent  *randomAgent
	client *client.Client

	next         uint64 // the first event that it lacks
	sent         int
	inLast, done bool
}

func (v *viewer) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (v *viewer) serve() {
	j, err := journal.Open(v.t.TempDir(), journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	v.must(err)
	hub := sse.NewHub(j, sse.Options{})
	sessions, err := registry.Open(j, hub, registry.Options{Agents: []registry.Agent{{Name: "random", Agent: v.agent}}})
	v.must(err)
	v.Journal = j
	handler, err := httpapi.NewHandler(httpapi.Backend{Registry: sessions, Reader: reader.New(j)}, httpapi.Options{Journal: j, Hub: hub})
	v.must(err)
	server := httptest.NewServer(handler)
	v.t.Cleanup(func() {
		hub.Close()
		server.Close()
		v.must(errors.Join(sessions.Close(context.Background()), j.Close()))
	})
	v.client, err = client.New(server.URL, client.Options{HTTP: server.Client()})
	v.must(err)
}

// watch reads one connection, for as long as it likes.
func (v *viewer) watch(ctx context.Context) {
	for u, err := range v.client.Events(ctx, v.Session, v.next, client.StreamOptions{}) {
		v.must(err)
		v.Stream = append(v.Stream, Item{u.Seq, u.Event, u.Ephemeral})
		if u.Event != nil {
			v.next = u.Seq + 1
			v.react(ctx, u.Event)
		}
		if p := v.agent.paused.Load(); p != nil && u.Ephemeral != nil && strings.Contains(u.Ephemeral.Delta.Text, p.mark) {
			if v.random.IntN(2) == 0 {
				return
			}
			v.endPause(ctx, p)
		}
		if v.done || v.random.IntN(25) == 0 {
			return
		}
	}
}

func (v *viewer) endPause(ctx context.Context, p *pause) {
	v.agent.paused.Store(nil)
	if v.random.IntN(12) == 0 {
		_, err := v.client.Interrupt(ctx, v.Session, false)
		v.must(err)
	}
	close(p.over)
}

func (v *viewer) react(ctx context.Context, e *event.Event) {
	switch e.Type {
	case event.GateOpened:
		response := event.GateResponse{Action: []string{event.ActionApprove, event.ActionDeny}[v.random.IntN(2)]}
		if e.Gate.Kind == event.AskUserGate {
			response = event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": "that one"}}
		}
		v.must(v.client.Answer(ctx, v.Session, e.Gate.ID, response))
	case event.TurnStarted:
		v.inLast = event.TextOf(e.Blocks()) == lastInput
		if v.sent++; v.sent <= inputs {
			text := "more"
			if v.sent == inputs {
				text = lastInput
			}
			_, err := v.client.Input(ctx, v.Session, []event.Block{event.Text(text)})
			v.must(err)
		}
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		v.done = v.inLast
	}
}
