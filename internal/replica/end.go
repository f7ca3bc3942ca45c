package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

const (
	// maxDamagedAtEnd is how many of the newest objects of a group are tried, to learn whose the replica is.
	maxDamagedAtEnd = 64
	// leftBehind names the cursor, in a restored store, of the replica's end that the restore did not reach.
	leftBehind = "replica-left-behind"
)

// refusal is why a replica that answers must be left alone.
type refusal string

func (r refusal) Error() string { return "refusing the replica: " + string(r) }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

// end is the newest that a replica has. It is zero for an empty one.
type end struct {
	number   uint64  // the highest in use
	snapshot uint64  // the newest snapshot's number
	last     *object // the newest that can be read, of the log or else a snapshot, without its body
}

// isWhole reports whether the log's newest object can be read, so that another can follow it.
func (e end) isWhole() bool { return e.last != nil && e.last.Name == nameOf(logGroup, e.number) }

// findEnd takes three requests, or two if it finds the object that is known.
func findEnd(ctx context.Context, store objects.Store, known *object) (e end, err error) {
	var lastNumber uint64
	for _, group := range []string{logGroup, snapshotGroup} {
		tried := 0
		for found, err := range list(ctx, store, group, 4) {
			if err != nil {
				return end{}, err
			}
			if e.number = max(e.number, found.number); group == snapshotGroup {
				e.snapshot = max(e.snapshot, found.number)
			}
			if tried++; found.number <= lastNumber || tried > maxDamagedAtEnd {
				break
			}
			o := known
			if known == nil || known.Name != found.Name || known.size != found.Size {
				if o, err = read(ctx, store, found.Name); isDamage(err) {
					continue
				} else if err != nil {
					return end{}, err
				}
				o.body = nil
			}
			e.last, lastNumber = o, found.number
			break
		}
	}
	if e.number > 0 && e.last == nil {
		return end{}, refusal("none of its newest objects can be read, so it may be another store's; name an empty one")
	}
	return e, nil
}

// judge decides whether a store may write to the replica, and if so whether its feed continues the log.
func (e end) judge(feed commits.Feed) (continues bool, err error) {
	if e.last == nil {
		return false, nil
	}
	if e.last.Store != feed.StoreID() {
		return false, e.ofAnotherStore()
	}
	if left, err := feed.LoadCursor(leftBehind); err != nil || left != (commits.Cursor{}) && left == e.last.Cursor {
		return false, err
	}
	switch err := feed.Check(e.last.Cursor); {
	case errors.Is(err, commits.ErrExpired):
		return false, nil
	case errors.Is(err, commits.ErrDiverged):
		return false, refusal(fmt.Sprintf("it is ahead of this store, with commits up to %s that the store lacks: another server writes to it, "+
			"or the store is an older copy; stop that server, run \"turnlog restore\" into an empty folder, or name an empty replica", stamp(e.last.Cursor.Known)))
	default:
		return err == nil && e.isWhole(), err
	}
}

func (e end) ofAnotherStore() error {
	return refusal(fmt.Sprintf("it holds another store, last written at %s; to get that store back, run \"turnlog restore\" into an empty folder; "+
		"to begin anew, name an empty replica", stamp(e.last.Time.UnixNano())))
}
