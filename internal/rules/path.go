package rules

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/turnlog/turnlog/internal/home"
)

const (
	maxPaths     = 1024 // that are looked at for one call
	maxPathBytes = 4096
	maxPathDepth = 256
	maxLinks     = 40 // in one path, as on Linux
)

// pathPattern is a glob below the session's folder or, if it is absolute, below the root.
type pathPattern struct{ glob string }

func readPathPattern(text string) (*pathPattern, error) {
	glob := home.Expand(strings.TrimSpace(text))
	switch {
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return nil, errors.New("cannot have ..; write a path outside the session's folder from / or ~/")
	case strings.Contains(glob, `\`):
		return nil, errors.New("must have / between folders")
	case strings.HasPrefix(glob, "!"):
		return nil, errors.New("cannot start with !; make the exception a rule of its own, with ask or deny")
	case glob == "" || !doublestar.ValidatePattern(glob):
		return nil, errors.New(`is not a pattern such as "docs/**" or "**/*.md"`)
	case strings.HasSuffix(glob, "/"):
		glob += "**"
	}
	return &pathPattern{filepath.Clean(glob)}, nil
}

// place is the files that a path may mean. Tools differ in whether they follow a last
// link, and in whether .. leaves a link or its target. It is empty if that cannot be told.
type place []string

// locate reads path from the folder dir.
func locate(dir, path string) place {
	if len(path) > maxPathBytes || strings.Count(path, "/") > maxPathDepth || strings.ContainsRune(path, 0) {
		return nil
	}
	written := []string{path}
	if other := home.Expand(strings.TrimPrefix(path, "file://")); other != path {
		written = append(written, other)
	}
	var all place
	for _, path := range written {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		clean := filepath.Clean(path)
		parent, asCleaned, asWritten := resolve(filepath.Dir(clean)), resolve(clean), resolve(path)
		if parent == "" || asCleaned == "" || asWritten == "" {
			return nil
		}
		all = append(all, clean, filepath.Join(parent, filepath.Base(clean)), asCleaned, asWritten)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// resolve follows the links of an absolute path, or returns "" if they loop. Unlike
// [filepath.EvalSymlinks] it takes a file that does not exist yet, and a link to one.
func resolve(path string) string {
	done, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return ""
		}
		if filepath.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done
}

// below returns the part of path that is inside dir, which is "." for dir itself.
func below(dir, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

func (p place) isInside(folder string) bool {
	return len(p) > 0 && !slices.ContainsFunc(p, func(file string) bool { _, ok := below(folder, file); return !ok })
}

// bases returns the folder at which the pattern's wildcards begin, before and after its links are followed, and the rest of it.
func (p *pathPattern) bases(folder string) (bases []string, rest string) {
	base, rest := doublestar.SplitPattern(p.glob)
	if !filepath.IsAbs(base) {
		base = filepath.Join(folder, base)
	}
	return []string{base, resolve(base)}, rest
}

// allows reports whether every file that the path may mean matches.
func (p *pathPattern) allows(folder string, at place) bool {
	bases, glob := []string{folder}, p.glob // A link in the folder is the agent's to change, so it leads nowhere.
	if filepath.IsAbs(glob) {
		bases, glob = p.bases(folder)
	}
	return len(at) > 0 && !slices.ContainsFunc(at, func(file string) bool {
		return !slices.ContainsFunc(bases, func(base string) bool {
			rest, ok := below(base, file)
			return ok && doublestar.MatchUnvalidated(glob, rest)
		})
	})
}

// guards is how a guard reads the pattern: in any letter case, with all that is below a match,
// and anywhere if it starts with **. A folder that may hold a match is a maybe if it counts whole.
func (p *pathPattern) guards(folder string, places []place, whole bool) (m match) {
	bases, glob := p.bases(folder)
	if glob = strings.ToLower(glob); strings.HasPrefix(p.glob, "**") {
		bases = []string{"/"}
	}
	for _, at := range places {
		m = max(m, matchIf(len(at) == 0, maybe))
		for _, file := range at {
			for _, base := range bases {
				rest, isBelow := below(strings.ToLower(base), strings.ToLower(file))
				if isBelow && doublestar.MatchUnvalidated(glob+"/**", rest) || isBelow && doublestar.MatchUnvalidated(glob, rest) {
					return yes
				}
				_, isAbove := below(strings.ToLower(file), strings.ToLower(base))
				if whole && (isAbove || isBelow && strings.Contains(glob, "/")) && isFolder(file) {
					m = maybe
				}
			}
		}
	}
	return m
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
