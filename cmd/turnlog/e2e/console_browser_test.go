//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// browserTab is a page in Chromium, used as a person would: with clicks and keys.
// An exception that the page does not catch fails the test.
type browserTab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	requests   []string // the addresses that the page has asked for
	exceptions []string
}

// openBrowser starts Chromium and shows url in its first tab.
func openBrowser(t *testing.T, url string) *browserTab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Program(t, "chromium")), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 860),
		chromedp.Flag("force-prefers-reduced-motion", true), // Without a GPU, animations take much of the machine.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Whatever a page or the browser tries, no name resolves, so nothing leaves this machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return (&browserTab{t: t, ctx: ctx}).another(url)
}

// another shows url in a new window, so that every tab is visible.
func (b *browserTab) another(url string) *browserTab {
	b.t.Helper()
	tab := &browserTab{t: b.t}
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithListener(tab.record))
	tab.ctx = ctx
	b.t.Cleanup(func() {
		cancel()
		tab.mu.Lock()
		defer tab.mu.Unlock()
		for _, exception := range tab.exceptions {
			b.t.Errorf("the page threw: %s", exception)
		}
	})
	harness.Must(b.t, chromedp.Do(ctx)) // The first call's context is the life of the tab.
	tab.do(chromedp.Navigate(url))
	return tab
}

func (b *browserTab) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.exceptions = append(b.exceptions, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	}
}

// asked lists the addresses that the page has asked for and that contain part.
func (b *browserTab) asked(part string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.requests), func(url string) bool { return !strings.Contains(url, part) })
}

func (b *browserTab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	harness.Must(b.t, chromedp.Do(ctx, actions...))
}

// browserEval evaluates a script in which $(selector) lists the elements that are shown,
// and text(selector) joins their text. Each %s in it stands for an argument, as JSON.
func browserEval[T any](b *browserTab, script string, args ...any) (T, error) {
	const prelude = `const $ = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility({visibilityProperty: true}) && !e.closest("[inert]"));
		const text = (selector) => $(selector).map((e) => e.textContent.trim()).join("|");`
	for _, arg := range args {
		literal, err := json.Marshal(arg)
		harness.Must(b.t, err)
		script = strings.Replace(script, "%s", string(literal), 1)
	}
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("{%s; %s}", prelude, script), chromedp.EvalAwaitPromise))
}

// browserValue is browserEval for a script that must not fail.
func browserValue[T any](b *browserTab, script string, args ...any) T {
	b.t.Helper()
	value, err := browserEval[T](b, script, args...)
	harness.Must(b.t, err)
	return value
}

// until waits for a script to be true. It may fail meanwhile, as it does while the page reloads.
func (b *browserTab) until(script string, args ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		ok, err := browserEval[bool](b, "Promise.resolve("+script+").then(Boolean)", args...)
		if ok {
			return
		}
		if time.Now().After(deadline) {
			page, _ := browserEval[string](b, `document.body.innerText.slice(-3000)`)
			b.t.Fatalf("never true: %s with %.300q (error: %v). The page ends with:\n%s", script, args, err, page)
		}
	}
}

// shows waits until the elements that match selector have exactly these texts.
func (b *browserTab) shows(selector string, texts ...string) {
	b.t.Helper()
	b.until(`text(%s) === %s`, selector, strings.Join(texts, "|"))
}

// mentions waits until an element that matches selector has part in its text.
func (b *browserTab) mentions(selector, part string) {
	b.t.Helper()
	b.until(`text(%s).includes(%s)`, selector, part)
}

// click presses the mouse on the first control whose name starts with name, once it is at rest and nothing covers it.
func (b *browserTab) click(name string) {
	b.t.Helper()
	b.until(`(async () => {
		const control = $(document.querySelector("dialog") ? "dialog button" : "a, button, summary, label")
			.find((e) => (e.ariaLabel ?? e.textContent).trim().startsWith(%s) && !e.matches(":disabled, [aria-busy]"));
		control.scrollIntoView({block: "nearest"});
		const place = () => { const r = control.getBoundingClientRect(); return [r.x + r.width / 2, r.y + r.height / 2]; };
		const before = window.clickAt = place();
		await new Promise((done) => setTimeout(done, 60));
		return String(before) === String(place()) && control.contains(document.elementFromPoint(...before));
	})()`, name)
	at := browserValue[[2]float64](b, `window.clickAt`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// write puts text into a field, as pasting does.
func (b *browserTab) write(selector, text string) {
	b.t.Helper()
	b.until(`($(%s)[0].focus(), document.execCommand("insertText", false, %s))`, selector, text)
}

// enter presses the key as a keyboard does. chromedp's KeyEvent would type a line break even if the page prevents that.
func (b *browserTab) enter() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13,
	})
	harness.Must(b.t, err)
}

// say sends a message from the composer.
func (b *browserTab) say(text string) {
	b.t.Helper()
	b.write("#message", text)
	b.enter()
}

func (b *browserTab) signIn(token string) {
	b.t.Helper()
	b.write("#token", token)
	b.enter()
}
