package journal

import (
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// Watch calls changed after each append to a stream becomes visible, and when the
// stream is imported or deleted, until stop returns. A Stream with a zero ID
// stands for all of its kind. changed runs on the writer, so it must only leave a
// signal: it must not block or use the journal.
func (j *Journal) Watch(s Stream, changed func(Stream)) (stop func()) {
	w := j.store.watchers
	return w.byStream.add(&w.mu, s, changed)
}

// WatchLabel is [Journal.Watch] for the streams that have a label after an append or an import, or
// had it when they were deleted. It costs the other streams nothing, however many labels are watched.
func (j *Journal) WatchLabel(kind Kind, label string, changed func(Stream)) (stop func()) {
	w := j.store.watchers
	return w.byLabel.add(&w.mu, listName{kind, label}, changed)
}

// watchers are told which streams have changed.
type watchers struct {
	log      zerolog.Logger
	labelsOf func(Stream) labels

	mu       sync.RWMutex
	byStream watcherSet[Stream]
	byLabel  watcherSet[listName]
}

// watcherSet holds watchers by what they watch.
type watcherSet[K comparable] map[K][]*func(Stream)

func (set watcherSet[K]) add(mu *sync.RWMutex, watched K, changed func(Stream)) (remove func()) {
	mu.Lock()
	defer mu.Unlock()
	set[watched] = append(set[watched], &changed)

	return func() {
		mu.Lock()
		defer mu.Unlock()
		if i := slices.Index(set[watched], &changed); i >= 0 {
			set[watched] = slices.Delete(set[watched], i, i+1)
		}
		if len(set[watched]) == 0 {
			delete(set, watched)
		}
	}
}

// notify is for a stream that exists. The caller holds no lock of the journal.
func (w *watchers) notify(s Stream) {
	w.mu.RLock()
	anyByLabel := len(w.byLabel) > 0
	w.mu.RUnlock()
	var has labels
	if anyByLabel {
		has = w.labelsOf(s)
	}
	w.notifyLabelled(s, has)
}

func (w *watchers) notifyLabelled(s Stream, has labels) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	w.tell(w.byStream[s], s)
	w.tell(w.byStream[Stream{Kind: s.Kind}], s)
	for l := range has.all() {
		w.tell(w.byLabel[listName{s.Kind, l.Name}], s)
	}
}

func (w *watchers) tell(watching []*func(Stream), s Stream) {
	for _, changed := range watching {
		if err := callWatcher(*changed, s); err != nil {
			w.log.Error().Err(err).Msg("a watcher missed a change, which is stored all the same")
		}
	}
}

func callWatcher(changed func(Stream), s Stream) (err error) {
	defer catchPanic(&err, "a watcher", s)
	changed(s)
	return nil
}

// labelsOf returns none for a stream that cannot be read.
func (rd reader) labelsOf(s Stream) labels {
	t, _ := rd.lookup(s)
	return t.head.labels
}
