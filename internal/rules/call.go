package rules

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The kinds of tool that rules know something about. They are ACP's.
const (
	kindExecute = "execute"
	kindRead    = "read"
	kindEdit    = "edit"
	kindDelete  = "delete"
	kindMove    = "move"
	kindSearch  = "search"
)

// Call is what a tool call is about to do, as far as that is known.
type Call struct {
	Tool string
	// Kind is set if it is known what the tool does, such as "execute" or "edit". Without one, the other
	// fields are guesses from the names of its arguments, so only a rule that names the tool can allow it.
	Kind    string
	Command string   // a shell line
	Dir     string   // where that runs; the session's folder if empty
	Paths   []string // the files that it touches
	// Incomplete says that it does more than Command and Paths tell, so that they cannot allow it.
	Incomplete bool
	// Further says that it asks for something beside running its tool, which its Kind therefore cannot allow.
	Further bool
	// Unreported says that its arguments are never known, so that it may meet any guard that names its tool.
	Unreported bool
	// Server is set if it is only known that Tool is one of this MCP server's.
	Server string
	// Moved says that an earlier command may have left the shell in another folder than Dir.
	Moved bool
}

// MayLeave reports whether a shell that starts the call's command in folder may end it in another.
func (c Call) MayLeave(folder string) bool {
	t := newTrial(c, folder)
	return t.script != nil && (t.script.isFull() || slices.ContainsFunc(t.script.seen, func(each command) bool {
		to, changes := each.changesDir()
		return changes && (to == "" || !slices.Equal(locate(t.folder, to), place{t.folder}))
	}))
}

// IsShell reports whether the call is surely, or to all appearances, its Command.
func (c Call) IsShell() bool { return c.Command != "" && (c.Kind == kindExecute || !c.Incomplete) }

// The names of arguments, as [plainKey] spells them.
var (
	commandKeys = []string{"command", "cmd", "commandline", "argv"}
	dirKeys     = []string{"cwd", "workdir", "workingdir", "workingdirectory", "dir", "directory", "dirpath"}
	// harmlessKeys change nothing about what a command does.
	harmlessKeys = []string{
		"description", "justification", "reason", "timeout", "timeoutms", "timeoutseconds", "background", "isbackground", "runinbackground",
	}
	globKeys  = []string{"pattern", "glob", "include"}
	leavesDir = regexp.MustCompile(`(^|[{,])[/~]|\.\.[/,}]`)
	pathKey   = regexp.MustCompile(`(path|file|filename|dir|directory|folder)s?$|^(source|destination|src|dst|dest)s?$`)
)

var keyMarks = strings.NewReplacer("_", "", "-", "")

func plainKey(key string) string { return keyMarks.Replace(strings.ToLower(key)) }

// Describe reads a call's command and paths from its arguments, by their usual names.
func Describe(arguments json.RawMessage) (call Call) {
	var lines []string
	var unknown bool
	seen := map[string]bool{}
	// Key by key, because programs disagree on which of two values of one key counts.
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return Call{Incomplete: open != nil}
	}
	var args []string
	for decoder.More() {
		token, _ := decoder.Token()
		name, _ := token.(string)
		var value any
		if decoder.Decode(&value) != nil {
			return Call{Incomplete: true}
		}
		key := plainKey(name)
		call.Incomplete, seen[key] = call.Incomplete || seen[key], true
		call.Paths = appendPaths(call.Paths, key, value)
		switch text, isText := value.(string); {
		case value == nil || value == false || value == "" || slices.Contains(harmlessKeys, key):
		case slices.Contains(commandKeys, key) && lineOf(value) != "":
			lines = append(lines, lineOf(value))
		case slices.Contains(dirKeys, key) && isText && call.Dir == "":
			call.Dir = text
		case slices.Contains(globKeys, key) && leavesDir.MatchString(text):
			call.Incomplete = true
		case slices.Contains(commandKeys, key):
			call.Incomplete = true
		case key == "args" || key == "arguments":
			args, _ = wordsOf(value)
			fallthrough
		default:
			unknown = true
		}
	}
	if len(lines) == 0 {
		call.Dir = ""
		return call
	}
	call.Command = strings.Join(lines, "\n")
	if len(args) > 0 {
		call.Command += " " + quoteAll(args)
	}
	call.Incomplete = call.Incomplete || unknown || len(lines) > 1
	return call
}

func appendPaths(paths []string, key string, value any) []string {
	switch v := value.(type) {
	case string:
		if v != "" && pathKey.MatchString(key) {
			paths = append(paths, v)
		}
	case []any:
		for _, item := range v {
			paths = appendPaths(paths, key, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			paths = appendPaths(paths, plainKey(name), v[name])
		}
	}
	return paths
}

// lineOf returns the shell line of a command that is given as one, or as a list of words.
func lineOf(command any) string {
	if line, ok := command.(string); ok {
		return line
	}
	list, ok := wordsOf(command)
	if !ok {
		return ""
	}
	if line, ok := wrappedLine(literal(list)); ok {
		return line
	}
	return quoteAll(list)
}

func wordsOf(value any) (list []string, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		text, isText := item.(string)
		list, ok = append(list, text), ok && isText
	}
	return list, ok
}
