package chat

import (
	"context"
	"errors"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
)

const (
	maxSearchRequests = 128 // of one step, probes included
	triesBeforeDoubt  = 6   // after which a probe must show that there is hope
)

// search looks for a request that the server takes, after it has refused one. What the server
// objects to is known once a request passes without it: its words only say what to try first.
// Once the search is over, its methods do nothing.
type search struct {
	*asker
	ctx context.Context

	base    plan              // what was refused, with the mends that the server has asked for since
	refused outline           // of the first request
	cause   *llm.Error        // why base was refused
	sent    map[uint64]bool   // the checksums of refused requests
	named   map[llm.Mend]bool // the mends that were tried because a refusal named them

	requests int
	hasHope  bool
	outcome  *attempt
}

func (s *search) run() attempt {
	first := s.request(s.base)
	if s.outcome != nil {
		return *s.outcome
	}
	s.refused, s.cause = first.outline, refusalOf(first)
	if saysSignature(s.cause) {
		s.withoutKept(place{Turn: s.turn.Index()})
	}
	s.cause = s.mendAsTold(s.base, s.cause)
	if !blamesRequest(s.cause) {
		s.checkHope()
	}
	s.followHints()
	s.tryEverything()
	s.checkHope()
	s.giveUp(s.cause)
	return *s.outcome
}

// try sends the request of a plan, unless it is one that was refused already.
func (s *search) try(p plan) {
	if s.requests >= triesBeforeDoubt {
		s.checkHope()
	}
	if refusal := refusalOf(s.request(p)); refusal != nil {
		_ = s.mendAsTold(p, refusal) // The turn fails with the first refusal, if at all.
	}
}

// request sends a plan's request. Anything but a refusal ends the search.
func (s *search) request(p plan) attempt {
	got := s.exchange(s.ctx, func() (llm.Request, outline, error) { return s.build(p) }, s.turn, func(sum uint64) bool {
		isNew := !s.sent[sum]
		s.sent[sum] = true
		return isNew
	})
	if s.outcome != nil || errors.Is(got.err, errSentBefore) || s.goesOnAfter(got) {
		return got
	}
	if s.outcome = &got; got.wasTaken() && s.cause != nil {
		s.adopt(p, got.outline)
	}
	return got
}

func (s *search) exchange(ctx context.Context, build source, out llm.Output, isNew func(uint64) bool) attempt {
	if s.requests >= maxSearchRequests {
		s.giveUp(s.cause)
	}
	if s.outcome != nil {
		return attempt{err: errSentBefore}
	}
	attempts := s.attempts
	if s.cause != nil && !blamesRequest(s.cause) {
		attempts = 1 // This is how the server refuses, and waiting has not helped.
	}
	got := s.send(ctx, build, out, attempts, isNew)
	if !errors.Is(got.err, errSentBefore) {
		s.requests++
	}
	return got
}

// goesOnAfter reports whether got is a refusal, and not an outage that began during the search.
func (s *search) goesOnAfter(got attempt) bool {
	refusal := refusalOf(got)
	return refusal != nil && (blamesRequest(refusal) || s.cause == nil || !blamesRequest(s.cause))
}

// adopt makes the plan that passed the turn's own.
func (s *search) adopt(p plan, passed outline) {
	if p.tokens != s.plan.tokens && passed.lacksTurns {
		p.Lessons.FirstTurn = passed.firstTurn
	}
	if !passed.lacksResults && !passed.cutsResults {
		p.tokens = s.plan.tokens // The first turn says it all, and later results may have the room that is left.
	}
	s.log.Warn().Err(explain(s.cause)).Int("requests", s.requests).Any("lessons", p.Lessons).
		Msg("the model server refused a request, and took it with changes")
	s.plan = p
}

func (s *search) giveUp(err error) {
	if s.outcome == nil {
		s.outcome = &attempt{err: err}
	}
}
