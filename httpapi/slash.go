package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An owner or a chat may be called "/", but a ServeMux takes the segment %2F for a trailing slash, which no wildcard matches.
// So the mux is shown a stand-in, which is not UTF-8 and therefore nobody's name.
const slashStandIn = "\xff\xfe"

func isSlash(segment string) bool { return strings.EqualFold(segment, "%2F") }

// forMux returns r, or a copy with the stand-in for each segment that is a slash.
func forMux(r *http.Request) *http.Request {
	if r.URL.RawPath == "" {
		return r
	}
	segments := strings.Split(r.URL.EscapedPath(), "/")
	if !slices.ContainsFunc(segments, isSlash) {
		return r
	}
	for i, segment := range segments {
		if isSlash(segment) {
			segments[i] = url.PathEscape(slashStandIn)
		}
	}
	r = r.Clone(r.Context())
	r.URL.RawPath = strings.Join(segments, "/")
	r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // An escaped path is well formed.
	return r
}

// takePathValues gives r the values that the mux found in its copy.
func takePathValues(r, routed *http.Request) {
	for segment := range strings.SplitSeq(routed.Pattern, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			r.SetPathValue(name, strings.ReplaceAll(routed.PathValue(name), slashStandIn, "/"))
		}
	}
}
