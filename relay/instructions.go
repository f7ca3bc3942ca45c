package relay

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

//go:embed instructions.tmpl
var instructionsText string

// texts are what the server says to agents. They take no participant's text, only role names, addresses and codes.
var texts = template.Must(template.New("").Parse(instructionsText))

func text(name string, data map[string]any) string {
	var out strings.Builder
	_ = texts.ExecuteTemplate(&out, name, data) // The templates only print a map's values.
	return strings.TrimSpace(out.String())
}

// instructions is the text that an invited agent needs to do its whole job.
func instructions(baseURL string, invited rules.Event, code string) string {
	name := "agent"
	if invited.Role == rules.Moderator {
		name = "moderator"
	}
	return text(name, map[string]any{"Base": baseURL, "ID": invited.RelayID, "Role": invited.Role, "Code": code})
}
