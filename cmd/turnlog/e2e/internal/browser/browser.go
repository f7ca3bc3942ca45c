//go:build e2e

// Package browser drives Chromium for the end-to-end tests.
package browser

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

// Tab is a page in Chromium, used as a person would: with clicks and keys.
// An exception that the page does not catch fails the test.
type Tab struct {
	T   *testing.T
	Ctx context.Context // for chromedp

	mu         sync.Mutex
	requests   []string // the addresses that the page has asked for
	exceptions []string
}

// Shared runs a package's tests in one Chromium, which starts when the first of them needs it.
type Shared struct{ M *testing.M }

var shared struct {
	sync.Mutex
	wanted bool
	ctx    context.Context
	stop   func()
}

// Run runs the tests, and then ends Chromium.
func (s Shared) Run() int {
	shared.wanted, shared.stop = true, func() {}
	defer func() { shared.stop() }()
	return s.M.Run()
}

// Open shows url in a new profile of the [Shared] Chromium, or else in a Chromium of the test's own.
func Open(t *testing.T, url string) *Tab {
	t.Helper()
	if !shared.wanted {
		ctx, stop := allocate(t)
		t.Cleanup(stop)
		return (&Tab{T: t, Ctx: ctx}).Another(url)
	}
	return (&Tab{T: t, Ctx: sharedChromium(t)}).open(url, chromedp.WithNewBrowserContext())
}

func sharedChromium(t *testing.T) context.Context {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.ctx == nil {
		allocator, stop := allocate(t)
		ctx, cancel := chromedp.NewContext(allocator)
		shared.ctx, shared.stop = ctx, func() { cancel(); stop() }
		harness.Must(t, chromedp.Do(ctx))
	}
	return shared.ctx
}

func allocate(t *testing.T) (context.Context, context.CancelFunc) {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Program(t, "chromium")), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 860),
		chromedp.Flag("force-prefers-reduced-motion", true), // Without a GPU, animations take much of the machine.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Whatever a page or the browser tries, no name resolves, so nothing leaves this machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("ignore-certificate-errors", true), // The tests sign their own.
	)
	return chromedp.NewExecAllocator(context.Background(), options...)
}

// Another shows url in a new window of the same profile, so that every tab is visible.
func (b *Tab) Another(url string) *Tab {
	b.T.Helper()
	return b.open(url)
}

func (b *Tab) open(url string, options ...chromedp.ContextOption) *Tab {
	b.T.Helper()
	tab := &Tab{T: b.T}
	ctx, cancel := chromedp.NewContext(b.Ctx, append(options, chromedp.WithListener(tab.record))...)
	tab.Ctx = ctx
	b.T.Cleanup(func() {
		cancel()
		tab.mu.Lock()
		defer tab.mu.Unlock()
		for _, exception := range tab.exceptions {
			b.T.Errorf("the page threw: %s", exception)
		}
	})
	harness.Must(b.T, chromedp.Do(ctx)) // The first call's context is the life of the tab.
	tab.Do(chromedp.Navigate(url))
	return tab
}

func (b *Tab) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.exceptions = append(b.exceptions, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	}
}

// Asked lists the addresses that the page has asked for and that contain part.
func (b *Tab) Asked(part string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.requests), func(url string) bool { return !strings.Contains(url, part) })
}

// Do runs actions, which must succeed.
func (b *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.Ctx, harness.Patience)
	defer cancel()
	harness.Must(b.T, chromedp.Do(ctx, actions...))
}

// Eval evaluates a script in which $(selector) lists the elements that are shown,
// and text(selector) joins their text. Each %s in it stands for an argument, as JSON.
func Eval[T any](b *Tab, script string, args ...any) (T, error) {
	const prelude = `const $ = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility({visibilityProperty: true}) && !e.closest("[inert]"));
		const text = (selector) => $(selector).map((e) => e.textContent.trim()).join("|");`
	for _, arg := range args {
		literal, err := json.Marshal(arg)
		harness.Must(b.T, err)
		script = strings.Replace(script, "%s", string(literal), 1)
	}
	ctx, cancel := context.WithTimeout(b.Ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("{%s; %s}", prelude, script), chromedp.EvalAwaitPromise))
}

