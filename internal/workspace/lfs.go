package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// withoutFetchedLFS drops the paths whose file is what its Git LFS pointer in the index stands for. As no filter
// is run, git would take each such file for changed whenever it doubts the index, as just after a setup fetched it.
func (s *scratch) withoutFetchedLFS(ctx context.Context, changed []string) ([]string, error) {
	if len(changed) == 0 {
		return nil, nil
	}
	out, _, err := s.exchange(ctx, nulEnded(changed), maxOutputBytes, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, err
	}
	fetched := map[string]bool{}
	for rest := fields(out); len(rest) >= 3 && ctx.Err() == nil; rest = rest[3:] { // a path, "filter" and its value
		if path := rest[0]; rest[2] == "lfs" {
			// A file that cannot be compared counts as changed.
			pointer, _, err := s.exchange(ctx, "", maxPointerBytes, "cat-file", "blob", ":0:"+path)
			fetched[path] = err == nil && isPointerTo(ctx, pointer, filepath.Join(s.dir, path))
		}
	}
	return slices.DeleteFunc(changed, func(path string) bool { return fetched[path] }), ctx.Err()
}

const maxPointerBytes = 1024

func isPointerTo(ctx context.Context, pointer, path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || !strings.HasSuffix(pointer, fmt.Sprintf("\nsize %d\n", info.Size())) {
		return false
	}
	sum := sha256.New()
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(sum, file, 16<<20)
	}
	return errors.Is(err, io.EOF) && strings.Contains(pointer, fmt.Sprintf("\noid sha256:%x\n", sum.Sum(nil)))
}
