package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// builderTxBytes bounds the memory that building a store takes.
const builderTxBytes = 4 << 20

// builder writes a new store, with an empty log.
type builder struct {
	file    *os.File
	db      *bbolt.DB
	tx      *bbolt.Tx
	pending int // bytes in tx
}

// build makes a store of the empty file f, which stays open. It does not sync.
func build(f *os.File, fill func(*builder) error) (size int64, err error) {
	db, err := bbolt.Open(f.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, InitialMmapSize: 1 << 30})
	if err != nil {
		return 0, orFull(err)
	}
	b := &builder{file: f, db: db}
	if err = b.begin(); err == nil {
		if err = b.setUp(); err == nil {
			err = fill(b)
		}
		if err == nil {
			err = b.tx.Commit()
		}
		_ = b.tx.Rollback()
	}
	if err == nil {
		err = db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return f.Truncate(size) })
	}
	if err = errors.Join(err, db.Close()); err == nil {
		err = vouch(f)
	}
	return size, orFull(err)
}

func (b *builder) begin() error {
	tx, err := b.db.Begin(true)
	if err == nil {
		b.tx, b.pending = tx, 0
	}
	return err
}

func (b *builder) setUp() error {
	for _, name := range buckets {
		if _, err := b.tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return errors.Join(b.tx.Bucket(metaBucket).Put(formatName, numberKey(formatVersion)), setMetaNumber(b.tx, trimmedName, 0))
}

func (b *builder) setNumbers(n numbers) error {
	return errors.Join(
		setMetaNumber(b.tx, clockName, n.clock),
		setMetaNumber(b.tx, floorName, n.floor),
		setMetaNumber(b.tx, copyName, n.copy),
	)
}

// putRun keeps run.
func (b *builder) putRun(run []byte) error {
	// A transaction slows down with the number of keys that it adds out of order.
	if err := b.spend(len(run) + streamCost); err != nil {
		return err
	}
	return putParcels(b.tx, packRun(run))
}

// spend counts work towards the transaction, and first begins a new one if that is full.
func (b *builder) spend(size int) error {
	if b.pending >= builderTxBytes {
		if err := b.commit(); err != nil {
			return err
		}
	}
	b.pending += size
	return nil
}

// commit ends the transaction, and begins the next.
func (b *builder) commit() error {
	if err := b.tx.Commit(); err != nil {
		return err
	}
	return b.begin()
}

func (b *builder) putHead(h Head) error {
	snapshot, err := h.snapshot()
	if err != nil {
		return err
	}
	packed(b.tx, headsBucket)
	return putHead(b.tx, h, snapshot)
}

// install builds a store and puts it in place of dir's, whole or not at all. The caller has the folder to itself.
func install(dir string, fill func(*builder) error) error {
	f, err := os.OpenFile(filepath.Join(dir, newFileName), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return orFull(err)
	}
	defer f.Close()
	if _, err = build(f, fill); err == nil {
		err = orFull(f.Sync())
	}
	if err == nil {
		err = os.Rename(f.Name(), filepath.Join(dir, FileName))
	}
	if err != nil {
		return errors.Join(err, removeNewFile(dir))
	}
	return syncPath(dir)
}

func removeNewFile(dir string) error {
	if err := os.Remove(filepath.Join(dir, newFileName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
