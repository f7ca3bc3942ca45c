// Package console is Turnlog's web console: static files that use only the public API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"
)

// policy lets the page run its own scripts and reach its own server, and nothing
// else. Images and audio in messages are shown from their bytes, as data: addresses,
// and an image that is about to be sent as a blob: address.
const policy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; connect-src 'self'; " +
	"img-src 'self' data: blob:; media-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed web
var files embed.FS

// Handler serves the page at / and its files under /console/. They hold no data,
// so they need no authentication: the page asks for a token itself.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "web/index.html"
		content, err := page()
		if r.URL.Path != "/" {
			name = "web/" + strings.TrimPrefix(r.URL.Path, "/console/")
			content, err = fs.ReadFile(files, name)
		}
		if err != nil {
			http.NotFound(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		// A browser asks every time, so that it never mixes the files of two versions.
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}
