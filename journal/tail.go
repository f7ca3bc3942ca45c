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
}

// recordKey is a Record.Key among the streams of one kind.
type recordKey struct {
	kind Kind
	key  string
}

func (k recordKey) bytes() []byte { return append([]byte{byte(k.kind)}, k.key...) }

// place is where a record is.
type place struct {
	stream Stream
	seq    uint64
}

// publish makes committed records visible. run holds their entries, and before
// and after are the stream's heads around them. The caller holds both locks.
func (j *Journal) publish(before, after Head, records []Record, run []byte) {
	s := after.Stream
	t := j.tails[s]
	if t == nil {
		t = &tail{filed: before.Tip}
		j.tails[s] = t
	}
	t.head = after
	j.backlog += len(run)
	for _, r := range records {
		size := entrySize(r)
		t.entries, run = append(t.entries, run[:size:size]), run[size:]
		if r.Key != "" {
			j.keys[recordKey{s.Kind, r.Key}] = place{s, r.Seq}
		}
	}
	if !after.Active.Equal(before.Active) || before.Tip == 0 {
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
		if key := (recordKey{s.Kind, string(keyOfRow(e.row()))}); key.key != "" && j.keys[key] == (place{s, t.filed}) {
			delete(j.keys, key)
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

// keyOfRow is the Record.Key in a row that is known to be whole.
func keyOfRow(row []byte) []byte { return row[rowPrefix : rowPrefix+int(row[rowPrefix-1])] }
