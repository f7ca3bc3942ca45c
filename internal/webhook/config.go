package webhook

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// The events that a hook can ask for.
const (
	gateOpened      = "gate.opened"
	gateResolved    = "gate.resolved"
	turnDone        = "turn.done"
	turnFailed      = "turn.failed"
	turnInterrupted = "turn.interrupted"
	relayNeedsOwner = "relay.needs_owner"
	relayReady      = "relay.ready"
)

// testEvent is sent only on request.
const testEvent = "webhook.test"

// MaxHooks is the most that a server has.
const MaxHooks = 64

var (
	allEvents = []string{gateOpened, gateResolved, turnDone, turnFailed, turnInterrupted, relayNeedsOwner, relayReady}

	plainName  = regexp.MustCompile(`^[\w-]{1,64}$`)
	headerName = regexp.MustCompile(`^[\w.-]+$`)
)

// Config describes one hook. The root package's Webhook converts to it, and explains the fields.
type Config struct {
	Name    string
	URL     string
	Format  string
	Events  []string
	Secret  string
	Headers map[string]string
}

// Mistake is what is wrong with one field of a [Config]. It quotes no address and no secret.
type Mistake struct {
	Field string // in lower case
	Text  string
}

// Mistakes lists all that keeps c from being used.
func (c Config) Mistakes() (all []Mistake) {
	note := func(field, format string, args ...any) {
		all = append(all, Mistake{field, fmt.Sprintf(format, args...)})
	}
	if !plainName.MatchString(c.Name) {
		note("name", "must be 1 to 64 letters, digits, _ and -")
	}
	if u, err := url.Parse(c.URL); err != nil || !isWebAddress(u) {
		note("url", "must be a URL that starts with http:// or https://")
	} else if c.Format == formatNtfy && strings.Trim(u.Path, "/") == "" {
		note("url", "must end with a topic, as https://ntfy.sh/TOPIC does")
	}
	if formats[c.format()] == nil {
		note("format", "must be one of json, ntfy, slack")
	}
	if c.Events != nil && len(c.Events) == 0 {
		note("events", "must name an event, or be left out for all of them")
	}
	for _, name := range c.Events {
		if !slices.Contains(allEvents, name) {
			note("events", "there is no event %q; there are %s", name, strings.Join(allEvents, ", "))
		}
	}
	if _, err := c.signer(); err != nil {
		note("secret", `the secret must be whsec_ and then base64, as from: echo "whsec_$(openssl rand -base64 32)"`)
	}
	for name, value := range c.Headers {
		if !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			note("headers", "a header has a plain name and a value of one line")
		}
	}
	return all
}

// Check returns the first reason why [Start] would not work with these hooks and this address of the console.
func Check(hooks []Config, publicURL string) error {
	if publicURL != "" && !IsPublicURL(publicURL) {
		return errors.New("the public URL must be an address such as https://turnlog.example.com")
	}
	if len(hooks) > MaxHooks {
		return fmt.Errorf("a server has at most %d webhooks", MaxHooks)
	}
	for i, c := range hooks {
		if mistakes := c.Mistakes(); len(mistakes) > 0 {
			return fmt.Errorf("webhook %q: %s: %s", c.Name, mistakes[0].Field, mistakes[0].Text)
		}
		if slices.ContainsFunc(hooks[:i], func(other Config) bool { return other.Name == c.Name }) {
			return fmt.Errorf("two webhooks have the name %q", c.Name)
		}
	}
	return nil
}

// IsPublicURL reports whether links to the console can start with text, and give no password away.
func IsPublicURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && isWebAddress(u) && u.User == nil && !strings.ContainsAny(text, "?#<>| ")
}

func isWebAddress(u *url.URL) bool {
	return u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Secrets are the values that would let a program forge the hook's messages. To Slack and ntfy, the address is the key.
func (c Config) Secrets() []string {
	secrets := []string{c.URL, c.Secret}
	for name, value := range c.Headers {
		if words := strings.Fields(value); strings.EqualFold(name, "Authorization") && len(words) > 0 {
			secrets = append(secrets, words[len(words)-1])
		}
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

func (c Config) format() string {
	if c.Format == "" {
		return formatJSON
	}
	return c.Format
}

func (c Config) events() []string {
	if c.Events == nil {
		return allEvents
	}
	return c.Events
}

// signer is nil for a hook without a secret.
func (c Config) signer() (*standardwebhooks.Webhook, error) {
	if c.Secret == "" {
		return nil, nil
	}
	return standardwebhooks.NewWebhook(c.Secret)
}
