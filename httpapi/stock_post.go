package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// maxNameBytes bounds the id of a chat or a message.
const maxNameBytes = 255

// post is a stock client's POST.
type post struct {
	*chat
	stock.Request
}

func (h *Handler) postChat(read stock.Reader) func(*call) error {
	return func(call *call) error {
		c, err := h.chatOf(call)
		if err != nil {
			return err
		}
		p := post{chat: c}
		if err := p.read(read); err != nil {
			return err
		}
		if err := c.find(p.Chat); err != nil {
			return err
		}
		if c.session != uuid.Nil {
			if err := h.rig.Restore(c.request.Context(), c.session); err != nil {
				return err
			}
		}
		return p.serve()
	}
}

// read limits only what is taken from the body, since these clients post their whole history.
func (p *post) read(read stock.Reader) error {
	body, err := p.readBody(p.handler.maxFileBytes() * 3 / 2)
	if err != nil {
		return err
	}
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); !utf8.Valid(body) {
		return invalidBody("the body must be UTF-8")
	}
	if !json.Valid(body) {
		return unmarshal(body, new(struct{}))
	}
	if p.Request, err = read(body); err != nil {
		return invalidBody(err.Error())
	}
	if p.Chat == "" || len(p.Chat) > maxNameBytes || p.Message != nil && len(p.Message.ID) > maxNameBytes {
		return invalidBody("a chat needs an id, and that and a message's may have 255 bytes")
	}
	if p.caller.EndUser {
		maps.DeleteFunc(p.Fields.Values, func(field string, _ json.RawMessage) bool { return !p.agent.Owners.MayPass(field) })
	}
	// A copy, so that the body is not held while the answer streams.
	fields, err := event.Marshal(p.Fields)
	if p.Fields.Values = nil; err != nil || int64(len(fields)) > p.handler.opts.MaxBodyBytes || json.Unmarshal(fields, &p.Fields) != nil {
		return invalidBody(fmt.Sprintf("the body's extra fields must be at most %d bytes together", p.handler.opts.MaxBodyBytes))
	}
	return p.admitUpload(int64(len(fields)) + writeBytes)
}

func (p *post) serve() error {
	known, err := p.known()
	if err != nil {
		return err
	}
	if p.Message != nil && (known == nil || len(p.Answers) == 0) {
		if err := p.answerInPassing(); err != nil {
			return err
		}
		return p.take(known)
	}
	if p.session == uuid.Nil {
		return p.tellNothing(p.Translate, p.causeOfNoChange())
	}
	last, ended, err := p.sessions.Last(p.session)
	switch {
	case err != nil:
		return err
	case last == nil:
		return p.tellNothing(p.translateToTheEnd, p.causeOfNoChange())
	case p.Of != "" && p.Of != last.AnswerID():
		return errChatChanged
	case !ended.IsZero():
		return p.goOn(last)
	}
	sub, err := p.subscribe(last.Seq) // first, so that the replay ends where the answers come
	if err != nil {
		return err
	}
	defer sub.Close()
	cause := stock.Continued
	if err := p.answer(last); errors.Is(err, chats.ErrNoGate) {
		cause = p.causeOfNoChange()
	} else if err != nil {
		return err
	}
	return p.follow(sub, p.Translate, cause, last)
}

// known returns the session's input with the id of the request's message, if there is one.
func (p *post) known() (*chats.Input, error) {
	if p.Message == nil {
		return nil, nil
	}
	if p.Message.ID = cmp.Or(p.Message.ID, uuid.NewString()); p.session == uuid.Nil {
		return nil, nil
	}
	return p.sessions.Find(p.session, p.Message.ID)
}

func (p *post) causeOfNoChange() stock.Cause {
	if len(p.Answers) > 0 {
		return stock.Stale
	}
	return stock.Watching
}

func (p *post) answer(last *chats.Input) error {
	list, err := p.timelyAnswers(last)
	if err != nil || len(list) == 0 {
		return cmp.Or(err, chats.ErrNoGate)
	}
	answers := chats.Answers{Turn: last.Seq, List: list, Fields: p.Fields, Caller: p.caller.Name}
	answers.Admit = func(response event.GateResponse) error {
		payload, _ := response.Values["payload"].(json.RawMessage)
		return cmp.Or(p.admitAnswer(response), p.admitUpload(int64(len(payload))))
	}
	err = p.sessions.Answer(p.request.Context(), p.session, answers)
	p.hasStored = p.hasStored || err == nil
	return err
}

// timelyAnswers drops those that have only a call's id, and are for an earlier call with it. Models use ids again.
func (p *post) timelyAnswers(last *chats.Input) ([]stock.Answer, error) {
	byCall := func(a stock.Answer) bool { return a.Gate == "" }
	var awaited []string
	switch {
	case !slices.ContainsFunc(p.Answers, byCall):
	case p.Awaited != nil:
		turn, err := p.lastTurn()
		if err != nil || turn == nil {
			return nil, err
		}
		awaited = p.Awaited(turn)
	case p.Of != "" || p.After == "" || p.After == cmp.Or(last.Message.ID, piece.InputPrefix+last.Turn.String()):
		return p.Answers, nil
	}
	return slices.DeleteFunc(slices.Clone(p.Answers), func(a stock.Answer) bool { return byCall(a) && !slices.Contains(awaited, a.Call) }), nil
}

// lastTurn is nil if there is none.
func (p *post) lastTurn() (*piece.Turn, error) {
	for turn, err := range p.sessions.Replay(p.session, 0) {
		return turn, err
	}
	return nil, nil
}

// answerInPassing gives the answers that come with a new message, which would otherwise deny their gates.
func (p *post) answerInPassing() error {
	if p.session == uuid.Nil || len(p.Answers) == 0 {
		return nil
	}
	last, _, err := p.sessions.Last(p.session)
	if err != nil || last == nil {
		return err
	}
	if err := p.answer(last); !errors.Is(err, chats.ErrNoGate) {
		return err
	}
	return nil
}

// goOn tells a turn that has ended, unless the protocol takes the request to ask for one more.
func (p *post) goOn(last *chats.Input) error {
	var turn *piece.Turn
	var err error
	if p.GoOn != nil {
		turn, err = p.lastTurn()
	}
	if err != nil {
		return err
	}
	if turn != nil {
		if p.Message, p.Intent = p.GoOn(turn), stock.Send; p.Message != nil {
			return p.sendMessage(chats.Send{Message: *p.Message})
		}
	}
	return p.replay(p.translateToTheEnd, p.causeOfNoChange(), last)
}

// translateToTheEnd begins a reply about a chat with no open turn, which may end with messages that wait.
func (p *post) translateToTheEnd(reply *stock.Reply) (stock.Translator, error) {
	reply.Postponed = p.postponed
	return p.Translate(reply)
}
