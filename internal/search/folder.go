package search

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sys/unix"

	"github.com/turnlog/turnlog/internal/commits"
)

const (
	folderName   = "search"
	manifestName = "manifest"
	// formatVersion changes with anything that changes the terms of a text, or the files. An index of another version is built again.
	formatVersion = 2
)

// Remove deletes the index in a store's folder, which no server may have open.
func Remove(storeDir string) error { return folderOf(storeDir).removeAllBut() }

// folder holds a file for each segment, and a manifest that names them.
type folder string

func folderOf(storeDir string) folder { return folder(filepath.Join(storeDir, folderName)) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// manifest is stored as JSON, followed by its checksum.
type manifest struct {
	Version int
	Cursor  commits.Cursor // The files have all that comes before it.
	// Seen is the feed's end when the manifest was written. Deletions up to
	// there may have shaped the files, which are wrong for a store that lacks those.
	Seen  commits.Cursor
	Files []manifestEntry
	Gaps  gaps `json:",omitempty"`
}

type manifestEntry struct {
	Name string
	Sum  uint32
	Dead []byte
}

// file is a segment's file, as it was when its checksum was taken.
type file struct {
	path string
	sum  uint32
	info fs.FileInfo
}

func measure(ctx context.Context, path string) (*file, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	info, err := in.Stat()
	sum := crc32.NewIEEE()
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(sum, in, 4<<20)
	}
	if errors.Is(err, io.EOF) {
		return &file{path, sum.Sum32(), info}, nil
	}
	return nil, errors.Join(err, ctx.Err())
}

// checkUntouched is quick enough to come before every use of a file. A segment in memory passes.
func (f *file) checkUntouched() error {
	if f == nil {
		return nil
	}
	info, err := os.Stat(f.path)
	if err == nil && (info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())) {
		err = fmt.Errorf("%s has changed", f.path)
	}
	return damaged(err)
}

// verify reads a whole file.
func verify(ctx context.Context, path string, sum uint32) (*file, error) {
	f, err := measure(ctx, path)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil && f.sum != sum:
		err = fmt.Errorf("%s fails its checksum", path)
	}
	return f, damaged(err)
}

func (f *file) open(dead *roaring.Bitmap) (segment, error) {
	data, err := library.Open(f.path)
	return segment{data: data, size: f.info.Size(), file: f, dead: dead}, err
}

// load opens the saved index if it is whole, and of this feed. A folder with no manifest has an empty one.
func (f folder) load(ctx context.Context, feed commits.Feed) (saved contents, err error) {
	m, err := f.readManifest()
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, nil
	}
	if err = cmp.Or(damaged(err), feed.Check(m.Cursor), feed.Check(m.Seen)); err != nil {
		return contents{}, err
	}
	for _, entry := range m.Files {
		s, err := f.loadSegment(ctx, entry)
		if err != nil {
			saved.release()
			return contents{}, err
		}
		saved.segments = append(saved.segments, s)
	}
	saved.cursor, saved.gaps = m.Cursor, m.Gaps
	return saved, nil
}

func (f folder) loadSegment(ctx context.Context, entry manifestEntry) (segment, error) {
	file, err := verify(ctx, f.path(entry.Name), entry.Sum)
	if err != nil {
		return segment{}, err
	}
	dead := roaring.New()
	if err := dead.UnmarshalBinary(entry.Dead); err != nil {
		return segment{}, damaged(err)
	}
	s, err := file.open(dead)
	return s, damaged(err)
}

func (f folder) readManifest() (m manifest, err error) {
	sealed, err := os.ReadFile(f.path(manifestName))
	if err != nil {
		return m, err
	}
	end := len(sealed) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(sealed[:end]) != binary.BigEndian.Uint32(sealed[end:]) {
		return m, errors.New("its manifest fails its checksum")
	}
	if err = json.Unmarshal(sealed[:end], &m); err == nil && m.Version != formatVersion {
		err = errors.New("it is from another version of Turnlog")
	}
	return m, err
}

// save writes a manifest for the files among the segments, and removes all others. The
// folder is not synced: if a power cut leaves an older manifest, its files are missed.
func (f folder) save(c contents, cursor, seen commits.Cursor) error {
	m, names := manifest{Version: formatVersion, Cursor: cursor, Seen: seen, Gaps: c.gaps}, []string{manifestName}
	for _, s := range c.segments {
		if s.file == nil {
			continue
		}
		dead, err := s.dead.ToBytes()
		if err != nil {
			return err
		}
		name := filepath.Base(s.file.path)
		m.Files, names = append(m.Files, manifestEntry{name, s.file.sum, dead}), append(names, name)
	}
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path, err := f.newPath(0) // It is small, and the files that were merged go only once it is written.
	if err == nil {
		err = writeSynced(path, binary.BigEndian.AppendUint32(text, crc32.ChecksumIEEE(text)))
	}
	if err == nil {
		err = os.Rename(path, f.path(manifestName))
	}
	if err != nil {
		return err
	}
	return f.removeAllBut(names...)
}

func writeSynced(path string, data []byte) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	if err = errors.Join(err, out.Chmod(0o600), out.Sync(), out.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

const fileSuffix = ".zap"

// newPath names a new file, if the disk has so many bytes free.
func (f folder) newPath(room int64) (string, error) {
	if err := os.Mkdir(string(f), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(string(f), &disk); err != nil {
		return "", err
	}
	if disk.Bavail*uint64(disk.Bsize) < uint64(room) {
		return "", errors.New("the disk is nearly full")
	}
	return f.path(rand.Text() + fileSuffix), nil
}

// removeAllBut removes only what an index writes, since the folder may have been there before, with someone's own files.
func (f folder) removeAllBut(names ...string) error {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	for _, entry := range entries {
		if name := entry.Name(); (name == manifestName || filepath.Ext(name) == fileSuffix) && !slices.Contains(names, name) {
			err = errors.Join(err, os.Remove(f.path(name)))
		}
	}
	return err
}
