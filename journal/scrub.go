package journal

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

const (
	// scrubEvery is the time from the end of one pass over the store to the next.
	scrubEvery = 24 * time.Hour
	// scrubPages is how many pages a step reads, in one transaction.
	scrubPages = 64
	// scrubRest is how many times its own time the scrub rests after a step, so that it takes a twentieth of a core and of the disk.
	scrubRest = 19
	// mostFindings bounds the memory and the log lines that a ruined disk can cost.
	mostFindings = 1000
)

// scrubber reads the whole store in the background, so that damage is known before somebody needs the data.
// It reads through a map of its own, checks each page before it uses it, and changes nothing.
type scrubber struct {
	*store

	mu       sync.Mutex
	findings map[finding]bool // true if this pass has met it
	passes   int64
}

// finding is a damaged stream, or else what is wrong with a page or an entry.
type finding struct {
	stream Stream
	text   string
}

func (sc *scrubber) run() {
	// The branches come first and with little rest. They are a hundredth of the file, and the only pages that can trap a read.
	for _, bucket := range sc.buckets() {
		sc.scrubBucket(bucket, 1, nil)
	}
	for !sc.isClosing() {
		sc.pass()
		sc.rest(scrubEvery)
	}
}

func (*scrubber) buckets() [][]byte {
	return append(buckets[:len(buckets):len(buckets)], orderBuckets...)
}

func (sc *scrubber) pass() {
	start := time.Now()
	for s, damage := range sc.memory.damagedTails() {
		sc.report(s, damage)
	}
	for _, bucket := range sc.buckets() {
		var check valueCheck = sealCheck{sc, bucket}
		if bytes.Equal(bucket, rowsBucket) {
			check = &rowCheck{scrubber: sc}
		}
		if !sc.scrubBucket(bucket, scrubRest, check) {
			return
		}
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for f, met := range sc.findings {
		if sc.findings[f] = false; !met {
			delete(sc.findings, f)
		}
	}
	sc.passes++
	sc.log.Debug().Int("damaged", len(sc.findings)).Dur("took", time.Since(start)).Msg("scrubbed the store")
}

// valueCheck looks at the values of one bucket, in order.
type valueCheck interface {
	// check runs inside a transaction. After the last value, it is called with no key.
	check(file *pages.File, key, value []byte)
	// settle runs after each step, outside its transaction.
	settle()
}

// scrubBucket reports whether the scrub can go on. Without a check, it reads only the branches.
func (sc *scrubber) scrubBucket(bucket []byte, restFactor time.Duration, values valueCheck) bool {
	scan := pages.Scan{Bucket: bucket, Pages: scrubPages, Damaged: sc.reportPage}
	for more := true; more; more = scan.From != nil {
		start := time.Now()
		err := sc.disk.viewPages(func(file *pages.File) {
			if values != nil {
				scan.Visit = func(key, value []byte) bool { values.check(file, key, value); return true }
			}
			if scan.From = file.Scan(scan); scan.From == nil && values != nil {
				values.check(file, nil, nil)
			}
		})
		switch {
		case sc.isClosing() || sc.disk.trap.Load() != nil:
			return false
		case errors.Is(err, ErrDamaged): // The disk cannot read a page, and nothing says where to go on.
			sc.reportPage(err)
			return true
		case err != nil:
			sc.log.Warn().Err(err).Msg("the store was not scrubbed")
			return false
		case values != nil:
			values.settle()
		}
		if scan.From != nil {
			sc.rest(restFactor * time.Since(start))
		}
	}
	return true
}

func (sc *scrubber) reportPage(err error) {
	isTrap := errors.Is(err, pages.ErrTrap)
	if !errors.Is(err, ErrDamaged) {
		err = pageError(err)
	}
	sc.disk.damagedPage.Store(true)
	if isTrap {
		sc.disk.shutOut(err)
	}
	sc.report(Stream{}, err)
}

// report logs damage once in each pass. s is blank unless the damage is one stream's.
func (sc *scrubber) report(s Stream, damage error) {
	f := finding{stream: s}
	if s == (Stream{}) {
		f.text = damage.Error()
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if met, known := sc.findings[f]; met || (!known && len(sc.findings) >= mostFindings) {
		return
	}
	sc.findings[f] = true
	sc.log.Error().Err(advise(damage)).Msg("the scrub found damage")
}

// forget is for a stream that is deleted, and its damage with it.
func (sc *scrubber) forget(s Stream) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	delete(sc.findings, finding{stream: s})
}

func (sc *scrubber) counts() (damaged, passes int64) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return int64(len(sc.findings)), sc.passes
}

// damagedTails returns the streams that replay could not fold.
func (m *memory) damagedTails() map[Stream]error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found := map[Stream]error{}
	for s, t := range m.tails {
		if t.damage != nil {
			found[s] = t.damage
		}
	}
	return found
}

// viewPages runs fn with the pages that a read transaction has. They are mapped only meanwhile, so they do not stay in the process's memory.
func (d *disk) viewPages(fn func(*pages.File)) error {
	return d.view(func(tx *bbolt.Tx) error {
		return withMap(d.file, func(content []byte) error { fn(pages.Within(tx, content)); return nil })
	})
}
