package journal

import (
	"container/list"
	"maps"
	"slices"
	"sort"
	"sync"
)

// memory holds what the log holds, by stream, and the indexes that are kept whole.
// It changes only under disk.writeMu, so whoever holds that may read its fields without mu.
type memory struct {
	mu         sync.RWMutex
	tails      map[Stream]*tail
	recent     map[Kind]*list.List // tails that were active since filing, newest first
	keys       map[recordKey]place // of unfiled records
	index      unfiledIndex
	unfinished map[Stream]struct{}
	hidden     map[Stream]hiddenStream
	backlog    int    // bytes of unfiled rows
	logEnd     uint64 // the key of the last piece of the log
	written    int64  // the time of the last append or import, in Unix nanoseconds

	blocks, feedBlocks blockCache // the exceptions: readers change them, under their own locks
}

func newMemory() *memory {
	return &memory{
		feedBlocks: blockCache{limit: feedCacheBytes},
		tails:      map[Stream]*tail{},
		recent:     map[Kind]*list.List{},
		keys:       map[recordKey]place{},
		index:      newUnfiledIndex(),
		unfinished: map[Stream]struct{}{},
		hidden:     map[Stream]hiddenStream{},
	}
}

// tail is the part of a stream that is in the log and not yet filed.
type tail struct {
	head    Head
	filed   uint64        // the tip of the head on disk
	entries []entry       // never changed in place, so readers can keep the slice
	recent  *list.Element // in memory.recent, or nil
	damage  error         // if replay could not fold the stream; head is then blank
}

// search is the index of the first entry at or after seq.
func (t *tail) search(seq uint64) int {
	return sort.Search(len(t.entries), func(i int) bool { return seqOf(t.entries[i].key()) >= seq })
}

// hiddenStream has rows and no head, because it is deleted or being imported. On disk
// both look the same, so an import that a crash cut off is purged like a deleted stream.
type hiddenStream struct {
	importing bool
	logEnd    uint64 // no later piece of the log holds a record of the stream
}

// lookup returns a copy of a stream's tail, which is blank if it has none.
func (m *memory) lookup(s Stream) (t tail, hidden bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if live := m.tails[s]; live != nil {
		return *live, false
	}
	_, hidden = m.hidden[s]
	return t, hidden
}

// heads returns the heads that memory has of streams, and those of the others that may be on disk.
func (m *memory) heads(streams []Stream) (heads []Head, others []Stream) {
	heads = make([]Head, 0, len(streams))
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range streams {
		if t := m.tails[s]; t != nil {
			if t.damage == nil {
				heads = append(heads, t.head)
			}
		} else if _, hidden := m.hidden[s]; !hidden {
			others = append(others, s)
		}
	}
	return heads, others
}

func (m *memory) backlogBytes() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.backlog
}

func (m *memory) lastWrite() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.written
}

// findKey returns the latest unfiled use of a key, or the zero place.
func (m *memory) findKey(name recordKey) place {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.keys[name]
}

// recentKeys returns what the recent index will hold for up to limit unfiled streams, newest first.
func (m *memory) recentKeys(kind Kind, limit int) (keys [][]byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.recent[kind] == nil {
		return nil
	}
	for e := m.recent[kind].Front(); e != nil && len(keys) != limit; e = e.Next() {
		h := &e.Value.(*tail).head
		keys = append(keys, h.Stream.recentKey(h.Active))
	}
	return keys
}

func (m *memory) unfinishedStreams(kind Kind) (streams []Stream) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for s := range m.unfinished {
		if s.Kind == kind {
			streams = append(streams, s)
		}
	}
	return streams
}

func (m *memory) deletedStreams() (streams []Stream) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for s, hidden := range m.hidden {
		if !hidden.importing {
			streams = append(streams, s)
		}
	}
	return streams
}

// publish makes a committed group visible, all at once.
func (m *memory) publish(group []*request, logEnd uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.logEnd = logEnd
	for _, req := range group {
		if req.err == nil {
			m.add(req.before, req.after, req.run)
		}
	}
}

