package config

import (
	"errors"
	"strings"
	"unicode"
)

// splitWords splits a command line as a shell would, by spaces, quotes and backslashes. It expands nothing.
func splitWords(line string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	var inWord, escaped bool
	for _, r := range line {
		switch {
		case escaped:
			if quote == '"' && !strings.ContainsRune(`"\$`, r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			inWord, quote = true, r
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 || escaped {
		return nil, errors.New("has an open quote, or ends in a backslash")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}
