package reader

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

const maxTitleRunes = 80

// titleOf is the first line of text that is not blank, cut to maxTitleRunes.
func titleOf(text string) string {
	text = trimmed(text)
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		text = strings.TrimSpace(text[:end])
	}
	return fmt.Sprintf("%.*s", maxTitleRunes, text)
}

func trimmed(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// textForTitle decodes as much of the text in stored blocks as settles their title.
func textForTitle(blocks []byte) string {
	for limit := 1 << 10; ; limit *= 8 {
		text, whole := startOfText(blocks, limit)
		if start := trimmed(text); whole || strings.ContainsAny(start, "\r\n") || utf8.RuneCountInString(start) > maxTitleRunes {
			return text
		}
	}
}

func startOfText(blocks []byte, limit int) (start string, whole bool) {
	var text strings.Builder
	for block := range jsonscan.Items(blocks) {
		if kind, _ := jsonscan.Start(jsonscan.Get(block, "type"), limit); kind != string(event.TextBlock) {
			continue
		}
		piece, whole := jsonscan.Start(jsonscan.Get(block, "Text"), limit)
		if text.WriteString(piece); !whole || text.Len() > limit {
			return text.String(), false
		}
	}
	return text.String(), true
}
