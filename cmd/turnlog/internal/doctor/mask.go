package doctor

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
)

const (
	masked = "[masked]"

	pieceBytes  = 8 // so much of a secret is masked wherever it stands
	minEndBytes = 4 // and so much of its start or end, as a word
	minBytes    = 3 // a shorter value is no secret

	pathKeyBytes = 24 // a step of a URL's path that is this long may be a key
)

// secretName is the end of a name, such as that of a variable or a field, whose value is a secret.
const secretName = `(?i:key|token|secret|password|passwd|credentials?|signature|auth|authorization|cookie|(?:\b|_)(?:sig|pass|pat))`

var (
	isSecretName = regexp.MustCompile(secretName + `(_\d+|_ID)?$`).MatchString

	// labelled finds a secret by what stands before it. The first group is the secret.
	labelled = []*regexp.Regexp{
		regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`),
		regexp.MustCompile(`://([^\s/:@]{8,})@`),
		regexp.MustCompile(`(?:Bearer|bearer|Basic) +([\w.~+/=-]{8,})`),
		regexp.MustCompile(secretName + `=["']?([^\s"'&,;]+)`),
		regexp.MustCompile(secretName + `\\?["']? ?[:=] ?\\?["']([^"'\\\n]{4,})`),
		regexp.MustCompile(secretName + `: +([\w.~+/=-]*\d[\w.~+/=-]{4,})`),
		regexp.MustCompile(`(?:^|\s)--[\w-]*` + secretName + ` +["']?([^\s"'-][^\s"']{7,})`),
	}

	// shaped finds what looks like a key. The first group is the secret.
	shaped = []*regexp.Regexp{
		regexp.MustCompile(`\b((?:(?:sk|pk|rk|gsk|xai|hf|gh[opsur]|github_pat|glpat|xox[a-z])[-_]|AIza|AKIA|ASIA|eyJ)[\w.*…-]{8,})`),
		regexp.MustCompile(`(?i)\b([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\b`),
		regexp.MustCompile(`([\w-]+\*{3,}[\w-]*|\*{3,}[\w-]*\d[\w-]*)`), // as providers quote one
		regexp.MustCompile(`(?s)PRIVATE KEY-----(.*?)(?:-----END|$)`),
	}
	random = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	word   = regexp.MustCompile(`[\w-]+`)

	// A path, a URL or JSON may have a secret in it, but is not one as a whole.
	compound = regexp.MustCompile(`^(?:[/~.{]|\w+://)`)
	// standIn is a switch, or what a local model server takes in the place of a key.
	standIn = regexp.MustCompile(`^(?i:true|false|none|empty|dummy|ollama|application/json)$`)
)

// mask hides the secrets that it knows, whole or in part, and whatever looks like one.
type mask struct {
	secrets []string
	pieces  map[string]bool // every pieceBytes in a row of each
}

// newMask knows the given secrets, and those that it finds in the settings and the environment.
func newMask(secrets []string, values []config.Value, environ []string) *mask {
	m := &mask{pieces: map[string]bool{}}
	for _, secret := range secrets {
		if strings.HasPrefix(secret, "http://") || strings.HasPrefix(secret, "https://") { // as a webhook's address, whose scheme and host are everywhere else too
			m.learn(config.Value{Text: secret})
		} else {
			m.add(secret)
		}
	}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		values = append(values, config.Value{Key: name, Text: text})
	}
	for _, v := range values {
		m.learn(v)
	}
	return m
}

func (m *mask) learn(v config.Value) {
	for _, pattern := range labelled {
		for _, match := range pattern.FindAllStringSubmatch(v.Text, -1) {
			m.add(match[1])
		}
	}
	if u, err := url.Parse(v.Text); err == nil && u.Host != "" {
		for name, texts := range u.Query() {
			if name != "api-version" && len(texts[0]) >= pieceBytes {
				m.add(texts[0])
			}
		}
		for step := range strings.SplitSeq(u.Path, "/") {
			if len(step) >= pathKeyBytes {
				m.add(step)
			}
		}
	}
	switch {
	case v.Key == "key_env", v.Key == "tls_key", exists(v.Text): // A name or a path only leads to one.
	case v.Table == "headers":
		m.add(v.Text[strings.LastIndexByte(strings.TrimSpace(v.Text), ' ')+1:]) // without its scheme
	case isSecretName(v.Key) && v.Table != "tools":
		m.add(v.Text)
	case v.Table == "env" && len(v.Text) >= pieceBytes && !compound.MatchString(v.Text):
		m.add(v.Text)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil && filepath.IsAbs(path)
}

func (m *mask) add(secret string) {
	if secret = strings.TrimSpace(secret); standIn.MatchString(secret) {
		return
	}
	unescaped, _ := url.QueryUnescape(secret) // empty if it cannot be
	for _, form := range []string{secret, url.QueryEscape(secret), unescaped} {
		if len(form) < minBytes || slices.Contains(m.secrets, form) {
			continue
		}
		m.secrets = append(m.secrets, form)
		for i := 0; i+pieceBytes <= len(form); i++ {
			m.pieces[form[i:i+pieceBytes]] = true
		}
	}
}

func (m *mask) apply(text string) string {
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for i := 0; i+pieceBytes <= len(text); i++ {
		if m.pieces[text[i:i+pieceBytes]] {
			hide(i, i+pieceBytes)
		}
	}
	for _, secret := range m.secrets {
		if len(secret) < pieceBytes {
			for _, at := range wholeWord(secret).FindAllStringSubmatchIndex(text, -1) {
				hide(at[2], at[3])
			}
		}
	}
	for _, pattern := range slices.Concat(labelled, shaped) {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			hide(at[2], at[3])
		}
	}
	for _, at := range word.FindAllStringIndex(text, -1) {
		if w := text[at[0]:at[1]]; m.isEnd(w, text[at[1]:]) || isRandom(w) {
			hide(at[0], at[1])
		}
	}

	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(masked)
		}
	}
	return out.String()
}

func wholeWord(text string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|\W)(` + regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd")) + `)(?:\W|$)`)
}

// isEnd reports whether w is how a secret ends, or how one starts and is then cut short.
func (m *mask) isEnd(w, after string) bool {
	cutShort := strings.HasPrefix(after, "...") || strings.HasPrefix(after, "…") || strings.HasPrefix(after, "*")
	return len(w) >= minEndBytes && slices.ContainsFunc(m.secrets, func(secret string) bool {
		return strings.HasSuffix(secret, w) || cutShort && strings.HasPrefix(secret, w)
	})
}

// isRandom reports whether w has a long run that mixes letters and digits, as no word or model name does.
func isRandom(w string) bool {
	return slices.ContainsFunc(random.FindAllString(w, -1), func(run string) bool {
		return strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	})
}
