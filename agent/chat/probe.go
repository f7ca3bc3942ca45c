package chat

import (
	"context"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/journal/event"
)

var greeting = []llm.Part{{Text: "Say OK."}}

// checkHope gives up, with the cause if it can find one, if the server refuses even this turn's text by itself.
func (s *search) checkHope() {
	if s.hasHope || s.outcome != nil {
		return
	}
	if s.hasHope = true; s.takes(s.ownText(), llm.Request{}) {
		return
	}
	switch takesOthers := s.takes(greeting, llm.Request{}); {
	case takesOthers && !saysLength(s.cause) && s.cause.Kind != llm.Filtered:
		s.giveUp(&diagnosed{badInput, s.cause})
	case !takesOthers && blamesRequest(s.cause):
		for _, name := range s.model.Settings() {
			if s.takes(greeting, llm.Request{Unset: name}) {
				s.giveUp(&diagnosed{badSetting(name), s.cause})
			}
		}
	}
	s.giveUp(s.cause)
}

// ownText is this turn's input without its images, or a greeting if that leaves nothing.
func (s *search) ownText() (parts []llm.Part) {
	for stored, err := range s.turn.Past() {
		if err == nil && len(stored) > 0 {
			parts = slices.DeleteFunc(partsOf(stored[0]), func(p llm.Part) bool { return p.Image != nil })
		}
		break
	}
	if len(parts) == 0 {
		return greeting
	}
	return parts
}

func (s *search) takesTools(tools ...llm.Tool) bool {
	return s.takes(greeting, llm.Request{Tools: tools})
}

// takes probes whether the server begins to answer req, with one message and nothing optional. The answer is dropped.
func (s *search) takes(message []llm.Part, req llm.Request) bool {
	ctx, hangUp := context.WithCancel(s.ctx)
	defer hangUp()
	req.Messages, req.Mends = []llm.Message{{Role: event.RoleUser, Parts: message}}, s.base.Lessons.Mends.With(withoutOptions...)
	build := func() (llm.Request, outline, error) { return req, outline{}, nil }
	got := s.exchange(ctx, build, onAnyOutput(hangUp), func(uint64) bool { return true })
	if failure, _ := errors.AsType[*llm.Error](got.err); got.wasTaken() || failure != nil && failure.Kind == llm.OutputLimit {
		return true
	}
	if s.ctx.Err() != nil {
		s.giveUp(s.ctx.Err())
	} else if !s.goesOnAfter(got) && blamesRequest(s.cause) {
		s.giveUp(got.err)
	}
	return false
}

type onAnyOutput func()

func (f onAnyOutput) Text(string)     { f() }
func (f onAnyOutput) Thinking(string) { f() }
