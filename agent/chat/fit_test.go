package chat

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

// repeating calls t__repeat once for each size.
func repeating(sizes ...int) response {
	var lines []string
	for i, size := range sizes {
		lines = append(lines, delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"name":"t__repeat","arguments":{"text":"日","n":%d}}}]`, i, size/3)))
	}
	return events(append(lines, "[DONE]")...)
}

func TestResultsAreCutToFit(t *testing.T) {
	for name, c := range map[string]struct {
		window, serverBytes int
		sizes               []int
	}{
		"five at the default window":    {0, 32768 * 3, []int{44_000, 44_000, 44_000, 44_000, 44_000, 300}},
		"one at a small window":         {8192, 8192 * 3, []int{44_000, 300}},
		"a window smaller than is said": {0, 9000, []int{44_000, 300}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, func(body string) response {
				if !strings.Contains(body, "tool_call_id") {
					return repeating(c.sizes...)
				}
				return refusingIf(bare400, over(c.serverBytes))(body)
			})
			opts := newTools(t, true).options()
			opts.URL, opts.ContextTokens = p.url, c.window
			r := newRig(t, nil, opts)
			equal(t, "answer", r.say("go"), "ok")
			sent := p.last().body
			equal(t, "cut results", strings.Count(sent, `日\n`+cutResultNote[1:]), len(c.sizes)-1)
			contains(t, "the short result", sent, `"`+strings.Repeat("日", 100)+`"`)
			equal(t, "the room is used", len(sent) > c.serverBytes/2, true)
			equal(t, "one request was enough", p.count() == 2, c.serverBytes > 9000)
			contains(t, "notices", r.notices(), "were cut")
			p.become(refusingIf(bare400, over(c.serverBytes)))
			equal(t, "the next answer", r.say("next"), "ok")
		})
	}
}

func photo(n, size int) (block event.Block, base64Start string) {
	data := fmt.Sprintf("photo%04d", n)
	return image(data + strings.Repeat("x", size)), base64.StdEncoding.EncodeToString([]byte(data))
}

func TestTheOldestImagesGo(t *testing.T) {
	overFour := func(body string) bool { return strings.Count(body, "data:image") > 4 }
	for name, c := range map[string]struct {
		answer   func(string) response
		maxBytes int
	}{
		"too many, unexplained": {answer: refusingIf(bare400, overFour)},
		"too many":              {answer: refusingIf(openAIError(400, "At most 4 images are allowed.", ""), overFour)},
		"too large":             {answer: refusingIf(refuse(413, ""), over(150_000))},
		"over our own bound":    {answer: always(saysOK[ChatCompletions]), maxBytes: 220_000},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, c.answer)
			r := newRig(t, nil, Options{URL: p.url, MaxRequestBytes: c.maxBytes})
			var starts []string
			for n := range 12 {
				block, start := photo(n, 25_000)
				starts = append(starts, start)
				r.say(fmt.Sprint("turn ", n, "."), block)
				sent := p.last().body
				seen := strings.Count(sent, "data:image")
				equal(t, "between two and four images", seen >= min(n+1, 2) && seen <= 4, true)
				for _, newest := range starts[len(starts)-seen:] {
					contains(t, "request", sent, newest)
				}
				contains(t, "the oldest text", sent, "turn 0.")
			}
			contains(t, "notices", r.notices(), "the oldest were not sent")
		})
	}
}

func TestOneInputWithTooManyImages(t *testing.T) {
	p := newProvider(t, refusingIf(bare400, func(body string) bool { return strings.Count(body, "data:image") > 4 }))
	r := newRig(t, nil, Options{URL: p.url})
	r.say("look", image("1"), image("2"), image("3"), image("4"), image("5"), image("good"))
	equal(t, "images", strings.Count(p.last().body, "data:image"), 4)
	contains(t, "request", p.last().body, goodImage)
}

func TestAProxyThatHangsUpOnLargeRequests(t *testing.T) {
	p := newProvider(t, always(saysOK[ChatCompletions]))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ContentLength > 100_000 {
			panic(http.ErrAbortHandler)
		}
		p.ServeHTTP(w, req)
	}))
	t.Cleanup(proxy.Close)
	r := newRig(t, nil, Options{URL: proxy.URL})
	for n := range 3 {
		block, start := photo(n, 30_000)
		r.say("look", block)
		contains(t, "request", p.last().body, start)
	}
}

func TestALongConversationKeepsItsStart(t *testing.T) {
	p := newProvider(t, always(saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url, ContextTokens: 6000})
	starts := map[string]bool{}
	for n := range 40 {
		r.say(padded(n))
		starts[p.last().body[:40]] = true
	}
	equal(t, "the start has moved, but seldom", len(starts) > 2 && len(starts) < 9, true)
}
