package registry_test

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// fillDisk makes every commit of the process fail as on a full disk, so its test must not be parallel.
func (r *rig) fillDisk() (makeRoom func()) {
	var old syscall.Rlimit
	r.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	r.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 8 << 10, Max: old.Max}))
	makeRoom = func() { r.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	r.t.Cleanup(makeRoom)
	return makeRoom
}

func TestAnswerOutlastsAFullDiskInBoundedGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const chunks = 400 // eight seconds
		r := newRig(t, demo.Agent{})
		id := r.create("/slow " + strconv.Itoa(chunks))
		r.submit(id, "next")
		makeRoom := r.fillDisk()
		before := runtime.NumGoroutine()
		time.Sleep(10 * time.Second)
		grown := runtime.NumGoroutine() - before
		_, refused := r.Submit(background, id, text("late"), anyone)
		makeRoom()
		if grown > 5 || !errors.Is(refused, journal.ErrFull) {
			t.Errorf("%d more goroutines wait for room, and input gave %v", grown, refused)
		}

		r.finished(id)
		var answer strings.Builder
		for i := range chunks {
			answer.WriteString("c" + strconv.Itoa(i) + " ")
		}
		r.wantEvents(id, begin, "InputQueued StepDone TurnDone TurnStarted StepDone TurnDone", end)
		r.wantSaid(id, event.RoleAssistant, answer.String()+"|next")
	})
}

func TestGateStaysOpenIfItsAnswerFindsNoRoom(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	gate := r.gate(id)
	makeRoom := r.fillDisk()
	answerErr := r.answer(id, gate, event.ActionDeny)
	_, interruptErr := r.Interrupt(background, id, false)
	makeRoom()
	if !errors.Is(answerErr, journal.ErrFull) || !errors.Is(interruptErr, journal.ErrFull) {
		t.Errorf("the answer gave %v and the interrupt %v", answerErr, interruptErr)
	}
	r.must(r.answer(id, gate, event.ActionApprove))
	r.finished(id)
	r.wantSaid(id, event.RoleTool, "deploy ok")
}

func TestCrashedTurnIsEndedOnceThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, newHolding())
		id := r.create("/hold")
		time.Sleep(2 * time.Second)
		r.must(r.journal.Close())
		r.stop()

		r.openJournal()
		makeRoom := r.fillDisk()
		r.openRegistry()
		time.Sleep(time.Second)
		makeRoom()
		r.finished(id)
		r.wantEvents(id, begin, "StepDone TurnInterrupted:crash", end)
		r.wantSaid(id, event.RoleAssistant, "half an answer")
	})
}
