package acp

import (
	"cmp"
	"context"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// Some programs send their last words after their response. A turn stays open
	// for those until it has been quiet for trailQuiet, and for maxTrail at most.
	trailQuiet = 100 * time.Millisecond
	maxTrail   = time.Second

	// followUpQuiet ends a follow-up, since ACP does not say when unprompted work is over.
	followUpQuiet = time.Second

	// maxPrompts bounds those of one turn. Further reasons for denials go with the next input.
	maxPrompts = 16
)

// prompt runs one turn. If the program is in no state for another, it is told to quit.
func (c *child) prompt(ctx context.Context, turn agent.Turn, told answers) error {
	input := turn.Input()
	if told != nil {
		input = []event.Block{event.Text(told.prompt(input))}
	}
	blocks, err := promptBlocks(c.hello.AgentCapabilities.PromptCapabilities, input)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if err := turns.Of(turn).Deliver(); err != nil {
		return err
	}
	preface, err := c.preface(turn)
	if err != nil {
		return err
	}
	defer c.meterTurn(turn)()
	rec := c.newRecorder(ctx, turn)
	rec.settle(told)
	c.router.attach(rec, answering)
	c.reportSession()
	err = c.converse(ctx, rec, append(preface, blocks...))
	c.router.answered()

	trail, cancel := context.WithTimeout(c.alive, maxTrail)
	defer cancel()
	c.router.awaitQuiet(trail, trailQuiet, 0)
	// Some programs acknowledge a cancel and leave the command running.
	if toolsRunning := c.router.detach(); toolsRunning && ctx.Err() != nil {
		c.quit(errStopped)
	}
	if rec.suspended {
		c.quit(errSuspended)
		return errSuspended
	}
	return err
}

// converse sends a turn's prompt, and then further ones with the reasons for what was denied meanwhile.
func (c *child) converse(ctx context.Context, rec *recorder, blocks []sdk.ContentBlock) error {
	for sent := 1; ; sent++ {
		answered := c.cancelWhenDone(ctx)
		response, err := request[sdk.PromptResponse](c, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: c.session, Prompt: blocks})
		answered()
		if err != nil {
			return err
		}
		rec.turn.Usage(usageOf(response.Usage))
		if err := cmp.Or(stopFailure(response.StopReason), ctx.Err()); err != nil {
			return err
		}
		if err := c.prefaceHeard(rec.turn); err != nil || sent == maxPrompts {
			return err
		}
		reasons := c.denials.take()
		if reasons == "" {
			return nil
		}
		rec.beginAnswer()
		blocks = []sdk.ContentBlock{sdk.TextBlock(reasons)}
	}
}

func (c *child) newRecorder(ctx context.Context, turn agent.Turn) *recorder {
	return newRecorder(ctx, turn, cmp.Or(c.profile.dir, c.agent.spec.Dir), namer{program: c.program(), servers: c.servers}, &c.denials, &c.shellMoved)
}

// cancelWhenDone passes an interrupt on to the program, and stops the program if
// answered is not called in time. No cancel is sent after answered returns.
func (c *child) cancelWhenDone(ctx context.Context) (answered func()) {
	hasAnswered, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-hasAnswered:
			return
		case <-ctx.Done():
		}
		defer time.AfterFunc(c.agent.opts.CancelGrace, func() { c.quit(errIgnoredCancel) }).Stop()
		// If this fails, so does the prompt.
		_ = c.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.session})
		<-hasAnswered
	}()
	return func() {
		close(hasAnswered)
		<-done
	}
}

// followUp records what the program does unprompted, until it is quiet. An interrupt
// stops the process: with no prompt to answer, it could not confirm a cancel.
func (c *child) followUp(ctx context.Context, turn agent.Turn) error {
	return c.agent.carryOn(ctx, turn, c.recordLateWork(ctx, turn))
}

func (c *child) recordLateWork(ctx context.Context, turn agent.Turn) error {
	claimed := c.agent.opts.Pool.claim(c)
	defer c.endTurn(turn)
	defer c.meterTurn(turn)()
	defer context.AfterFunc(ctx, func() { c.quit(errStopped) })()

	rec := c.newRecorder(ctx, turn)
	c.router.attach(rec, followingUp)
	c.router.awaitQuiet(c.alive, followUpQuiet, c.agent.opts.IdleTimeout)
	c.router.detach()
	if rec.suspended {
		c.quit(errSuspended)
		return errSuspended
	}
	if ctx.Err() == nil && claimed && c.alive.Err() != nil {
		return c.explainEnd(sdk.AgentMethodSessionPrompt)
	}
	return ctx.Err()
}

// endTurn leaves the process idle or, if it was told to quit, waits until it is gone.
func (c *child) endTurn(turn agent.Turn) {
	if c.alive.Err() != nil {
		<-c.gone
	} else {
		c.agent.opts.Pool.park(c, c.agent.opts.IdleTimeout)
	}
	c.router.turnEnds(turn)
}
