package search

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal"
)

// saved leaves the index with files that the keeper has no reason to touch.
func (r *rig) saved() {
	r.find(Query{})
	r.reopen(func() { r.opts.tuning.fileEvery, r.opts.tuning.fileAtCount = time.Hour, 1000 })
	r.find(Query{})
}

func overwrite(path string, at func(size int) int, length int) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := at(len(content)); i < min(len(content), at(len(content))+length); i++ {
		content[i] ^= byte(1 + random.IntN(255))
	}
	return os.WriteFile(path, content, 0o600)
}

var damages = map[string]func(path string) error{
	"removed":     os.Remove,
	"emptied":     func(path string) error { return os.Truncate(path, 0) },
	"truncated":   func(path string) error { return os.Truncate(path, 100) },
	"garbled":     func(path string) error { return overwrite(path, func(int) int { return 0 }, 1<<20) },
	"one bad bit": func(path string) error { return overwrite(path, func(size int) int { return size / 2 }, 1) },
	"a bad end":   func(path string) error { return overwrite(path, func(size int) int { return size - 40 }, 40) },
}

func TestADamagedIndexIsBuiltAgain(t *testing.T) {
	for name, damage := range damages {
		for _, pattern := range []string{manifestName, "*" + fileSuffix} {
			for _, when := range []string{"stopped", "running"} {
				t.Run(name+"/"+pattern+"/"+when, func(t *testing.T) {
					r := newRig(t)
					r.session("an otter", "a seal")
					r.saved()
					harm := func() {
						paths, err := filepath.Glob(folderOf(r.opts.Dir).path(pattern))
						r.must(err)
						r.must(damage(paths[0]))
						_ = os.Chtimes(paths[0], time.Time{}, time.Now().Add(time.Second)) // The file's clock may be too coarse for this test's pace.
					}
					if when == "stopped" {
						r.reopen(harm)
					} else {
						harm()
					}
					if found := r.findNow(Query{Text: "otter"}); found.Complete && len(found.Hits) != 1 {
						t.Errorf("a complete search finds %q", shown(found))
					}
					r.finds("otter", "an [otter]")
					r.finds("seal", "a [seal]")
				})
			}
		}
	}
}

func TestAFileThatVanishesUnderAReaderIsNoCrash(t *testing.T) {
	r := newRig(t)
	r.session("an otter")
	r.saved()
	c := r.index.contents.borrow()
	defer c.release()
	r.must(os.Truncate(c.segments[0].file.path, 0))
	if err := guarded(func() error { _, err := c.segments[0].data.DocID(0); return err }); !isFatal(err) {
		t.Errorf("reading it gives %v", err)
	}
}

func TestASavedIndexIsUsedOnlyForItsOwnHistory(t *testing.T) {
	r := newRig(t)
	store := filepath.Join(r.opts.Dir, journal.FileName)
	kept := r.session("an otter")
	r.saved()
	files := r.files()
	r.close()
	backup, err := os.ReadFile(store)
	r.must(err)
	r.open()
	if r.finds("otter", "an [otter]"); !slices.Equal(r.files(), files) {
		t.Errorf("a restart made %q of %q", r.files(), files)
	}

	// The backup lacks a deletion that the index has seen.
	r.reopen(func() { r.opts.tuning = eager })
	r.must(r.live.Delete(t.Context(), kept))
	r.session("a seal")
	r.find(Query{})
	r.close()
	r.must(os.WriteFile(store, backup, 0o600))
	r.open()
	r.finds("otter", "an [otter]")
	r.finds("seal")

	r.close()
	r.must(os.Remove(store))
	r.open()
	r.session("a walrus")
	r.finds("walrus", "a [walrus]")
	r.eventually("the other store's words to go", func() bool { return !r.hasFiled("otter") })
}

func TestDeletedWordsLeaveTheFiles(t *testing.T) {
	r := newRig(t)
	r.reopen(func() {
		r.session("an otter")
		r.opts.tuning.batchBytes = 1 << 20
	})
	secret := r.session()
	r.reopen(func() { r.say(secret, "a narwhal"); r.session("a seal") })
	r.find(Query{})
	r.reopen(func() { r.opts.tuning.purgeRate = 1 })
	if !r.hasFiled("narwhal") {
		t.Fatal("the word was never filed")
	}
	r.must(r.live.Delete(t.Context(), secret))
	r.finds("narwhal")
	r.reopen(func() { r.opts.tuning = eager }) // The deletion outlasts a stop.
	r.eventually("the word to go", func() bool { return !r.hasFiled("narwhal") })
	r.finds("seal", "a [seal]")
}

