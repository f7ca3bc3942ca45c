package config

import (
	"os"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
)

// Attempt is as much of an agent as could be built.
type Attempt struct {
	Name, Kind string
	Agent      agent.Agent // nil if nothing could
	Errors     []error     // why not, or why it lacks some of its tool servers
}

// OpenEach is [Flags.Open] for "turnlog doctor": it goes on past what cannot be built.
// mistakes are those of the file that belong to none of the attempts. It may be called once.
func (f *Flags) OpenEach(host Host) (attempts []Attempt, mistakes []error) {
	for _, s := range f.chosen() {
		attempts = append(attempts, f.attempt(s, host))
	}
	if f.unread != nil {
		mistakes = []error{f.unread}
	} else if f.top != nil {
		mistakes = f.top.file.take("")
	}
	if len(mistakes) > 0 && len(f.flagSpecs())+len(f.specs) == 0 {
		return nil, mistakes // The demo agent is not what the file meant.
	}
	return attempts, mistakes
}

func (f *Flags) attempt(s spec, host Host) Attempt {
	a := Attempt{Name: s.name, Kind: s.kind}
	if s.table != nil {
		if a.Errors = s.table.file.take(s.table.name + "."); len(a.Errors) > 0 {
			return a
		}
	}
	for {
		opened, err := f.open(s, host)
		if err == nil {
			a.Agent = opened
			return a
		}
		a.Errors = append(a.Errors, s.locate(err))
		name := s.serverAtFault(err)
		if name == "" {
			return a
		}
		atFault := func(server agent.ToolServer) bool { return server.Name == name }
		s.chat.ToolServers = slices.DeleteFunc(slices.Clone(s.chat.ToolServers), atFault)
		s.acp.ToolServers = slices.DeleteFunc(slices.Clone(s.acp.ToolServers), atFault)
	}
}

// Value is a string that the operator has set.
type Value struct {
	Table string // the innermost one's name, such as "headers"
	Key   string
	Text  string // with its variables filled in; a list is joined by spaces
}

// Values are the strings of the file and the agents' flags, in no order. Any may hold a credential.
func (f *Flags) Values() []Value {
	values := []Value{{Key: "acp", Text: f.ACP}, {Key: "model_url", Text: f.ModelURL}, {Key: "ai_sdk", Text: f.AISDK}, {Key: "ag_ui", Text: f.AGUI}}
	if f.top == nil {
		return values
	}
	return appendValues(values, "", f.top.values)
}

func appendValues(values []Value, table string, entries map[string]any) []Value {
	lookUp := func(reference string) string { return os.Getenv(strings.Trim(reference, "${}")) }
	for key, value := range entries {
		switch value := value.(type) {
		case map[string]any:
			values = appendValues(values, key, value)
		case string:
			values = append(values, Value{table, key, variable.ReplaceAllStringFunc(value, lookUp)})
		case []any:
			words, _ := stringsOf(value)
			values = append(values, Value{table, key, strings.Join(words, " ")})
		}
	}
	return values
}
