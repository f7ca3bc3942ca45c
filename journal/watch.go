package journal

import (
	"sync"

	"github.com/rs/zerolog"
)

// Watch calls changed after each append to a stream becomes visible, and when the
// stream is imported or deleted, until stop returns. A Stream with a zero ID
// stands for all of its kind. changed runs on the writer, so it must only leave a
// signal: it must not block or use the journal.
func (j *Journal) Watch(s Stream, changed func(Stream)) (stop func()) {
	return j.store.watchers.add(s, changed)
}

// watchers are told which streams have changed.
type watchers struct {
	log zerolog.Logger

	mu       sync.RWMutex
	byStream map[Stream]map[*func(Stream)]struct{}
}

func (w *watchers) add(s Stream, changed func(Stream)) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byStream[s] == nil {
		w.byStream[s] = map[*func(Stream)]struct{}{}
	}
	w.byStream[s][&changed] = struct{}{}

	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byStream[s], &changed); len(w.byStream[s]) == 0 {
			delete(w.byStream, s)
		}
	}
}

func (w *watchers) notify(s Stream) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, watched := range [...]Stream{s, {Kind: s.Kind}} {
		for changed := range w.byStream[watched] {
			if err := callWatcher(*changed, s); err != nil {
				w.log.Error().Err(err).Msg("a watcher missed a change, which is stored all the same")
			}
		}
	}
}

func callWatcher(changed func(Stream), s Stream) (err error) {
	defer catchPanic(&err, "a watcher", s)
	changed(s)
	return nil
}
