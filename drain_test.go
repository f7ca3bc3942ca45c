package turnlog_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
)

func TestCloseLetsTurnsFinishAndStoresNewInput(t *testing.T) {
	finish, draining := make(chan struct{}), make(chan struct{})
	agents := []turnlog.Agent{{Name: "slow", Agent: agent.Func(func(ctx context.Context, turn agent.Turn) error {
		select {
		case <-finish:
			return shout(ctx, turn)
		case <-ctx.Done():
			return ctx.Err()
		}
	})}}
	log := zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "running turns finish") {
			close(draining)
		}
	}))
	opts := turnlog.Options{Dir: t.TempDir(), Agents: agents, DrainTimeout: time.Hour, Log: &log}
	server := open(t, opts)
	_, u := serve(t, server)
	session := "/v1/sessions/" + u.create("first")
	answer, closed := u.get(session+"/events?from_journal_seq=0"), make(chan error)
	go func() { closed <- server.Close() }()

	<-draining
	u.send(http.MethodPost, session+"/input", `{"blocks":[{"type":"text","text":"second"}]}`).wantStatus(http.StatusOK)
	close(finish)
	must(t, <-closed)
	if told := answer.rest(); !strings.Contains(told, "FIRST") || strings.Contains(told, "TurnInterrupted") || strings.Contains(told, "SECOND") {
		t.Fatalf("want the first answer whole, and no second: %s", told)
	}

	_, u = serve(t, open(t, turnlog.Options{Dir: opts.Dir, Agents: agents, AutoRestore: true}))
	u.get(session + "/events?from_journal_seq=0").until("SECOND")
}

func TestATurnThatOutlastsTheDrainIsInterrupted(t *testing.T) {
	server := open(t, turnlog.Options{DrainTimeout: 50 * time.Millisecond})
	_, u := serve(t, server)
	answer := u.start("/slow 100000")
	answer.until("c0 ")
	must(t, server.Close())
	answer.until(`"shutdown"`)
}
