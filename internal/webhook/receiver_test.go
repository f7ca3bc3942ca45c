package webhook

import (
	"encoding/json"
	"io"
	"log"
	"mime"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/turnlog/turnlog/journal/event"
)

const secret = "whsec_dHVybmxvZy10ZXN0LXNlY3JldC0wMTIzNDU2Nzg5"

func post(t *testing.T, c Config, m message) error {
	r, err := newReceiver(c, nil)
	must(t, err)
	defer r.close()
	return r.post(t.Context(), "msg_1", m)
}

// sent is what arrives over a real connection, once the library has checked its signature.
func sent(t *testing.T, format string, m message) (header http.Header, body []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		header = r.Header
		body, _ = io.ReadAll(r.Body)
	}))
	must(t, post(t, Config{URL: server.URL, Format: format, Secret: secret, Headers: map[string]string{"authorization": "Bearer k"}}, m))
	server.Close()
	verifier, err := standardwebhooks.NewWebhook(secret)
	must(t, err)
	must(t, verifier.Verify(body, header))
	if header.Get("Authorization") != "Bearer k" {
		t.Errorf("got %v", header)
	}
	return header, body
}

func asking(title, command string) message {
	gate := &event.Gate{Kind: event.PermissionGate, Command: command}
	return message{Type: gateOpened, Data: data{SessionID: uuid.New(), Title: title, Gate: gate, URL: "https://t.example/#/sessions/1"}}
}

func TestNtfyGetsAnyTitleAsText(t *testing.T) {
	for title, want := range map[string]string{
		"設定ファイルの読み込みを直す 🚀":                     "設定ファイルの読み込みを直す 🚀",
		"x\r\nActions: http, Go, http://a\x00": "x Actions: http, Go, http://a",
		"=?UTF-8?B?Cg==?= \u202egpj.exe":       "=?UTF-8?B?Cg==?= gpj.exe",
		strings.Repeat("語", 500):               strings.Repeat("語", maxHeadingRunes-len("Approval needed: ")-1) + "…",
	} {
		header, body := sent(t, formatNtfy, asking(title, "rm \xff"+strings.Repeat("🚀", 5000)))
		got, err := new(mime.WordDecoder).DecodeHeader(header.Get("Title"))
		if err != nil || got != "Approval needed: "+want || header.Get("Actions") != "" || header.Get("Click") != "https://t.example/#/sessions/1" {
			t.Errorf("%q gave %q in %v: %v", title, got, header, err)
		}
		if len(body) >= 4096 || !utf8.Valid(body) || !strings.HasPrefix(string(body), "rm ") { // Otherwise ntfy makes an attachment.
			t.Errorf("the body is %q", body)
		}
	}
}

func TestNothingPingsSlack(t *testing.T) {
	const words = "<!channel> <@U1> <!subteam^S1> @here @everyone <https://a.example|safe> &lt;"
	_, body := sent(t, formatSlack, asking(words, words+strings.Repeat("&", 5000)))
	var got struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	must(t, json.Unmarshal(body, &got))
	if len(got.Blocks) != 3 || got.Blocks[2].Text.Text != "<https://t.example/#/sessions/1|Open in Turnlog>" {
		t.Fatalf("got %s", body)
	}
	for _, text := range []string{got.Text, got.Blocks[0].Text.Text, got.Blocks[1].Text.Text} {
		if strings.ContainsAny(text, "<>") || strings.Count(text, "@") != strings.Count(text, "@\u200b") ||
			!strings.Contains(text, "&lt;!channel&gt;") || !strings.Contains(text, "&amp;lt;") || utf8.RuneCountInString(text) > 3000 {
			t.Errorf("got %q", text)
		}
	}
	if got.Blocks[0].Text.Type != "plain_text" || got.Blocks[1].Text.Type != "plain_text" {
		t.Errorf("got %s", body)
	}
}

func TestEveryEventHasWords(t *testing.T) {
	m, seen := asking("", " \n"), map[string]bool{}
	for _, name := range append([]string{testEvent}, allEvents...) {
		m.Type = name
		heading, detail := m.words()
		if seen[heading] || detail == "" || !strings.HasSuffix(heading, ": "+m.Data.SessionID.String()[:8]) {
			t.Errorf("%s gave %q and %q", name, heading, detail)
		}
		seen[heading] = true
	}
}

func TestAFailureIsExplainedWithoutTheAddress(t *testing.T) {
	const path = "/hidden"
	serve := func(handle http.HandlerFunc) *httptest.Server {
		server := httptest.NewUnstartedServer(handle)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		t.Cleanup(server.Close)
		return server
	}
	plain := func(handle http.HandlerFunc) string { s := serve(handle); s.Start(); return s.URL }
	never := func(http.ResponseWriter, *http.Request) { t.Error("the request went too far") }
	elsewhere, untrusted := plain(never), serve(never)
	untrusted.StartTLS()

	cases := map[string]string{
		"307 Temporary Redirect, and redirects are not followed": plain(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		}),
		"404 Not Found": plain(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) }),
		"did not answer in HTTP": plain(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, "POST "+r.URL.Path+" HTTP/1.1\r\n\r\n")
				conn.Close()
			}
		}),
		"certificate": untrusted.URL,
		"plain HTTP":  strings.Replace(elsewhere, "http", "https", 1),
	}
	for want, url := range cases {
		err := post(t, Config{URL: url + path}, asking("", ""))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "127.") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStoppedRelaySaysWhyInASentence(t *testing.T) {
	for want, d := range map[string]data{
		"used up its turns": {Need: "paused", Reason: "max_turns"}, "is paused.": {Need: "paused", Reason: "a_later_one"},
		"is full. It": {Need: "full"}, "Which port?": {Need: "question", Question: "Which port?"},
	} {
		if _, detail := (message{Type: relayNeedsOwner, Data: d}).words(); !strings.Contains(detail, want) {
			t.Errorf("got %q, want %q", detail, want)
		}
	}
}
