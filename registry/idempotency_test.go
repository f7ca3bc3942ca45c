package registry_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

var keyed = registry.Origin{Caller: "me", Key: "k", Body: []byte("body")}

func TestRepeatsTakeEffectOnce(t *testing.T) {
	r := newRig(t, demo.Agent{})
	var receipts [8]registry.Receipt
	var racers sync.WaitGroup
	for i := range receipts {
		racers.Go(func() { receipts[i], _ = r.Create(background, "", text("/tool"), keyed) })
	}
	racers.Wait()
	id := receipts[0].SessionID
	gate := r.gate(id)
	approve := event.GateResponse{Action: event.ActionApprove}
	r.must(r.Answer(background, id, gate, approve, keyed))
	command, err := r.Submit(background, id, text("hi"), keyed)
	r.must(err)
	r.finished(id)
	names := r.types(id)

	r.crash() // and the session is not even live
	r.must(r.Answer(background, id, gate, approve, keyed))
	if again, err := r.Submit(background, id, text("hi"), keyed); again != command || err != nil {
		t.Errorf("the repeated input got %s, %v; want %s", again, err, command)
	}
	again, err := r.Create(background, "", text("/tool"), keyed)
	r.must(err)
	for _, receipt := range receipts {
		if receipt != again {
			t.Errorf("creates got %+v and %+v", receipt, again)
		}
	}
	r.wantEvents(id, names)
}

func TestKeyIsScopedAndLastsADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, demo.Agent{})
		create := func(origin registry.Origin) registry.Receipt {
			receipt, err := r.Create(background, "", nil, origin)
			r.must(err)
			return receipt
		}
		first := create(keyed)
		if _, err := r.Create(background, "", nil, registry.Origin{Caller: "me", Key: "k"}); !errors.Is(err, registry.ErrIdempotencyConflict) {
			t.Errorf("another body: %v", err)
		}
		other := create(registry.Origin{Caller: "you", Key: "k"})
		here, hereErr := r.Submit(background, first.SessionID, text("hi"), keyed)
		there, thereErr := r.Submit(background, other.SessionID, text("hi"), keyed)
		if other == first || here == there || hereErr != nil || thereErr != nil {
			t.Errorf("a key reached beyond its caller or session: %v, %v", hereErr, thereErr)
		}

		time.Sleep(24*time.Hour - time.Second)
		if create(keyed) != first {
			t.Error("the key lapsed early")
		}
		time.Sleep(2 * time.Second)
		if second := create(keyed); second == first || create(keyed) != second {
			t.Error("the key did not start afresh after a day")
		}
	})
}
