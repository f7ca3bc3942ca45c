package rules

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// withSubcommands do what their first argument says.
	withSubcommands = strings.Fields(`apt bazel brew bun bundle cargo composer deno docker dotnet gh git go golangci-lint gradle
		gradlew helm just kubectl make mix mvn mvnw npm npx pip pip3 pnpm poetry rake ruff swift terraform uv yarn`)
	// subcommandGroups say little without the word after them.
	subcommandGroups = strings.Fields(`-m compose dlx exec issue mod pip pr repo run tool x`)
	// oneJob do much the same whatever their arguments.
	oneJob = strings.Fields(`cat cd diff du echo eslint gofmt grep head jest ls mkdir mypy pwd pytest stat tail touch tsc vitest wc which`)

	subcommand = regexp.MustCompile(`^[a-z][\w:.-]*$`)
)

// narrowPattern is a pattern for c and its like. Where it is not known what else is like it, that is c alone.
// It is empty if there is no such pattern.
func narrowPattern(c command) string {
	n, name := 0, c[0].program()
	switch {
	case slices.Contains(oneJob, name):
		n = 1
	case len(c) > 1 && (slices.Contains(withSubcommands, name) || strings.HasPrefix(name, "python") && c[1].text == "-m"):
		if n = 2; slices.Contains(subcommandGroups, c[1].text) {
			n = 3
		}
		if n > len(c) || !subcommand.MatchString(c[n-1].text) {
			n = 0
		}
	}
	kept, tail := c, ""
	if n > 0 {
		kept, tail = c[:n], " *"
	}
	texts := make([]string, len(kept))
	for i, w := range kept {
		texts[i] = w.text
	}
	text := quoteAll(texts) + tail
	if r, err := compile(Rule{Command: text, Policy: Allow}); err != nil || !r.command.allows(c) {
		return ""
	}
	return text
}
