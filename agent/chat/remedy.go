package chat

import (
	"net/http"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
)

const (
	usualMaxTools = 128 // OpenAI's limit, which others have copied
	maxBadTools   = 8   // that one search looks for
	maxKeptNames  = 32  // that it looks for in a refusal
	minTokens     = 32  // below which halving a request's budget changes nothing
)

// namedMend is a mend, and the words of a refusal that call for it.
type namedMend struct {
	mend  llm.Mend
	words *regexp.Regexp
}

var effortWords = regexp.MustCompile(`(?i)effort|adaptive|output_config|support thinking|budget_tokens`)

// namedMends are in the order to try them: the least loss first.
var namedMends = []namedMend{
	{llm.NoUsage, regexp.MustCompile(`stream_options|include_usage`)},
	{llm.NoInclude, regexp.MustCompile(`(?i)encrypted.content|\binclude\b`)},
	{llm.NoCaching, regexp.MustCompile(`cache_control`)},
	{llm.CompletionTokens, regexp.MustCompile(`max_completion_tokens`)},
	{llm.NoTemperature, regexp.MustCompile(`(?i)temperature`)},
	{llm.ThinkingBudget, effortWords},
	{llm.NoEffort, effortWords},
	{llm.EffortNone, regexp.MustCompile(`reasoning_effort`)},
	{llm.AllReasoning, regexp.MustCompile(`reasoning_content`)},
	{llm.NoReasoning, regexp.MustCompile(`\breasoning(_content)?\b`)},
	{llm.StandInSignature, regexp.MustCompile(`thought_signature`)},
	{llm.ShortIDs, regexp.MustCompile(`(?i)call.id|tool_(use|calls\S*)\.id`)},
	{llm.NoSystemRole, regexp.MustCompile(`(?i)system role|role.{1,40}system|developer instruction`)},
	{llm.NoStream, regexp.MustCompile(`(?i)(with|to) stream\b|streaming is not`)},
	{llm.PlainSchemas, regexp.MustCompile(`(?i)schema|function_declarations|function\.parameters`)},
}

// withoutOptions are the mends that take away what no answer needs.
var withoutOptions = []llm.Mend{llm.NoUsage, llm.NoInclude, llm.NoCaching, llm.PlainSchemas, llm.NoTemperature, llm.NoEffort}

// mendAsTold tries the mends that a refusal of p names. One stays if the server then stops
// naming it. It returns the refusal of p with those that stayed.
func (s *search) mendAsTold(p plan, refusal *llm.Error) *llm.Error {
	mends := slices.Clone(namedMends)
	for _, name := range s.refused.keptNames[:min(len(s.refused.keptNames), maxKeptNames)] {
		mends = append(mends, namedMend{llm.NoField(name), regexp.MustCompile(regexp.QuoteMeta(name))})
	}
	for _, m := range mends {
		if s.named[m.mend] || saysLength(refusal) || !m.words.MatchString(refusal.Words) {
			continue
		}
		s.named[m.mend] = true
		if next := refusalOf(s.request(p.mended(m.mend))); next != nil && !m.words.MatchString(next.Words) {
			s.base = s.base.mended(m.mend)
			return s.mendAsTold(p.mended(m.mend), next)
		}
	}
	return refusal
}

// followHints first tries what the refusal's words suggest.
func (s *search) followHints() {
	if s.cause.Status == http.StatusRequestEntityTooLarge || saysImage(s.cause) { // Images are many bytes and few tokens.
		s.fewerImages()
	}
	switch {
	case saysLength(s.cause):
		s.try(s.base.without(omissions{Turns: s.refused.oversized}))
		s.shorter(s.base)
	case saysImage(s.cause):
		s.withoutOwnImages()
	case saysTools(s.cause):
		s.fewerTools()
	}
}