func TestADeletionDuringAMergeCounts(t *testing.T) {
	r := newRig(t)
	r.reopen(func() { r.opts.ReadOnly = true }) // The test is the keeper.
	r.session("an otter")
	doomed := r.session("a narwhal")
	r.session("a seal")
	r.find(Query{})
	before := r.index.contents.borrow()
	defer before.release()
	export := r.export(doomed)
	r.must(r.live.Delete(t.Context(), doomed))
	r.load(export)
	r.find(Query{})
	r.must(newKeeper(r.index).merge(t.Context(), before.segments, 0))
	r.finds("a", "[a] narwhal", "[a] seal")
}

// counting returns a log, and the number of its messages that have a text.
func counting(text string) (zerolog.Logger, *atomic.Int32) {
	count := new(atomic.Int32)
	return zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, text) {
			count.Add(1)
		}
	})), count
}

func TestTheLastOfTheDiskIsLeftToTheJournal(t *testing.T) {
	r := newRig(t)
	log, warnings := counting("cannot be saved")
	r.reopen(func() { r.opts.tuning.spareBytes, r.opts.Log = 1<<60, log })
	r.session("an otter")
	r.finds("otter", "an [otter]")
	r.eventually("a warning", func() bool { return warnings.Load() > 0 })
	r.reopen(func() {
		if r.opts.tuning = eager; r.hasFiled("otter") {
			t.Error("the index took the room")
		}
	})
	r.finds("otter", "an [otter]")
	r.eventually("the word to be filed", func() bool { return r.hasFiled("otter") })
}

func TestAnIndexThatCannotBeSavedIsBoundedAndRecovers(t *testing.T) {
	r := newRig(t)
	log, warnings := counting("cannot be saved")
	obstacle := string(folderOf(r.opts.Dir))
	r.reopen(func() {
		r.must(os.RemoveAll(obstacle))
		r.must(os.WriteFile(obstacle, nil, 0o600))
		r.opts.tuning.maxUnfiledCount, r.opts.tuning.batchBytes, r.opts.Log = 3, 1, log
	})
	r.session(numbered("otter %d", 6)...)
	r.eventually("the index to stall", func() bool {
		found := r.findNow(Query{Text: "otter"})
		return len(found.Hits) == 3 && !found.Complete && warnings.Load() > 0
	})
	r.must(os.Remove(obstacle))
	if got := shown(r.find(Query{Text: "otter"})); len(got) != 6 {
		t.Errorf("with room again, it finds %q", got)
	}
	if r.index.Close(); warnings.Load() != 1 {
		t.Errorf("it warned %d times", warnings.Load())
	}
}

func TestAReadOnlyIndexWritesNothing(t *testing.T) {
	r := newRig(t)
	r.session("an otter")
	r.saved()
	files := r.files()
	r.reopen(func() { r.opts.tuning, r.opts.ReadOnly = eager, true; r.session("the latest otter") })
	r.finds("otter", "the latest [otter]", "an [otter]")
	r.reopen(func() { r.must(os.Truncate(files[0], 10)) })
	r.finds("otter", "the latest [otter]", "an [otter]")
	if r.index.Close(); !slices.Equal(r.files(), files) {
		t.Errorf("it made %q of %q", r.files(), files)
	}
}

func TestRemoveSparesOtherFiles(t *testing.T) {
	r := newRig(t)
	r.session("an otter")
	r.saved()
	r.index.Close()
	own := folderOf(r.opts.Dir).path("notes.txt")
	r.must(os.WriteFile(own, nil, 0o600))
	if r.must(Remove(r.opts.Dir)); !slices.Equal(r.files(), []string{own}) {
		t.Errorf("it left %q", r.files())
	}
}

func TestAnIndexOfAnotherStoreIsRefusedWithOneCause(t *testing.T) {
	r := newRig(t)
	r.session("an otter")
	r.saved()
	r.close()
	stale := folderOf(r.opts.Dir)
	r.opts.Dir = t.TempDir()
	r.open()
	_, err := stale.load(t.Context(), r.index.feed)
	if err == nil || err.Error() != commits.ErrOtherStore.Error() {
		t.Errorf("loading it gives %q", err)
	}
}
