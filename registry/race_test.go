package registry_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// manySteps ends steps quickly, with a call that is carried through all of them.
func manySteps(ctx context.Context, turn agent.Turn) error {
	err := errors.Join(turn.Call(agent.ToolCall{ID: "long", Name: "wait"}), turn.Start("long"))
	for step := 0; err == nil && step < 10; step++ {
		for range rand.N(20) {
			turn.Text(strings.Repeat("é\n", 1+rand.N(4)))
		}
		err = errors.Join(ctx.Err(), turn.EndStep())
	}
	return err
}

// checkStream wants each live StepDone to hold exactly the text streamed before it.
func checkStream(t *testing.T, stream string) (steps int) {
	var draft strings.Builder
	live := false
	for lines := bufio.NewScanner(strings.NewReader(stream)); lines.Scan(); {
		live = live || lines.Text() == ": caught-up"
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok {
			continue
		}
		var frame struct {
			Event event.Event
			Delta event.Delta
		}
		if err := json.Unmarshal([]byte(data), &frame); err != nil {
			t.Error(err)
		}
		draft.WriteString(frame.Delta.Text)
		if frame.Event.Type == event.StepDone && live {
			if stored := event.TextOf(frame.Event.Messages[0].Blocks); stored != draft.String() {
				t.Errorf("a step streamed %d bytes and stored %d", draft.Len(), len(stored))
			}
			draft.Reset()
			steps++
		}
	}
	return steps
}

func TestSubscribersSeeExactStepsWhileRequestsRace(t *testing.T) {
	r := newRig(t, agent.Func(manySteps))
	id := r.create("")
	var requests, subscribers sync.WaitGroup
	steps := make([]int, 12)
	for i := range steps {
		r.submit(id, "go")
		sub, err := r.Subscribe(background, id, sse.Cursor{Replay: true})
		r.must(err)
		subscribers.Go(func() {
			defer sub.Close()
			w := httptest.NewRecorder()
			if err := sub.Serve(w, httptest.NewRequest(http.MethodGet, "/", nil)); err != nil {
				t.Error(err)
			}
			steps[i] = checkStream(t, w.Body.String())
		})
		if i%4 == 3 {
			requests.Go(func() {
				if _, err := r.Interrupt(background, id, false); err != nil {
					t.Error(err)
				}
			})
		}
	}
	requests.Wait()
	r.finished(id)
	r.wantSoundSteps(id)

	r.submit(id, "go")
	requests.Go(func() {
		if err := r.Delete(background, id); err != nil && !errors.Is(err, registry.ErrClosed) {
			t.Error(err)
		}
	})
	r.must(r.Close(background))
	requests.Wait()
	r.hub.Close()
	subscribers.Wait()
	if steps[0] == 0 || r.Stats().LiveSessions != 0 {
		t.Errorf("the subscribers saw %v steps, and %+v", steps, r.Stats())
	}
}
