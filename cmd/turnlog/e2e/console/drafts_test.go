//go:build e2e

package console

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

// noisyPhoto makes a picture of 5 MB, which is 1,300 pixels wide.
func noisyPhoto(t *testing.T) []byte {
	noise := image.NewNRGBA(image.Rect(0, 0, 1300, 1000))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var file bytes.Buffer
	harness.Must(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, noise))
	return file.Bytes()
}

// pickFile chooses a file in the composer's picker.
func pickFile(tab *browser.Tab, name string, content []byte) {
	tab.T.Helper()
	path := filepath.Join(tab.T.TempDir(), name)
	harness.Must(tab.T, os.WriteFile(path, content, 0o600))
	tab.Until(`$("#message").length`)
	tab.Do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
}

func dropRequest(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestConsoleKeepsUnsentMessagesWithAPhoto(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "first")))
	admit := network.intercept("input", dropRequest)
	tab.Compose("second")
	pickFile(tab, "photo.png", noisyPhoto(t))
	tab.Until(`$(".previews img").length === 1`)
	tab.Compose("third")
	tab.Shows(".sending .tray-text", "second", "third")
	tab.Do(chromedp.Reload())
	tab.Shows(".sending .tray-text", "second", "third")

	// Another tab offers them, and does not send them by itself.
	tab.Another(browser.Value[string](tab, `location.href`)).Shows(".refused .tray-text", "second", "third")
	admit()
	tab.Shows(browser.Said, "first", "second", "third")
	tab.Until(`$(".said img")[0].naturalWidth === 1300`)
}

func TestConsoleKeepsDrafts(t *testing.T) {
	s, dictate := startDictated(t)
	close(dictate)
	session := consoleSession(t, s, "first")
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	pickFile(tab, "photo.png", noisyPhoto(t))
	tab.Until(`$(".previews img").length === 1`)
	tab.Write("#message", "look")
	goTo(tab, "#/")
	tab.Until(`$(".start").length && !$(".previews img").length`)
	holds(tab, "#message", "")
	goTo(tab, "#/sessions/"+session)
	for range 2 {
		holds(tab, "#message", "look")
		tab.Until(`$(".previews img")[0].naturalWidth === 1300`)
		tab.Do(chromedp.Reload())
	}

	// The session is deleted elsewhere.
	holds(tab, "#message", "look")
	harness.Must(t, s.Call("DELETE", "/v1/sessions/"+session, nil, nil))
	tab.Shows(".orphan .plain", "look")
	tab.Until(`document.title === "No such session · Turnlog"`)
	tab.Click("Take it to a new session")
	holds(tab, ".start #message", "look")
	tab.Click("Send")
	tab.Shows(browser.Said, "look")
	tab.Until(`$(".said img")[0].naturalWidth === 1300`)
	tab.Shows(".sessions .title", "look")
}

func TestConsoleKeepsAHalfTypedAnswer(t *testing.T) {
	s := startAsking(t)
	session := consoleSession(t, s, `/call ask_user {"question": "Which port?"}`)
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Write(".gate input", "eighty")
	goTo(tab, "#/sessions/"+session)
	holds(tab, ".gates input", "eighty")
	tab.Do(chromedp.Reload())
	holds(tab, ".gates input", "eighty")
	tab.Until(`($(".gate input")[0].select(), true)`)
	tab.Write(".gate input", "  ")
	tab.Enter()
	tab.Until(`$(".gate input")[0].validationMessage === "Write something other than spaces."`)
	wantRequests(tab, "/gates/", 0)
	tab.Write(".gate input", "80")
	tab.Enter()
	tab.Mentions(browser.Answers, "80")
}

