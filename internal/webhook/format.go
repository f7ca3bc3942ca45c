package webhook

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
	"unicode"

	"github.com/turnlog/turnlog/journal/event"
)

const (
	formatJSON  = "json"
	formatNtfy  = "ntfy"
	formatSlack = "slack"
)

// formats make the body of a request, and set its headers.
var formats = map[string]func(message, http.Header) ([]byte, error){formatJSON: asJSON, formatNtfy: asNtfy, formatSlack: asSlack}

// These keep a notification below the 4,096 bytes past which ntfy makes
// an attachment of it and, once escaped, the 3,000 characters of a Slack block.
const (
	maxHeadingRunes = 120
	maxDetailRunes  = 500
)

func asJSON(m message, header http.Header) ([]byte, error) {
	header.Set("Content-Type", "application/json")
	return event.Marshal(m)
}

// asNtfy posts to a topic's address. The title is always an encoded word of RFC 2047, which
// ntfy decodes once. So it can have any script, and nothing in it can end the header or pass for such a word.
func asNtfy(m message, header http.Header) ([]byte, error) {
	heading, detail := m.words()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Title", "=?UTF-8?B?"+base64.StdEncoding.EncodeToString([]byte(heading))+"?=")
	if m.Data.URL != "" {
		header.Set("Click", m.Data.URL)
	}
	if m.Type == gateOpened || m.Type == relayNeedsOwner {
		header.Set("Priority", "high")
	}
	return []byte(detail), nil
}

// slackText escapes what starts a mention or a link. Services that take Slack's format also
// ping for a bare @channel, so a space of no width follows each @.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b").Replace

// asSlack puts all that an agent or a user wrote in plain text, where a command's * and _ stay what they are.
func asSlack(m message, header http.Header) ([]byte, error) {
	type object = map[string]any
	heading, detail := m.words()
	heading, detail = slackText(heading), slackText(detail)
	section := func(text object) object { return object{"type": "section", "text": text} }
	blocks := []object{
		section(object{"type": "plain_text", "text": heading, "emoji": false}),
		section(object{"type": "plain_text", "text": detail, "emoji": false}),
	}
	fallback := heading + "\n" + detail
	if link := strings.ReplaceAll(m.Data.URL, "&", "&amp;"); link != "" {
		blocks = append(blocks, section(object{"type": "mrkdwn", "text": "<" + link + "|Open in Turnlog>", "verbatim": true}))
		fallback += "\n" + link
	}
	header.Set("Content-Type", "application/json")
	return event.Marshal(object{"text": fallback, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks})
}

// words tell a person what happened: in one line that names the session or the relay, and in a text that is never empty.
func (m message) words() (heading, detail string) {
	what, detail := m.news()
	title := cmp.Or(strings.Join(strings.Fields(printable(m.Data.Title)), " "), cmp.Or(m.Data.SessionID, m.Data.RelayID).String()[:8])
	return cut(what+": "+title, maxHeadingRunes), cmp.Or(cut(strings.TrimSpace(printable(detail)), maxDetailRunes), what)
}

// relayNeeds say why a relay has stopped, by the reason for its pause or else by its need.
var relayNeeds = map[string]string{
	"max_turns":    "The relay has used up its turns. Resume it to give it more.",
	"seat_stalled": "The relay is paused, because one of its agents does not take its turn.",
	"seat_failed":  "The relay is paused, because one of its agents has failed.",
	"restored":     "The relay is paused, because the server was restored from its replica.",
	"full":         "The relay is full. It can only be read and closed.",
}

func (m message) news() (what, detail string) {
	d := m.Data
	switch m.Type {
	case gateOpened:
		switch d.Gate.Kind {
		case event.AskUserGate:
			return "Question", d.asked()
		case event.ClientToolGate:
			return "Result needed", d.asked()
		}
		return "Approval needed", d.asked()
	case gateResolved:
		return "No longer waiting", cmp.Or(d.Action, d.Reason) + ": " + d.asked()
	case turnDone:
		return "Done", "The agent " + d.Agent + " has finished its turn."
	case turnFailed:
		return "Failed", cmp.Or(d.Error, &event.Failure{}).Message
	case turnInterrupted:
		return "Interrupted", "The turn was interrupted (" + d.Reason + ")."
	case relayNeedsOwner:
		return "Relay needs you", cmp.Or(d.Question, relayNeeds[cmp.Or(d.Reason, d.Need)], "The relay is "+d.Need+".")
	case relayReady:
		return "Plan ready", "The relay's plan is agreed."
	}
	return "Test", "This webhook works."
}

// asked is what a gate is about.
func (d data) asked() string {
	if d.Gate == nil {
		return ""
	}
	return cmp.Or(d.Gate.Command, d.Gate.Prompt.Body)
}

// printable replaces what could hide or reorder the text around it.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, text)
}
