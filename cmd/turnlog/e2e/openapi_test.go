//go:build e2e

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// TestOpenAPIRoutesAreWired asks the binary for each route that it describes. A wrong
// method tells a route that exists, by its 405 and Allow, from one that does not.
func TestOpenAPIRoutesAreWired(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "the-owners-secret"})
	var doc struct{ Paths map[string]map[string]any }
	harness.Must(t, s.Call(http.MethodGet, "/openapi.json", nil, &doc))
	if doc.Paths["/v1/sessions"] == nil || doc.Paths["/relay/v1/relays"] == nil {
		t.Fatal("the document lacks the sessions or the relay")
	}
	wildcard := regexp.MustCompile(`\{\w+\}`)
	for path, methods := range doc.Paths {
		reply, err := s.Do(http.MethodPatch, wildcard.ReplaceAllString(path, "00000000-0000-4000-8000-000000000000"), nil)
		harness.Must(t, err)
		for method := range methods {
			if allow := reply.Header.Get("Allow"); !strings.Contains(allow, strings.ToUpper(method)) {
				t.Errorf("%s %s is described, but the server says %d with Allow: %s", method, path, reply.Status, allow)
			}
		}
	}
}
