package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const canDropFromCache = true

// dropFromCache makes the next read of a file, which nobody has open, go to the disk.
func dropFromCache(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
}
