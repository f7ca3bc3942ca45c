package search

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	segmentapi "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/sleep"
)

// filesInMerge neighbours become one, if none of them is more than a third of the whole.
const filesInMerge = 8

// keeper does all the writing: it files the segments in memory, merges small files, and rewrites those with dead passages.
// It runs beside the follower, so that a long merge does not keep new text from being found.
type keeper struct {
	*Index
	filedTo  commits.Cursor // The files have all that comes before it.
	unsaved  bool           // The manifest may lack some of that, or a crash may have left files that it does not name.
	sawBuilt bool
}

func newKeeper(x *Index) *keeper {
	k := &keeper{Index: x, unsaved: true}
	x.contents.change(func(c *contents) { k.filedTo = c.cursor })
	return k
}

// keep returns when ctx ends, or the index is damaged.
func (k *keeper) keep(ctx context.Context) error {
	writing := trouble{log: k.Log, message: "the search index cannot be saved; it is kept in memory, as far as that goes"}
	tick := time.NewTicker(k.tuning.fileEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-k.grown:
			if !k.isFilingDue() {
				continue
			}
		case err := <-k.damage:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
		if k.ReadOnly {
			continue
		}
		err := k.file(ctx)
		for more := true; more && err == nil; {
			if k.isFilingDue() {
				err = k.file(ctx)
			} else {
				more, err = k.tidy(ctx)
			}
		}
		if isFatal(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if writing.note(err); err != nil {
			_ = sleep.For(ctx, k.tuning.fileEvery)
		}
	}
}

// isFilingDue also holds at the end of a build, so that the next start need not do its last part again.
func (k *keeper) isFilingDue() (due bool) {
	k.contents.change(func(c *contents) {
		run := c.unfiled()
		due = len(run) >= k.tuning.fileAtCount || sizeOf(run) >= k.tuning.fileAtBytes || (c.built && !k.sawBuilt && len(run) > 0)
		k.sawBuilt = c.built
	})
	return due
}

// file moves the segments in memory to one file.
func (k *keeper) file(ctx context.Context) error {
	c := k.contents.borrow()
	defer c.release()
	if err := c.checkUntouched(); err != nil {
		return err
	}
	if run := c.unfiled(); len(run) > 0 {
		if err := k.merge(ctx, run, len(c.segments)-len(run)); err != nil {
			return err
		}
		signal(k.filed, struct{}{})
	}
	k.filedTo, k.unsaved = c.cursor, k.unsaved || k.filedTo != c.cursor
	return k.save()
}

// tidy rewrites one run of files, if any is due.
func (k *keeper) tidy(ctx context.Context) (did bool, err error) {
	c := k.contents.borrow()
	defer c.release()
	from, to := k.tuning.nextMerge(c.segments[:len(c.segments)-len(c.unfiled())])
	if from == to {
		return false, nil
	}
	if err := k.merge(ctx, c.segments[from:to], from); err != nil {
		return false, err
	}
	return true, k.save()
}

// nextMerge chooses a file whose dead passages have waited long enough, or else the smallest run that is worth merging.
func (t *tuning) nextMerge(files []segment) (from, to int) {
	for i, s := range files {
		wait := time.Duration(s.size) * time.Second / time.Duration(t.purgeRate)
		if s.isAllDead() || (!s.dead.IsEmpty() && time.Since(s.deadSince) >= wait) {
			return i, i + 1
		}
	}
	smallest := t.maxFileBytes
	for i := 0; i+filesInMerge <= len(files); i++ {
		run := files[i : i+filesInMerge]
		if size := sizeOf(run); size <= smallest && !slices.ContainsFunc(run, func(s segment) bool { return s.size > size/3 }) {
			from, to, smallest = i, i+filesInMerge, size
		}
	}
	return from, to
}

// merge replaces a run of segments, which begins at the index at, by a file without their dead passages.
func (k *keeper) merge(ctx context.Context, run []segment, at int) error {
	var merged []segment
	var renumbered [][]uint64
	if slices.ContainsFunc(run, func(s segment) bool { return !s.isAllDead() }) {
		s, numbers, err := k.write(ctx, run)
		if err != nil {
			return err
		}
		merged, renumbered = []segment{s}, numbers
	}
	k.contents.change(func(c *contents) {
		for i, before := range run { // Sessions may have been deleted meanwhile.
			died := roaring.New()
			for n := range roaring.Values(roaring.AndNot(c.segments[at+i].dead, before.dead)) {
				died.Add(uint32(renumbered[i][n]))
			}
			if !died.IsEmpty() {
				merged[0] = merged[0].without(died)
			}
		}
		c.segments = slices.Replace(c.segments, at, at+len(run), merged...)
	})
	contents{segments: run}.release()
	k.unsaved = true
	return nil
}

func (k *keeper) write(ctx context.Context, run []segment) (merged segment, renumbered [][]uint64, err error) {
	data, dead := make([]segmentapi.Segment, len(run)), make([]*roaring.Bitmap, len(run))
	for i, s := range run {
		if data[i], dead[i] = s.data, s.dead; s.file == nil {
			continue
		}
		if _, err := verify(ctx, s.file.path, s.file.sum); err != nil { // or damage would get a new checksum
			return merged, nil, err
		}
	}
	path, err := k.folder.newPath(sizeOf(run) + k.tuning.spareBytes)
	if err != nil {
		return merged, nil, err
	}
	cancelled := make(chan struct{})
	defer context.AfterFunc(ctx, func() { close(cancelled) })()
	if renumbered, _, err = library.Merge(data, dead, path, cancelled, newPacer(ctx, k.feed)); err != nil {
		return merged, nil, err
	}
	file, err := measure(ctx, path)
	if err == nil {
		merged, err = file.open(roaring.New())
	}
	if err != nil {
		err = errors.Join(err, os.Remove(path))
	}
	return merged, renumbered, err
}

func (k *keeper) save() error {
	if !k.unsaved {
		return nil
	}
	c := k.contents.borrow()
	defer c.release()
	seen, err := k.feed.End()
	if err == nil {
		err = k.folder.save(c, k.filedTo, seen)
	}
	k.unsaved = err != nil
	return err
}
