package httpapi

import (
	"net/url"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/reader/view"
)

func (s *server) search(query string) view.Found {
	s.t.Helper()
	return bodyOf[view.Found](s.do("GET /v1/search?"+query, "").is(200))
}

func (s *server) awaitHit(word string) {
	s.t.Helper()
	eventually(s.t, "a hit for "+word, func() bool {
		found := s.search("q=" + word)
		return found.Complete && len(found.Hits) > 0
	})
}

func TestSearchTakesTheOverviewsFilters(t *testing.T) {
	s := start(t, withOwners)
	plain := s.create(`{"title":"walrus"}`)
	hers := s.create(`{"title":"walrus","owner":"alice","name":"chat","agent":"patient","metadata":{"plan":"pro"}}`)
	archived := s.create(`{"title":"walrus","archived":true}`)
	gated, _ := s.gated("/tool")
	s.awaitHit("staging")
	for query, want := range map[string][]session{
		"q=walrus":                              {hers, plain},
		"q=walrus&limit=1":                      {hers},
		"q=walrus&archived=true":                {archived},
		"q=walrus&archived=all":                 {archived, hers, plain},
		"q=walrus&owner=alice":                  {hers},
		"q=walrus&name=chat":                    {hers},
		"q=walrus&agent=demo":                   {plain},
		"q=walrus&metadata.plan=pro":            {hers},
		"q=walrus&id_prefix=" + plain.id()[:13]: {plain},
		"q=walrus&state=waiting_on_gate":        nil,
		"q=staging&state=waiting_on_gate":       {gated},
	} {
		found := s.search(query)
		equal(t, query, len(found.Hits), len(want))
		for i, hit := range found.Hits {
			equal(t, query, hit.SessionID.String(), want[i].id())
		}
	}

	onlyOne := s.as(s.newToken("one", Read, plain)).search("q=walrus")
	equal(t, "hits for a token of one session", len(onlyOne.Hits), 1)
	equal(t, "its session", onlyOne.Hits[0].SessionID.String(), plain.id())
}

func TestAnyQueryIsText(t *testing.T) {
	s := start(t, setup{})
	s.create(`{"title":"walrus"}`)
	s.awaitHit("walrus")
	for _, q := range []string{`"walrus`, "+walrus*", "-walrus~", "(walrus", "/walrus/", "\xffwalrus\x00", `\"walrus\"`} {
		equal(t, q, len(s.search("q="+url.QueryEscape(q)).Hits), 1)
	}
	for _, q := range []string{"", " ", `"`, `""`, "*", "\x01", "title:walrus", "walrus OR seal", strings.Repeat("x", maxSearchBytes)} {
		equal(t, q, strings.TrimSpace(s.do("GET /v1/search?q="+url.QueryEscape(q), "").is(200).body), `{"hits":[],"complete":true}`)
	}
	for _, query := range []string{"q=a&q=b", "q=a&limit=0", "q=a&state=lost", "q=a&owner=", "q=" + strings.Repeat("x", maxSearchBytes+1)} {
		s.do("GET /v1/search?"+query, "").is(400)
	}
}

func TestAServerSaysWhetherItSearches(t *testing.T) {
	contains(t, start(t, setup{}).do("GET /v1/login", "").body, `"search":true`)
	off := start(t, setup{prepare: func(_ *server, opts *Options) { opts.Search = nil }})
	lacks(t, off.do("GET /v1/login", "").body, "search")
	contains(t, off.do("GET /v1/search?q=a", "").fails(403, "forbidden").Message, "turned off")
}
