// Package config reads the config file of "turnlog serve", and builds the agents that it and the flags name.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const maxFileBytes = 1 << 20

// file is a config file, and the mistakes found in it so far.
type file struct {
	path     string
	places   map[string]unstable.Position // of each key, by its dotted name
	mistakes []mistake
}

type mistake struct {
	line      int
	key, text string // the key is dotted
}

// readFile returns the file's top table.
func readFile(path string) (*table, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the config file: %w", err)
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the config file: %w", err)
	case len(data) > maxFileBytes:
		return nil, fmt.Errorf("%s: a config file is at most 1 MiB", path)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s: this is not UTF-8 text, which TOML must be", path)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))

	f := &file{path: path}
	var values map[string]any
	if err := toml.Unmarshal(data, &values); err != nil {
		return nil, f.syntaxError(data, err)
	}
	f.places, _ = locate(data)
	return &table{file: f, values: values}, nil
}

var keyOfLine = regexp.MustCompile(`^\s*([\w.-]+)\s*[=:]`)

// syntaxError names the line and, if it has one, its key. It quotes no value, which could be a secret.
func (f *file) syntaxError(data []byte, err error) error {
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	line, _ := syntax.Position()
	lines := bytes.SplitAfter(data, []byte("\n"))
	where := fmt.Sprintf("%s:%d", f.path, line)
	if match := keyOfLine.FindSubmatch(lines[min(line, len(lines))-1]); match != nil {
		_, parent := locate(bytes.Join(lines[:line-1], nil))
		where += ": " + strings.TrimPrefix(parent+"."+string(match[1]), ".")
	}
	return fmt.Errorf("%s: not valid TOML: %s", where, strings.TrimPrefix(err.Error(), "toml: "))
}

// locate finds where each key is first written, and which table is open at the end.
func locate(data []byte) (places map[string]unstable.Position, parent string) {
	places = map[string]unstable.Position{}
	var parser unstable.Parser
	at := unstable.Position{Line: 1}
	advance := func(to *unstable.Node) {
		offset := int(to.Raw.Offset)
		at.Line, at.Offset = at.Line+bytes.Count(data[at.Offset:offset], []byte("\n")), offset
	}
	lengths := map[string]int{} // of the arrays of tables
	var visit func(node *unstable.Node, name string) string
	var visitValue func(value *unstable.Node, name string)
	visitValue = func(value *unstable.Node, name string) {
		for n, children := 1, value.Children(); children.Next(); n++ {
			switch child := children.Node(); {
			case value.Kind == unstable.InlineTable:
				visit(child, name)
			case value.Kind == unstable.Array && child.Kind == unstable.InlineTable:
				advance(child)
				places[numbered(name, n)] = at
				visitValue(child, numbered(name, n))
			}
		}
	}
	visit = func(node *unstable.Node, name string) string {
		for keys := node.Key(); keys.Next(); {
			advance(keys.Node())
			name = dotted(name, string(keys.Node().Data))
			places[name] = cmp.Or(places[name], at)
		}
		switch node.Kind {
		case unstable.ArrayTable:
			lengths[name]++
			name = numbered(name, lengths[name])
			places[name] = at
		case unstable.KeyValue:
			visitValue(node.Value(), name)
		}
		return name
	}
	for parser.Reset(data); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(node, parent)
		} else {
			parent = visit(node, "")
		}
	}
	return places, parent
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

// dotted names a key of a table as TOML would.
func dotted(table, key string) string {
	if !bareKey.MatchString(key) {
		key = strconv.Quote(key)
	}
	if table == "" {
		return key
	}
	return table + "." + key
}

// numbered names a table of an array.
func numbered(array string, n int) string { return fmt.Sprintf("%s[%d]", array, n) }

// resolve makes a path absolute. A relative one starts at the file's folder. ~/ is the account's
// folder whatever $HOME says, as in the flags: to change that would move an existing store.
func (f *file) resolve(path string) string {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		path = filepath.Join(filepath.Dir(f.path), path)
	}
	return kong.ExpandPath(path)
}

// err takes all the mistakes, one a line, or is nil.
func (f *file) err() error { return errors.Join(f.take("")...) }

// take removes and returns the mistakes whose keys start with prefix, in the order of their lines.
func (f *file) take(prefix string) (taken []error) {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return a.line - b.line })
	var others []mistake
	for _, m := range f.mistakes {
		if strings.HasPrefix(m.key, prefix) {
			taken = append(taken, f.describe(m))
		} else {
			others = append(others, m)
		}
	}
	f.mistakes = others
	return taken
}

func (f *file) describe(m mistake) error {
	return fmt.Errorf("%s:%d: %s: %s", f.path, m.line, m.key, m.text)
}
