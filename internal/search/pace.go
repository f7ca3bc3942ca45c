package search

import (
	"context"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/sleep"
)

const (
	workSlice = 2 * time.Millisecond
	busyFor   = 250 * time.Millisecond // after a commit
	// restFactor leaves a goroutine a quarter of a core, which keeps up with turns at full load.
	restFactor = 3
)

// pacer lets turns go first: while the store takes commits, a goroutine rests after each slice of work.
type pacer struct {
	ctx      context.Context
	feed     commits.Feed
	restedAt time.Time
}

func newPacer(ctx context.Context, feed commits.Feed) *pacer { return &pacer{ctx, feed, time.Now()} }

func (p *pacer) yield() {
	worked := time.Since(p.restedAt)
	if worked < workSlice {
		return
	}
	if end, _ := p.feed.End(); time.Since(time.Unix(0, end.At)).Abs() < busyFor {
		_ = sleep.For(p.ctx, min(restFactor*worked, busyFor)) // The work itself notices that ctx has ended.
	}
	p.restedAt = time.Now()
}

// ReportBytesWritten is how the library calls back during a merge.
func (p *pacer) ReportBytesWritten(n uint64) {
	if n > 16 { // Most writes are single numbers, which take less time than a look at the clock.
		p.yield()
	}
}