func TestConsoleStartsOneSessionDuringAnOutage(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL)
	tab.Shows(".sessions .footnote", "No sessions yet.")
	holds(tab, "#message", "")
	s.Kill()
	for _, text := range []string{"never mind", "one", "two"} {
		tab.Compose(text)
	}
	tab.Click("Cancel")
	holds(tab, "#message", "never mind")
	harness.Must(t, s.Restart())
	tab.Shows(browser.Answers, "one", "two")
	tab.Shows(".sessions .title", "one")
	holds(tab, "#message", "never mind")
}

func TestConsoleShowsNobodyWhatAnotherCallerWrote(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	network := startConsoleNetwork(t, s)
	network.intercept("sessions", dropRequest)
	tab := browser.Open(t, network.URL)
	other := tab.Another(network.URL + "/#/inbox")
	writeAs := func(name string) {
		t.Helper()
		tab.SignIn(namedToken(t, s, name, "write", ""))
		tab.Mentions(".who", name)
		holds(tab, "#message", "")
		tab.Shows(".unsent li")
		tab.Compose("unsent by " + name)
		tab.Write("#message", "draft by "+name)
		tab.Shows(".unsent .tray-text", "unsent by "+name)
		other.Mentions(".who", name)
	}
	writeAs("ann")
	other.Click("Sign out")
	tab.Shows(".sign-in :is(h1, .notice)", "Sign in")
	writeAs("bob")
	harness.Must(t, s.Call("DELETE", "/v1/tokens/bob", nil, nil))
	tab.Mentions(".sign-in .notice", "revoked")
	writeAs("cy")

	stored := browser.Value[string](tab, `indexedDB.databases().then(([{name}]) => new Promise((done) => indexedDB.open(name).onsuccess = (e) =>
		e.target.result.transaction("written").objectStore("written").getAll().onsuccess = (e) => done(JSON.stringify(e.target.result))))`)
	if !strings.Contains(stored, "draft by cy") || strings.Contains(stored, "by ann") || strings.Contains(stored, "by bob") {
		t.Errorf("the browser keeps %s, want only what cy wrote", stored)
	}
}

func TestConsoleTakesFilesByPasteAndDrop(t *testing.T) {
	s, dictate := startDictated(t) // A chat agent takes images and text.
	close(dictate)
	tab := browser.Open(t, s.URL)
	pickFile(tab, "broken.png", []byte("\x89PNG and no more"))
	tab.Mentions(".toast", "“broken.png” is damaged")
	pickFile(tab, "paper.pdf", []byte("%PDF-1.7"))
	tab.Mentions(".toast", "cannot take “paper.pdf”. It takes images and text files.")

	tab.Until(`(async () => {
		const holding = (file) => { const data = new DataTransfer(); data.items.add(file); return data; };
		const canvas = new OffscreenCanvas(37, 20);
		canvas.getContext("2d");
		const clipboardData = holding(new File([await canvas.convertToBlob()], "image.png", {type: "image/png"}));
		$("#message")[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
		return !$(".bar")[0].dispatchEvent(new DragEvent("drop", {dataTransfer: holding(new File(["京都"], "旅 & more.txt")), bubbles: true, cancelable: true}));
	})()`)
	tab.Compose("both")
	tab.Shows(".said .file", "旅 & more.txt")
	tab.Until(`$(".said img")[0].naturalWidth === 37 && fetch($(".said .file")[0].href).then((r) => r.text()).then((text) => text === "京都")`)
}

func TestConsoleLeavesEnterToAComposition(t *testing.T) {
	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	tab.Until(`document.activeElement.id === "message"`)
	_, err := chromedp.Call(tab.Ctx, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "きょうと", SelectionStart: 4, SelectionEnd: 4})
	harness.Must(t, err)
	pressKey(tab, "Enter", 13, 0)
	_, err = chromedp.Call(tab.Ctx, input.InsertText, input.InsertTextParams{Text: "京都"})
	harness.Must(t, err)
	pressKey(tab, "Enter", 229, 0) // as Safari sends it, after the composition's end
	tab.Write("#message", "へ")
	tab.Enter()
	tab.Shows(browser.Said, "京都へ")
}
