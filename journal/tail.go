package journal

import (
	"container/list"
	"slices"
)

// tail is the part of a stream that is in the log and not yet filed.
type tail struct {
	head    Head
	filed   uint64        // the tip of the head on disk
	entries []entry       // never changed in place, so readers can keep the slice
	recent  *list.Element // in Journal.recent, or nil
	damage  error         // if replay could not fold the stream; head is then blank
}

// publish makes committed records visible. run holds their entries, and before
// and after are the stream's heads around them. The caller holds both locks.
func (j *Journal) publish(before, after Head, run []byte) {
	s := after.Stream
	t := j.tails[s]
	if t == nil {
		t = &tail{filed: before.Tip}
		j.tails[s] = t
	}
	t.head = after
	j.backlog += len(run)
	for len(run) > 0 {
		var e entry
		e, run = splitEntry(run)
		t.entries = append(t.entries, e)
		if name, at := keyOf(e.key(), e.row()); name.key != "" {
			j.keys[name] = at
		}
	}
	if !after.Active.Equal(before.Active) {
		j.touch(t)
	}
	if after.unfinished != before.unfinished {
		j.markUnfinished(s, after.unfinished)
	}
}

func (j *Journal) touch(t *tail) {
	kind := t.head.Stream.Kind
	if j.recent[kind] == nil {
		j.recent[kind] = list.New()
	}
	if t.recent == nil {
		t.recent = j.recent[kind].PushFront(t)
	} else {
		j.recent[kind].MoveToFront(t.recent)
	}
}

func (j *Journal) markUnfinished(s Stream, unfinished bool) {
	if unfinished {
		j.unfinished[s] = struct{}{}
	} else {
		delete(j.unfinished, s)
	}
}

// release forgets t's first n entries, which are filed or deleted. The caller holds both locks.
func (j *Journal) release(t *tail, n int) {
	s := t.head.Stream
	for _, e := range t.entries[:n] {
		j.backlog -= len(e)
		t.filed = seqOf(e.key())
		if name, at := keyOf(e.key(), e.row()); name.key != "" && j.keys[name] == at {
			delete(j.keys, name)
		}
	}
	if t.entries = slices.Clone(t.entries[n:]); len(t.entries) > 0 {
		return
	}
	delete(j.tails, s)
	if t.recent != nil {
		j.recent[s.Kind].Remove(t.recent)
	}
}
