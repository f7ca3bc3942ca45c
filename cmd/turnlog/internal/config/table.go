package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// table reads the values of a TOML table. A missing value reads as zero. So does a
// wrong one, which is noted as a mistake, so that one run reports them all.
type table struct {
	file   *file
	name   string // dotted
	values map[string]any
	known  []string // the keys that were asked for
	wrong  []string // those that have a mistake
}

// fail notes a key's first mistake.
func (t *table) fail(key, format string, args ...any) {
	if slices.Contains(t.wrong, key) {
		return
	}
	t.wrong = append(t.wrong, key)
	t.file.mistakes = append(t.file.mistakes, t.mistakeAt(key, fmt.Sprintf(format, args...)))
}

// mistakeAt is at the key's line or, if the key is missing, at its table's.
func (t *table) mistakeAt(key, text string) mistake {
	name := dotted(t.name, key)
	return mistake{cmp.Or(t.file.places[name].Line, t.file.places[t.name].Line, 1), name, text}
}

// keys are in the order of the file.
func (t *table) keys() []string {
	return slices.SortedFunc(maps.Keys(t.values), func(a, b string) int {
		return t.file.places[dotted(t.name, a)].Offset - t.file.places[dotted(t.name, b)].Offset
	})
}

func (t *table) has(key string) bool { return t.values[key] != nil }

func (t *table) require(keys ...string) {
	for _, key := range keys {
		if !t.has(key) || t.values[key] == "" {
			t.fail(key, "is required")
		}
	}
}

// refuseOthers makes a mistake of each key that nobody has asked for.
func (t *table) refuseOthers() {
	for _, key := range t.keys() {
		if !slices.Contains(t.known, key) {
			t.fail(key, "unknown key; the keys here are %s", strings.Join(t.known, ", "))
		}
	}
}

func get[T any](t *table, key, want string) (value T, ok bool) {
	t.known = append(t.known, key)
	value, ok = t.values[key].(T)
	if !ok && t.has(key) {
		t.fail(key, "must be %s", want)
	}
	return value, ok
}

func (t *table) table(key string) *table {
	values, _ := get[map[string]any](t, key, "a table, such as ["+dotted(t.name, key)+"]")
	return &table{file: t.file, name: dotted(t.name, key), values: values}
}

// tables reads an array of tables. They are named by their number, from 1.
func (t *table) tables(key string) (all []*table) {
	name := dotted(t.name, key)
	want := "a list of tables, each under its own [[" + name + "]]"
	items, _ := get[[]any](t, key, want)
	for i, item := range items {
		values, ok := item.(map[string]any)
		if !ok {
			t.fail(key, "must be %s", want)
			return nil
		}
		all = append(all, &table{file: t.file, name: numbered(name, i+1), values: values})
	}
	return all
}

func (t *table) text(key string) string {
	text, _ := get[string](t, key, "a string in quotes")
	return text
}

func (t *table) boolean(key string, fallback bool) bool {
	if value, ok := get[bool](t, key, "true or false, without quotes"); ok {
		return value
	}
	return fallback
}

func (t *table) oneOf(key string, choices ...string) string {
	text := strings.ToLower(t.text(key))
	if t.has(key) && !slices.Contains(choices, text) {
		t.fail(key, "must be one of %s", strings.Join(choices, ", "))
		return ""
	}
	return text
}

func (t *table) number(key string, least, most int64) int {
	want := fmt.Sprintf("a whole number from %d to %d, without quotes", least, most)
	n, ok := get[int64](t, key, want)
	if ok && (n < least || n > most) {
		t.fail(key, "must be %s", want)
	}
	return int(n)
}

func (t *table) duration(key string) time.Duration {
	const want = `a duration above zero, such as "90s" or "5m"`
	text, ok := get[string](t, key, want)
	d, err := time.ParseDuration(text)
	if ok && (err != nil || d <= 0) {
		t.fail(key, "must be %s", want)
	}
	return d
}

func (t *table) url(key string) string {
	text := strings.TrimSpace(t.text(key))
	if u, err := url.Parse(text); t.has(key) && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		t.fail(key, "must be a URL that starts with http:// or https://")
	}
	return text
}

func (t *table) folder(key string) string {
	path := t.text(key)
	if path == "" {
		return ""
	}
	return t.existingFolder(key, path)
}

func (t *table) existingFolder(key, path string) string {
	path = t.file.resolve(path)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		t.fail(key, "there is no folder %q", path)
	}
	return path
}

// command reads a program and its arguments, from a list or a line.
func (t *table) command(key string) []string {
	value, ok := get[any](t, key, "")
	if !ok {
		return nil
	}
	words, ok := stringsOf(value)
	if line, isLine := value.(string); isLine {
		var err error
		if words, err = splitWords(line); err != nil {
			t.fail(key, "%v", err)
		}
	} else if !ok {
		t.fail(key, "must be a string, or a list of strings")
	}
	if len(words) == 0 || words[0] == "" {
		t.fail(key, "must name a program")
	} else if strings.Contains(words[0], "/") {
		words[0] = t.file.resolve(words[0])
	}
	return words
}

// list is nil only if the key is missing.
func (t *table) list(key string) []string {
	value, isSet := get[any](t, key, "")
	if !isSet {
		return nil
	}
	all, isList := stringsOf(value)
	if !isList {
		t.fail(key, "must be a list of strings")
	}
	return append([]string{}, all...)
}

// decimalOf takes a number with or without a point.
func decimalOf(value any) (decimal float64, ok bool) {
	if whole, ok := value.(int64); ok {
		return float64(whole), true
	}
	decimal, ok = value.(float64)
	return decimal, ok
}

func stringsOf(value any) (all []string, ok bool) {
	list, ok := value.([]any)
	for _, item := range list {
		text, isText := item.(string)
		all, ok = append(all, text), ok && isText
	}
	return all, ok
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// expanded reads a string in which ${NAME} stands for a variable, and also returns the variables' values.
func (t *table) expanded(key string) (text string, used []string) {
	text = variable.ReplaceAllStringFunc(t.text(key), func(reference string) string {
		name := strings.Trim(reference, "${}")
		value, ok := os.LookupEnv(name)
		if !ok {
			t.fail(key, "the variable %s is not set", name)
		}
		used = append(used, value)
		return value
	})
	return text, used
}