// forgetFiled drops the entries that are now rows.
func (m *memory) forgetFiled(batches []batch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range batches {
		if b := &batches[i]; b.isCurrent(m) {
			m.release(b.tail, len(b.entries))
		}
	}
}

// hide forgets a stream, and keeps readers from its rows.
func (m *memory) hide(s Stream, why hiddenStream) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hidden[s] = why
	m.blocks.forget(s)
	m.feedBlocks.forget(s)
	delete(m.unfinished, s)
	if t := m.tails[s]; t != nil {
		m.release(t, len(t.entries))
	}
}

// followDisk notes heads that were stored without passing through the log. A blank one is that of a purged stream.
func (m *memory) followDisk(heads ...Head) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range heads {
		delete(m.hidden, h.Stream)
		m.written = max(m.written, h.written)
		m.markUnfinished(h.Stream, h.unfinished)
	}
}

// The methods below are for a caller that holds mu, or that is still opening the journal.

// add appends a run of entries to a stream's tail. before and after are its heads around them.
func (m *memory) add(before, after Head, run []byte) {
	s := after.Stream
	t := m.tails[s]
	if t == nil {
		t = &tail{head: before, filed: before.Tip}
		m.tails[s] = t
		m.markUnfinished(s, before.unfinished) // The index may be that of an older fold.
		if before.Tip == 0 {
			m.index.ReplaceOrInsert(idEntry(s))
		}
	}
	if len(t.entries) == 0 || t.head.labels != after.labels || !t.head.Active.Equal(after.Active) {
		m.index.replace(t.head, after)
	}
	t.head, m.written = after, max(m.written, after.written)
	m.backlog += len(run)
	for len(run) > 0 {
		var e entry
		e, run = splitEntry(run)
		t.entries = append(t.entries, e)
		if name, at := keyOf(e.key(), e.row()); name.key != "" {
			m.keys[name] = at
		}
	}
	if !after.Active.Equal(before.Active) {
		m.touch(t)
	}
	if after.unfinished != before.unfinished {
		m.markUnfinished(s, after.unfinished)
	}
}

func (m *memory) touch(t *tail) {
	kind := t.head.Stream.Kind
	if m.recent[kind] == nil {
		m.recent[kind] = list.New()
	}
	if t.recent == nil {
		t.recent = m.recent[kind].PushFront(t)
	} else {
		m.recent[kind].MoveToFront(t.recent)
	}
}

func (m *memory) markUnfinished(s Stream, unfinished bool) {
	if unfinished {
		m.unfinished[s] = struct{}{}
	} else {
		delete(m.unfinished, s)
	}
}

// release forgets t's first n entries, which are filed or deleted.
func (m *memory) release(t *tail, n int) {
	s := t.head.Stream
	for _, e := range t.entries[:n] {
		m.backlog -= len(e)
		t.filed = seqOf(e.key())
		if name, at := keyOf(e.key(), e.row()); name.key != "" && m.keys[name] == at {
			delete(m.keys, name)
		}
	}
	if t.entries = slices.Clone(t.entries[n:]); len(t.entries) > 0 {
		return
	}
	delete(m.tails, s)
	m.index.Delete(idEntry(s))
	m.index.replace(t.head, Head{})
	if t.recent != nil {
		m.recent[s.Kind].Remove(t.recent)
	}
}

// indexTails lists every replayed stream by its head. What is on disk about one may be of any age.
func (m *memory) indexTails() {
	m.recent = map[Kind]*list.List{}
	for _, t := range slices.SortedFunc(maps.Values(m.tails), func(a, b *tail) int { return a.head.Active.Compare(b.head.Active) }) {
		t.recent = nil
		m.touch(t)
		m.index.ReplaceOrInsert(idEntry(t.head.Stream)) // A kill in mid-round leaves rows with no head.
		m.markUnfinished(t.head.Stream, t.head.unfinished)
	}
}
