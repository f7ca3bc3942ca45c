package journal

import (
	"errors"
	"time"

	"go.etcd.io/bbolt"
)

// clock gives records their times and numbers. It is guarded by disk.writeMu.
type clock struct {
	last int64 // the last Record.Time handed out, in Unix nanoseconds
	// floor is the time, in Unix microseconds, at which a server first wrote to this copy of a
	// store. The original cannot have counted that far, so streams from before then go on from there.
	floor uint64
	// script has the next moments of a store that is being replayed, which take the place of the clock's own.
	script []moment
}

// moment is when a commit was made and, for an append, the number of its first record.
type moment struct {
	at  int64
	seq uint64
}

// tick returns the time of an append. It rises even if the wall clock falls,
// which keeps the order of activity total.
func (c *clock) tick() time.Time {
	if len(c.script) > 0 {
		at := c.script[0].at
		c.last, c.script = max(c.last, at), c.script[1:]
		return time.Unix(0, at).UTC()
	}
	c.last = max(c.last+1, time.Now().UnixNano())
	return time.Unix(0, c.last).UTC()
}

// nextSeq is the number of a stream's next record.
func (c *clock) nextSeq(h Head) uint64 {
	if len(c.script) > 0 {
		return c.script[0].seq
	}
	if h.Tip > 0 && uint64(h.written/int64(time.Microsecond)) < c.floor {
		return max(h.Tip+1, c.floor)
	}
	return h.Tip + 1
}

// save covers the times of records that the log does not hold.
func (c *clock) save(tx *bbolt.Tx) error { return setMetaNumber(tx, clockName, uint64(c.last)) }

// raiseFloor turns a backup into a store of its own.
func (c *clock) raiseFloor(tx *bbolt.Tx) error {
	c.floor = uint64(c.tick().UnixMicro()) + 1
	c.last = int64(c.floor) * int64(time.Microsecond)
	return errors.Join(setMetaNumber(tx, floorName, c.floor), c.save(tx), setMetaNumber(tx, copyName, 0))
}