// tryEverything needs no hint. Dropping history cures whatever was in it, so the
// cheaper cures for that come before it, and the cures for anything else after it.
func (s *search) tryEverything() {
	if !saysLength(s.cause) { // A refusal that does not come again was a slip, and teaches nothing.
		clear(s.sent)
		s.try(s.base)
	}
	if len(s.refused.tools) > usualMaxTools {
		s.firstTools(s.base, usualMaxTools)
	}
	s.withoutKept(place{Turn: s.turn.Index()})
	for _, m := range []llm.Mend{llm.ShortIDs, llm.AllReasoning, llm.NoReasoning} {
		s.try(s.base.mended(m))
	}
	s.fewerImages()
	unanswered := s.refused.unanswered
	s.try(s.base.without(omissions{Turns: newest(unanswered)}))
	s.try(s.base.without(omissions{Turns: unanswered}))
	s.try(s.base.without(omissions{Results: newest(s.refused.unfinished)}))
	s.shorter(s.base)

	for _, m := range withoutOptions {
		s.try(s.base.mended(m))
	}
	s.try(s.base.mended(withoutOptions...))
	s.withoutKept(place{s.turn.Index(), s.refused.steps})
	s.withoutOwnImages()
	s.fewerTools()

	// There may be several causes at once.
	bare := s.base.without(omissions{Turns: unanswered, Results: s.refused.unfinished, Images: s.turnsWithImages()})
	s.try(bare)
	s.shorter(bare.mended(withoutOptions...))
	for n := len(s.refused.tools) / 2; n > 0 && saysLength(s.cause); n /= 2 {
		s.firstTools(s.base, n)
	}
}

func newest(turns []int) []int { return turns[:min(1, len(turns))] }

// shorter halves the messages until nothing more can go. The turn before this one loses its results before it goes,
// and if it has calls and no answer, the rest is first tried without it.
func (s *search) shorter(p plan) {
	within := func(tokens int) {
		short := p.mended(s.base.Lessons.Mends...)
		short.tokens = tokens
		s.try(short)
	}
	tokens, recent := s.refused.tokens/2, s.refused.recentTokens
	for ; tokens > max(recent, minTokens); tokens /= 2 {
		within(tokens)
	}
	if recent > 0 {
		within(recent)
		s.try(p.without(omissions{Turns: newest(s.refused.unfinished)}).mended(s.base.Lessons.Mends...))
	}
	for ; tokens >= minTokens; tokens /= 2 {
		within(tokens)
	}
	within(1)
}

// withoutKept leaves out what the provider had wanted back from the answers before first.
// A signature goes stale with a new key, or when the conversation before it changes.
func (s *search) withoutKept(first place) {
	p := s.base
	if p.Lessons.FirstKept.before(first) {
		p.Lessons.FirstKept = first
		s.try(p)
	}
}

// fewerImages leaves out the older half of the images again and again, down to the newest.
// It stops on the way at those of this turn.
func (s *search) fewerImages() {
	images := s.refused.images
	own := sort.Search(len(images), func(i int) bool { return images[i].Turn < s.turn.Index() })
	for n := len(images); n > 1; {
		if n > own {
			n = max((n+1)/2, own)
		} else {
			n--
		}
		p := s.base
		p.Lessons.FirstImage = images[n-1]
		s.try(p)
	}
}

// withoutOwnImages leaves out the images of the newest turn that has any, and then all.
func (s *search) withoutOwnImages() {
	turns := s.turnsWithImages()
	s.try(s.base.without(omissions{Images: newest(turns)}))
	s.try(s.base.without(omissions{Images: turns}))
}

func (s *search) turnsWithImages() (turns []int) {
	for _, image := range s.refused.images {
		turns = append(turns, image.Turn)
	}
	return slices.Compact(turns)
}

func (s *search) firstTools(p plan, n int) {
	p.Lessons.MaxTools = n
	s.try(p)
}

// fewerTools goes without the tools that the server will not take. It finds them by probes.
func (s *search) fewerTools() {
	tools, p := slices.Clone(s.refused.tools), s.base
	if len(tools) > usualMaxTools {
		s.firstTools(p, usualMaxTools)
	}
	if len(tools) == 1 && tools[0].Name == askUser.Name {
		s.try(p.withoutTool(askUser.Name))
		return
	}
	if i := slices.IndexFunc(tools, func(t llm.Tool) bool { return strings.Contains(s.cause.Words, "'"+t.Name+"'") }); i >= 0 {
		s.try(p.withoutTool(tools[i].Name))
	}
	if len(tools) == 0 || s.takesTools(tools...) || !s.takesTools() {
		return
	}
	if !s.takesTools(llm.Tool(askUser)) {
		s.giveUp(&diagnosed{noTools, s.cause})
	}
	for range maxBadTools {
		n := sort.Search(len(tools), func(i int) bool { return !s.takesTools(tools[:i+1]...) })
		if n == len(tools) {
			break
		}
		if n > 0 && s.takesTools(tools[n]) { // Their number or their size is at fault.
			s.firstTools(p, n)
			p.Lessons.MaxTools = (n + 1) / 2
			break
		}
		p, tools = p.withoutTool(tools[n].Name), slices.Delete(tools, n, n+1)
	}
	s.try(p)
	s.shorter(p)
}
