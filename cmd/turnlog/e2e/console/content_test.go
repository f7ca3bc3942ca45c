//go:build e2e

package console

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

func TestConsoleShowsOrdinaryContent(t *testing.T) {
	const text = "```sh\nmake run\n```\n\n**注意：**这是重要的内容。\n\n" +
		"|状态|Note|\n|-|-|\n|已完成|This is an English sentence that is long enough to want more than the whole width of a small window.|\n" +
		"|未开始|超过这个数量的请求会排队等待直到有连接被释放或者超时为止因此需要根据数据库的承受能力和同时在线的用户数量来设置|\n\n" +
		"مرحبا بالعالم!\n\n- [x] one\n\n- [ ] two"
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "# 2*3*4 __init__")
	session := consoleSession(t, s, text)
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	tab.Do(chromedp.EmulateViewport(800, 700))
	for name, check := range map[string]string{
		"emphasis":   `text(".step strong") === "注意："`,
		"words":      `$(".step td").slice(0, 1).some((td) => { const r = new Range(); r.selectNodeContents(td); return r.getClientRects().length === 1; })`,
		"sentences":  `$(".step table").some((table) => table.scrollWidth <= table.clientWidth)`,
		"direction":  `$(".step p").filter((p) => getComputedStyle(p).direction === "rtl").map((p) => p.textContent).join() === "مرحبا بالعالم!"`,
		"tasks":      `$(".step li").map((li) => getComputedStyle(li).listStyleType).join() === "none,none"`,
		"own blocks": `text(".bubble :is(pre, th)") === "make run|状态|Note"`,
		"titles":     `text("h1, .sessions .title") === "make run|2*3*4 __init__|make run"`,
	} {
		t.Run(name, func(t *testing.T) { (&browser.Tab{T: t, Ctx: tab.Ctx}).Until(check) })
	}
	var row struct{ Title string }
	if harness.Must(t, s.Call("GET", "/v1/sessions/"+session+"/overview", nil, &row)); row.Title != "```sh" {
		t.Errorf("the API's title is %q", row.Title)
	}
	tab.Click("2*3*4")
	tab.Shows(browser.Said, "# 2*3*4 __init__")
}
