package console

import (
	"io/fs"
	"mime"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func get(target, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(w, r)
	return w
}

// reference finds what a page links to, and what a module imports or starts.
var reference = regexp.MustCompile(`(?:(?:href|src)="|from "|import\("|new URL\(")([^"]+\.\w+)"`)

// A file that is referred to but not served would break the page, and one that nothing refers to is dead weight.
func TestThePageReachesEveryFile(t *testing.T) {
	types := map[string]string{"": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	reached := map[string]bool{}
	var visit func(target string)
	visit = func(target string) {
		if reached[target] {
			return
		}
		reached[target] = true
		w := get(target, "")
		mediaType, _, _ := mime.ParseMediaType(w.Header().Get("Content-Type"))
		if w.Code != http.StatusOK || mediaType != types[path.Ext(target)] || w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d with %v", target, w.Code, w.Header())
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			visit(path.Join(path.Dir(target), match[1]))
		}
	}
	visit("/")

	err := fs.WalkDir(files, "web", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "web/index.html" && !reached["/console"+strings.TrimPrefix(name, "web")] {
			t.Errorf("nothing refers to %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAChangedFileIsSentAgain(t *testing.T) {
	etag := get("/console/main.js", "").Header().Get("ETag")
	if same, other := get("/console/main.js", etag).Code, get("/", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("got %d for the same file and %d for another, want 304 and 200", same, other)
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, target := range []string{"/main.js", "/console", "/console/", "/console/lib", "/console/../console.go", "/console/none.js"} {
		if code := get(target, "").Code; code != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", target, code)
		}
	}
}

func TestThePageAnnouncesTheModulesThatItStartsWith(t *testing.T) {
	html := get("/", "").Body.String()
	for name, want := range map[string]int{"lib/dom.js": 1, "session/step.js": 1, "session/types.js": 0, "relay/relay.js": 0} {
		if got := strings.Count(html, `<link rel="modulepreload" href="console/`+name+`">`); got != want {
			t.Errorf("%d links to %s, want %d", got, name, want)
		}
	}
}
