package aisdk

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// The roles that a request's last message can have.
const (
	roleUser      = "user"
	roleAssistant = "assistant"
)

// The most members of a body, and of a part of its last message.
const (
	maxFields     = 1000
	maxPartFields = 32
)

// Request is what Turnlog takes from the body that a client posts. It shares memory with that body.
type Request struct {
	ChatID     string
	Regenerate bool
	MessageID  string // of the message that is edited, regenerated or continued, if the client says

	Last       Posted
	PreviousID string // of the user's message before Last, if there is one
	Extra      Object // the application's own fields
}

// Posted is a message as a client sent it.
type Posted struct {
	ID       string
	FromUser bool // or else from the assistant
	Metadata []byte
	Parts    []byte // an array
}

// List returns a copy of the message's parts, so that a stream does not hold the whole body.
func (p Posted) List() (parts []Object) {
	for data := range jsonscan.Items(bytes.Clone(p.Parts)) {
		part, _ := postedObject(data)
		if parts = append(parts, part); len(parts) == 2*MaxParts { // No message of ours has so many.
			break
		}
	}
	return parts
}

// postedObject is objectOf for what a client has sent. It stops at maxPartFields.
func postedObject(data []byte) (o Object, whole bool) {
	for key, value := range jsonscan.Members(data) {
		if len(o) == maxPartFields {
			return o, false
		}
		o = append(o, member{jsonscan.Unquote(key), value})
	}
	return o, true
}

// ReadRequest takes valid JSON, and only skims the messages before the last.
// Its errors are for the client, and quote nothing of the body.
func ReadRequest(body []byte) (r Request, err error) {
	c := jsonscan.NewCursor(body)
	if !c.Enter('{') {
		return r, errors.New("the body must be a JSON object")
	}
	var fields Object
	var last skimmed
	for key := c.Next(); key != nil; key = c.Next() {
		if name := jsonscan.Unquote(key); name == "messages" && c.Enter('[') {
			last, r.PreviousID = skimList(c)
		} else if fields = append(fields, member{name, c.Next()}); len(fields) > maxFields {
			return r, fmt.Errorf("the body must have at most %d fields", maxFields)
		}
	}
	if !last.isObject { // The SDK's manual has applications send the last message alone.
		last, _ = skim(jsonscan.NewCursor(fields.Get("message")))
		fields = fields.without("message")
	}

	if r.ChatID, r.MessageID = fields.Text("id"), fields.Text("messageId"); r.ChatID == "" {
		return r, errors.New("id must be the chat's id, a string that is not empty")
	}
	switch trigger := fields.Get("trigger"); {
	case jsonscan.Unquote(trigger) == "regenerate-message":
		r.Regenerate = true
	case !isNull(trigger) && jsonscan.Unquote(trigger) != "submit-message":
		return r, errors.New("trigger must be submit-message or regenerate-message")
	}
	r.Extra = fields.without("id", "messages", "trigger", "messageId")
	r.Last, err = last.posted()
	return r, err
}

// skimmed is where a message's members lie.
type skimmed struct {
	isObject                  bool
	id, role, metadata, parts []byte
}

func skimList(c *jsonscan.Cursor) (last skimmed, previousUser string) {
	var quotedID []byte
	for {
		message, more := skim(c)
		if !more {
			return last, jsonscan.Unquote(quotedID)
		}
		if string(last.role) == `"`+roleUser+`"` {
			quotedID = last.id
		}
		last = message
	}
}

// skim passes the next value, and reports whether there was one.
func skim(c *jsonscan.Cursor) (m skimmed, more bool) {
	if m.isObject = c.Enter('{'); !m.isObject {
		return m, c.Next() != nil
	}
	for key := c.Next(); key != nil; key = c.Next() {
		switch value := c.Next(); string(key) {
		case `"id"`:
			m.id = value
		case `"role"`:
			m.role = value
		case `"metadata"`:
			m.metadata = value
		case `"parts"`:
			m.parts = value
		}
	}
	return m, true
}

func (m skimmed) posted() (Posted, error) {
	role := jsonscan.Unquote(m.role)
	p := Posted{ID: jsonscan.Unquote(m.id), FromUser: role == roleUser, Parts: m.parts}
	if !isNull(m.metadata) {
		p.Metadata = m.metadata
	}
	switch {
	case !m.isObject:
		return p, errors.New("messages must be an array that ends with a message")
	case role != roleUser && role != roleAssistant:
		return p, fmt.Errorf("the last message's role must be %s or %s", roleUser, roleAssistant)
	case p.ID == "":
		return p, errors.New("the last message's id must be a string that is not empty")
	case !isArray(p.Parts):
		return p, errors.New("the last message's parts must be an array, as in version 5 and later of the AI SDK")
	}
	return p, nil
}
