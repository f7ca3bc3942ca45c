package webhook

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	// maxSending is how many messages of one hook may be under way.
	maxSending = 16
	// The pause after a failure doubles from the first of these to the second.
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// lane is the notices of one session or relay, oldest first. Only the first is ever tried.
type lane struct {
	notices  []notice
	failures int       // of the first
	refusals int       // those of its failures that were about the message itself
	due      time.Time // while it rests
}

// queue decides which of a hook's notices is sent when. Each lane is ready, resting or being sent.
//
// A new message is tried at once, whatever became of others. Those that failed take turns at one try a second, so a receiver
// that is down gets no more than that however much waits for it. When such a probe is accepted, all of them are ready again.
type queue struct {
	lanes   map[uuid.UUID]*lane
	length  int // of all lanes together
	ready   []*lane
	resting []*lane // by due time
	sending int

	probe     *lane     // the resting lane that is being tried
	nextProbe time.Time // none starts before this
	heldUntil time.Time // and nothing at all before this, as the receiver asked
}

func newQueue() *queue { return &queue{lanes: map[uuid.UUID]*lane{}} }

func (q *queue) add(notices []notice) {
	for _, n := range notices {
		l := q.lanes[n.Subject]
		if l == nil {
			l = &lane{}
			q.lanes[n.Subject], q.ready = l, append(q.ready, l)
		}
		l.notices = append(l.notices, n)
	}
	q.length += len(notices)
}

// due is when the next lane may start. It is false if none may before something else has happened.
func (q *queue) due() (time.Time, bool) {
	switch {
	case q.sending == maxSending:
	case len(q.ready) > 0:
		return q.heldUntil, true
	case len(q.resting) > 0 && q.probe == nil:
		return slices.MaxFunc([]time.Time{q.heldUntil, q.nextProbe, q.resting[0].due}, time.Time.Compare), true
	}
	return time.Time{}, false
}

// start returns a lane whose first notice is to be sent now, or nil. Either settle or fail must follow.
func (q *queue) start(now time.Time) (l *lane) {
	if due, ok := q.due(); !ok || due.After(now) {
		return nil
	}
	if q.sending++; len(q.ready) > 0 {
		l, q.ready = q.ready[0], q.ready[1:]
		return l
	}
	q.probe, q.resting = q.resting[0], q.resting[1:]
	return q.probe
}

// settle removes a lane's first notice, which was accepted or is given up.
func (q *queue) settle(l *lane, accepted bool) {
	if q.probe == l && accepted {
		q.ready, q.resting = append(q.ready, q.resting...), nil
	}
	q.end(l)
	q.length--
	if len(l.notices) == 1 {
		delete(q.lanes, l.notices[0].Subject)
		return
	}
	*l = lane{notices: l.notices[1:]}
	q.ready = append(q.ready, l)
}

// fail lets a lane rest, and with a hold all the others too.
func (q *queue) fail(l *lane, now time.Time, hold time.Duration) {
	if q.probe == l {
		q.nextProbe = now.Add(firstPause)
	}
	if until := now.Add(hold); until.After(q.heldUntil) {
		q.heldUntil = until
	}
	q.end(l)
	l.due = now.Add(min(firstPause<<min(l.failures, 16), longestPause))
	l.failures++
	i, _ := slices.BinarySearchFunc(q.resting, l, func(a, b *lane) int { return a.due.Compare(b.due) })
	q.resting = slices.Insert(q.resting, i, l)
}

func (q *queue) end(l *lane) {
	if q.sending--; q.probe == l {
		q.probe = nil
	}
}

// all returns the notices in the order of their commits.
func (q *queue) all() []notice {
	all := make([]notice, 0, q.length)
	for _, l := range q.lanes {
		all = append(all, l.notices...)
	}
	slices.SortFunc(all, func(a, b notice) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Seq, b.Seq)) })
	return all
}
