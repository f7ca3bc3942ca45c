package remote

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func TestAnApprovalThatWaitedAtARestoreIsNeverSent(t *testing.T) {
	r := newRig(t, Options{}, streams(call("a"), approval("a"), call("b"), approval("b"), finish), answers)
	r.submit("pay")
	a, _ := r.await(event.GateOpened), r.await(event.GateOpened)
	r.answer(a, approve)
	r.close()
	j, err := journal.Open(r.dir, rigStore)
	r.must(err)
	_, err = registry.Abandon(t.Context(), j)
	r.must(err)
	r.must(j.Close())

	r.open()
	r.must(r.registry.Restore(t.Context(), r.session))
	r.await(event.TurnInterrupted)
	r.submit("well?")
	r.await(event.TurnDone)
	body := r.posted(2).body
	if strings.Contains(body, "approval-responded") || strings.Count(body, "outcome is unknown") != 2 {
		t.Errorf("the remote could run a call, or is not told that both may have run: %s", body)
	}
}