// Value is Eval for a script that must not fail.
func Value[T any](b *Tab, script string, args ...any) T {
	b.T.Helper()
	value, err := Eval[T](b, script, args...)
	harness.Must(b.T, err)
	return value
}

// Until waits for a script to be true. It may fail meanwhile, as it does while the page reloads.
func (b *Tab) Until(script string, args ...any) {
	b.T.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		ok, err := Eval[bool](b, "Promise.resolve("+script+").then(Boolean)", args...)
		if ok {
			return
		}
		if time.Now().After(deadline) {
			page, _ := Eval[string](b, `document.body.innerText.slice(-3000)`)
			b.T.Fatalf("never true: %s with %.300q (error: %v). The page ends with:\n%s", script, args, err, page)
		}
	}
}

// Shows waits until the elements that match selector have exactly these texts.
func (b *Tab) Shows(selector string, texts ...string) {
	b.T.Helper()
	b.Until(`text(%s) === %s`, selector, strings.Join(texts, "|"))
}

// Mentions waits until an element that matches selector has part in its text.
func (b *Tab) Mentions(selector, part string) {
	b.T.Helper()
	b.Until(`text(%s).includes(%s)`, selector, part)
}

// Click presses the mouse on the control that [Tab.Find] finds. The page may move, redraw or dim
// the control before the press arrives. Such a press does nothing, and Click aims again.
func (b *Tab) Click(name string) {
	b.T.Helper()
	const tries = 5
	for range tries {
		x, y := b.Find(name)
		Value[bool](b, `window.missed = true;
			addEventListener("click", window.judge ??= (event) => {
				window.missed = event.defaultPrevented || !window.clickOn?.contains(event.target);
				if (missed) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true}); true`)
		b.Do(chromedp.MouseClickXY(x, y))
		// If the script fails or finds nothing, the press has loaded a new page.
		if missed, _ := Eval[bool](b, `removeEventListener("click", window.judge, {capture: true}); window.missed === true`); !missed {
			return
		}
		b.T.Logf("a press missed %q", name)
	}
	b.T.Fatalf("%q took none of %d presses", name, tries)
}

// Find gives the middle of the first control whose name starts with name, once it is at rest, takes a press and nothing covers it.
func (b *Tab) Find(name string) (x, y float64) {
	b.T.Helper()
	b.Until(`(async () => {
		const control = window.clickOn = $(document.querySelector("dialog") ? "dialog button" : "a, button, summary, label")
			.find((e) => (e.ariaLabel ?? e.textContent).trim().startsWith(%s) && !e.matches(":disabled, [aria-busy]"));
		control.scrollIntoView({block: "nearest"});
		const place = () => { const r = control.getBoundingClientRect(); return [r.x + r.width / 2, r.y + r.height / 2]; };
		const before = window.clickAt = place();
		await new Promise((done) => setTimeout(() => requestAnimationFrame(done), 60));
		return String(before) === String(place()) && !control.ariaDisabled && control.contains(document.elementFromPoint(...before));
	})()`, name)
	at := Value[[2]float64](b, `window.clickAt`)
	return at[0], at[1]
}

// Write puts text into a field, as pasting does.
func (b *Tab) Write(selector, text string) {
	b.T.Helper()
	b.Until(`($(%s)[0].focus(), document.execCommand("insertText", false, %s))`, selector, text)
}

// Enter presses the key as a keyboard does. chromedp's KeyEvent would type a line break even if the page prevents that.
func (b *Tab) Enter() {
	b.T.Helper()
	_, err := chromedp.Call(b.Ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13,
	})
	harness.Must(b.T, err)
}
