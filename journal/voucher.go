package journal

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

// withMap runs fn, under [guard], with the whole of a file that is not empty. The kernel reads only the pages that fn touches.
func withMap(f *os.File, fn func(content []byte) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	content, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("mapping the file: %w", err)
	}
	defer func() { _ = unix.Munmap(content) }()
	_ = unix.Madvise(content, unix.MADV_RANDOM) // which is only advice
	return guard(func() error { return fn(content) })
}

// readAtStart are the buckets that every start reads whole.
var readAtStart = [][]byte{metaBucket, logBucket, purgeBucket, unfinishedBucket, lineageBucket}

// passesQuickly reports whether a store was closed in good order, and the pages that a start
// needs are sound. Any other has to be checked whole, which also says what is wrong with it.
func passesQuickly(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return pages.CanCheckWrites && withPages(f, func(file *pages.File) error {
		if !file.IsVouchedFor() {
			return errNoVoucher
		}
		return file.CheckTop(readAtStart...)
	}) == nil
}

var errNoVoucher = errors.New("the file has no voucher")

// withPages is withMap for a store that nobody writes to meanwhile.
func withPages(f *os.File, fn func(*pages.File) error) error {
	return withMap(f, func(content []byte) error {
		file, err := pages.Open(content)
		if err != nil {
			return pageError(err)
		}
		return fn(file)
	})
}

// vouch spares the next start of a store from checking it whole. It needs no sync: a voucher that is lost only costs that time.
func vouch(f *os.File) error {
	return withPages(f, func(file *pages.File) (err error) {
		if voucher, ok := file.Voucher(); ok {
			_, err = f.WriteAt(voucher.Bytes, voucher.At)
		}
		return err
	})
}

// revoke makes sure that a process which a damaged page ends, even before its first commit, is followed by a whole check.
func revoke(f *os.File) error {
	return withPages(f, func(file *pages.File) error {
		revocation := file.Revocation()
		_, err := f.WriteAt(revocation.Bytes, revocation.At)
		return err
	})
}
