// Package aichat adapts the routes under /v1/chat to the AI SDK's useChat. It translates, and decides nothing.
package aichat

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/aisdk"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Read is the [stock.Reader] of what DefaultChatTransport posts.
func Read(body []byte) (stock.Request, error) {
	posted, err := aisdk.ReadRequest(body)
	if err != nil {
		return stock.Request{}, err
	}
	r := stock.Request{
		Chat: posted.ChatID, Tools: aisdk.ReadTools(posted.Extra.Get(aisdk.ToolsField)),
		Fields: turns.Fields{Protocol: aisdk.Protocol, Values: map[string]json.RawMessage{}},
	}
	for key, value := range posted.Extra.Members() {
		r.Fields.Values[key] = value
	}
	if !posted.Last.FromUser {
		takeAnswers(&r, posted.Last)
		return r, nil
	}

	r.After, r.Translate = posted.PreviousID, Resume
	switch {
	case posted.Regenerate:
		r.Intent = stock.Regenerate
	case posted.MessageID == posted.Last.ID:
		r.Intent = stock.Edit
	}
	r.Message, err = posted.Last.Input(blockOf)
	return r, err
}

func blockOf(url, mediaType, name string) (event.Block, error) {
	b, err := stock.File(url, mediaType, name)
	if errors.Is(err, stock.ErrNoBlock) {
		err = aisdk.ErrNoBlock
	}
	return b, err
}

// takeAnswers reads a request that ends with the assistant's message, to which the client will append the reply.
func takeAnswers(r *stock.Request, message aisdk.Posted) {
	parts := message.List()
	for _, a := range aisdk.Answers(parts) {
		r.Answers = append(r.Answers, answerOf(a))
	}
	r.Of = message.ID
	r.Awaited = func(open *piece.Turn) []string { return aisdk.Awaited(open, parts) }
	r.GoOn = func(last *piece.Turn) *event.Message { return aisdk.GoOn(last, message.ID, parts) }
	r.Translate = func(reply *stock.Reply) (stock.Translator, error) {
		stale := slices.Contains([]stock.Cause{stock.Stale, stock.Watching, stock.Repeated}, reply.Cause)
		return (&aisdk.Stream{Had: parts, Stale: stale, Earlier: reply.Earlier}).Append, nil
	}
}

func answerOf(a aisdk.Answer) stock.Answer {
	if a.ApprovalID == "" {
		return stock.Answer{Call: a.CallID, Payload: a.Output, IsError: a.IsError}
	}
	answer := stock.Answer{Gate: a.ApprovalID, Approved: a.Approved, Denied: !a.Approved}
	switch {
	case !a.Approved:
		answer.Reason = a.Reason
	case a.IsQuestion:
		answer.Payload = jsonscan.AppendString(nil, a.Reason)
	case a.Reason != "": // Only a payload can hold the reason for an approval.
		answer.Payload = append(jsonscan.AppendString([]byte(`{"approved":true,"reason":`), a.Reason), '}')
	}
	return answer
}

// Resume tells a turn from its start, to a client that has none of it or will drop what it has.
func Resume(reply *stock.Reply) (stock.Translator, error) {
	return (&aisdk.Stream{Earlier: reply.Earlier}).Append, nil
}

// History returns the conversation as an array of UIMessages.
func History(reply *stock.Reply) ([]byte, error) {
	conversation := aisdk.Conversation{URL: reply.URL}
	if reply.Earlier != nil {
		for turn, err := range reply.Earlier {
			if err != nil {
				return nil, err
			}
			conversation.Add(turn)
		}
	}
	if reply.Postponed != nil {
		for input, err := range reply.Postponed {
			if err != nil {
				return nil, err
			}
			conversation.AddInput(input)
		}
	}
	return aisdk.AppendList(nil, conversation.Messages()), nil
}
