package highlight

import (
	"path"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// Language says how to read code. The zero value leaves it plain.
type Language struct{ lexer chroma.Lexer }

// names are the languages that are styled. Of two that claim a word, the first has it.
//
// A budget can stop a lexer only between tokens, so chroma's others are left out: some read all
// their text before the first token, and some hand it to whichever lexer the text itself names.
var names = strings.Fields(`bash c c++ c# clojure css dart diff docker elixir go graphql groovy haskell hcl html ini java
	javascript json kotlin lua make nix objective-c perl php powershell protobuf python r react ruby rust scala scss sql swift
	terraform toml typescript xml yaml zig`)

// languages are by name, alias, file name and "*.extension", in lower case. chroma's own search takes milliseconds for a miss.
var languages = func() map[string]Language {
	byWord := map[string]Language{}
	for _, name := range names {
		lexer := lexers.Get(name)
		config := lexer.Config()
		for _, words := range [][]string{{name}, config.Aliases, config.Filenames} {
			for _, word := range words {
				if word = strings.ToLower(word); byWord[word].lexer == nil {
					byWord[word] = Language{lexer}
				}
			}
		}
	}
	return byWord
}()

// Named returns the language that follows a code fence, such as "Python" or "py".
func Named(name string) Language {
	name = strings.ToLower(name)
	if language, ok := languages[name]; ok {
		return language
	}
	return languages["*."+name]
}

// OfFile returns the language of a file.
func OfFile(name string) Language {
	name = strings.ToLower(path.Base(name))
	if language, ok := languages["*"+path.Ext(name)]; ok {
		return language
	}
	return languages[name]
}
