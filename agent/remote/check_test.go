package remote

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/turnlog/turnlog/internal/checkup"
)

func TestCheckRunsNoTurn(t *testing.T) {
	postOnly := http.NewServeMux()
	postOnly.HandleFunc("POST /", func(http.ResponseWriter, *http.Request) { t.Error("the check posted") })
	for name, c := range map[string]struct {
		route http.Handler
		want  checkup.Outcome
	}{
		"names its methods":  {postOnly, checkup.Works},
		"allows all origins": {replies(204, "", ""), checkup.Works},
		"no such route":      {http.NotFoundHandler(), checkup.Warning},
		"web page":           {replies(200, "text/html", "<p>"), checkup.Warning},
		"redirect":           {replies(308, "", ""), checkup.Broken},
		"credentials":        {replies(401, "", ""), checkup.Broken},
		"proxy without it":   {replies(502, "", ""), checkup.Broken},
		"down":               {nil, checkup.Broken},
	} {
		opts := Options{Protocol: AISDK, URL: deadAddress(t)}
		if c.route != nil {
			server := httptest.NewServer(c.route)
			defer server.Close()
			opts.URL = server.URL
		}
		remote, err := New(opts)
		if err != nil {
			t.Fatal(err)
		}
		if got := remote.Check(t.Context()); len(got) != 1 || got[0].Outcome != c.want {
			t.Errorf("%s: got %+v, want the outcome %d", name, got, c.want)
		}
	}
}
