package remote

import (
	"net/url"
	"testing"
)

func TestEachPartOfAHeaderIsMasked(t *testing.T) {
	a := &Agent{url: &url.URL{}, opts: Options{Headers: map[string]string{"Cookie": "a=first-secret; b=c2Vjb25k==", "Authorization": "Basic dGhpcmQ="}}}
	if got, want := a.mask("not first-secret, c2Vjb25k== or dGhpcmQ="), "not [masked], [masked] or [masked]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
