package workspace

import (
	"context"
	"sync"
)

// locks has a lock for each key, which can be waited for with a context.
type locks struct {
	held sync.Map // a key -> a channel that is closed when it is let go
}

func (l *locks) lock(ctx context.Context, key any) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		holder, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() { l.held.Delete(key); close(released) }, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
