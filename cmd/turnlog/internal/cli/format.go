package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

const previewRunes = 100

func printLine(text string) error {
	_, err := fmt.Println(Safe(text))
	return err
}

// Hint tells a person something on standard error, where it does not disturb a script.
func Hint(format string, args ...any) { fmt.Fprintln(os.Stderr, Safe(fmt.Sprintf(format, args...))) }

// PrintTable writes rows to standard output in columns, with each cell made safe.
func PrintTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = SafeLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func printEachJSON[T any](items []T) error {
	for _, item := range items {
		if err := PrintJSON(item); err != nil {
			return err
		}
	}
	return nil
}

// short is enough of an id to name it.
func short(id uuid.UUID) string { return id.String()[:8] }

// preview is the start of text, on one line.
func preview(text string) string {
	if text = SafeLine(text); utf8.RuneCountInString(text) > previewRunes {
		return fmt.Sprintf("%.*s…", previewRunes, text)
	}
	return text
}

// Indented sets someone's text off, so that none of its lines can pose as ours.
func Indented(prefix, text string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\n", "\n"+prefix)
}

// Ago says roughly how long ago t was, such as "5m ago".
func Ago(t time.Time) string {
	const day = 24 * time.Hour
	switch since := max(time.Since(t), 0); {
	case since < time.Minute:
		return fmt.Sprintf("%ds ago", since/time.Second)
	case since < time.Hour:
		return fmt.Sprintf("%dm ago", since/time.Minute)
	case since < 2*day:
		return fmt.Sprintf("%dh ago", since/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", since/day)
	}
}

// count is a number with its noun, such as "1 turn" or "2 turns".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
