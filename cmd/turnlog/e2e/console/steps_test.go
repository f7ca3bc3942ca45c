//go:build e2e

package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/journal/event"
)

// goTo changes the address within the page, as a link does.
func goTo(tab *browser.Tab, hash string) {
	tab.T.Helper()
	tab.Until(`(location.hash = %s)`, hash)
}

// holds waits until a field has this text.
func holds(tab *browser.Tab, selector, text string) {
	tab.T.Helper()
	tab.Until(`$(%s)[0].value === %s`, selector, text)
}

// pressKey presses a key that types nothing.
func pressKey(tab *browser.Tab, key string, code int64, modifiers int64) {
	tab.T.Helper()
	_, err := chromedp.Call(tab.Ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeRawKeyDown, Key: key, Code: key, WindowsVirtualKeyCode: code, Modifiers: modifiers,
	})
	harness.Must(tab.T, err)
}

// atEachLoad runs a script before the page's own, from the next load on.
func atEachLoad(tab *browser.Tab, script string) {
	tab.T.Helper()
	_, err := chromedp.Call(tab.Ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	harness.Must(tab.T, err)
}

func sendInput(t *testing.T, s *harness.Server, session, text string) {
	t.Helper()
	harness.Must(t, s.Call("POST", "/v1/sessions/"+session+"/input", map[string]any{"blocks": []event.Block{event.Text(text)}}, nil))
}

// namedToken creates a token, for one session if that is not empty.
func namedToken(t *testing.T, s *harness.Server, name, scope, session string) string {
	t.Helper()
	body := map[string]string{"name": name, "scope": scope}
	if session != "" {
		body["session_id"] = session
	}
	var created struct{ Token string }
	harness.Must(t, s.Call("POST", "/v1/tokens", body, &created))
	return created.Token
}

// startDictated starts a server whose model says what is sent on the channel, until that is closed.
func startDictated(t *testing.T) (*harness.Server, chan<- string) {
	pieces := make(chan string, 1000)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-r.Context().Done():
				return
			case piece, more := <-pieces:
				if !more {
					_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
					return
				}
				text, _ := json.Marshal(piece)
				_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%s}}]}`+"\n\n", text)
			}
		}
	}))
	t.Cleanup(model.Close)
	return harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "dictated"}}), pieces
}

// startAsking starts a server whose model obeys commands, and so can ask a question that has no choices.
func startAsking(t *testing.T) *harness.Server {
	return harness.Start(t, harness.Options{Args: []string{"--model-url", scripted.Start(t, nil).URL + "/v1", "--model", "scripted"}})
}
