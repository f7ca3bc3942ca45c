package journal

import (
	"context"
	"fmt"

	"go.etcd.io/bbolt"
)

// copyStream copies a stream's records, and makes its caches afresh.
func (rd reader) copyStream(ctx context.Context, b *builder, t *tail) error {
	s := t.head.Stream
	if !rd.folds.has(s.Kind) {
		var snapshot []byte
		err := rd.disk.view(func(tx *bbolt.Tx) error { _, snapshot, _ = storedHead(tx, s); return nil })
		if err != nil {
			return err
		}
		if len(snapshot) > 0 { // The copy would not know whether the stream is unfinished.
			return fmt.Errorf("%s cannot be copied without the fold of its kind", s)
		}
	}
	h, err := rd.foldAgain(t, func(run []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return b.putRun(run)
	})
	if err != nil {
		return err
	}
	return b.putHead(h)
}
