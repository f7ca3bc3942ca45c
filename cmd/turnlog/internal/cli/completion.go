package cli

import (
	"context"
	"embed"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// scripts know nothing of the commands. At each Tab they run "turnlog __complete".
//
//go:embed completion
var scripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (completionCommand) Help() string {
	return `Tab then completes commands and flags and, from the server, session ids, gates, agents and webhooks.

Examples:

  eval "$(turnlog completion bash)"    # in ~/.bashrc
  eval "$(turnlog completion zsh)"     # in ~/.zshrc, after compinit
  turnlog completion fish | source     # in ~/.config/fish/config.fish`
}

func (c *completionCommand) Run() error {
	script, err := scripts.ReadFile("completion/" + c.Shell)
	if err == nil {
		_, err = os.Stdout.Write(script)
	}
	return err
}

// completeCommand prints what the last word could become, each with a tab and a description. If it prints nothing, the shell offers files.
type completeCommand struct {
	Words []string `arg:"" help:"The command line after the program's name, up to the cursor."`
}

// offer is one way to finish a word.
type offer struct{ word, about string }

// needsNoQuotes holds for every offer, so that what a server says cannot become shell text.
var needsNoQuotes = regexp.MustCompile(`^[\w.=-]+$`).MatchString

func (c *completeCommand) Run(ctx context.Context, parsed *kong.Context) error {
	line, last := partialLine{command: parsed.Model.Node, given: map[string]string{}}, c.Words[len(c.Words)-1]
	for _, word := range c.Words[:len(c.Words)-1] {
		line.take(word)
	}
	for _, o := range line.offers(ctx, last) {
		if strings.HasPrefix(o.word, last) && needsNoQuotes(o.word) {
			fmt.Println(strings.TrimSpace(o.word + "\t" + SafeLine(o.about)))
		}
	}
	return nil
}

// partialLine is a command line as far as it is typed, which the parser itself would refuse.
type partialLine struct {
	command   *kong.Node
	arguments int               // how many it has
	awaiting  *kong.Flag        // the next word is its value
	flagsOver bool              // after --
	given     map[string]string // the values of flags
}

func (l *partialLine) take(word string) {
	switch name, value, hasValue := strings.Cut(word, "="); {
	case l.awaiting != nil:
		l.given[l.awaiting.Name], l.awaiting = word, nil
	case word == "--" && !l.flagsOver:
		l.flagsOver = true
	case strings.HasPrefix(word, "-") && word != "-" && !l.flagsOver:
		if flag := l.flag(name); flag != nil && hasValue {
			l.given[flag.Name] = value
		} else if flag != nil && !flag.IsBool() {
			l.awaiting = flag
		}
	case word == "help" && l.command.Parent == nil:
	default:
		isNamed := func(n *kong.Node) bool { return n.Name == word || slices.Contains(n.Aliases, word) }
		if i := slices.IndexFunc(l.command.Children, isNamed); i >= 0 {
			l.command = l.command.Children[i]
		} else {
			l.arguments++
		}
	}
}

func (l *partialLine) flags() []*kong.Flag { return slices.Concat(l.command.AllFlags(true)...) }

// flag finds one by a word such as --wait or -n, or returns nil.
func (l *partialLine) flag(word string) *kong.Flag {
	for _, flag := range l.flags() {
		if word == "--"+flag.Name || word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

// offers may include some that do not start with last.
func (l *partialLine) offers(ctx context.Context, last string) (offers []offer) {
	name, value, hasValue := strings.Cut(last, "=")
	switch places := l.command.Positional; {
	case l.awaiting != nil:
		return l.values(ctx, l.awaiting.Value, last)
	case hasValue && !l.flagsOver && l.flag(name) != nil:
		for _, o := range l.values(ctx, l.flag(name).Value, value) {
			offers = append(offers, offer{name + "=" + o.word, o.about})
		}
	case strings.HasPrefix(last, "-") && !l.flagsOver:
		for _, flag := range l.flags() {
			offers = append(offers, offer{"--" + flag.Name, flag.Help})
		}
	case l.arguments < len(places):
		return l.values(ctx, places[l.arguments], last)
	case len(places) > 0 && places[len(places)-1].IsCumulative():
		return l.values(ctx, places[len(places)-1], last)
	case l.arguments == 0:
		for _, child := range l.command.Children {
			if !child.Hidden {
				offers = append(offers, offer{child.Name, child.Help})
			}
		}
	}
	return offers
}
