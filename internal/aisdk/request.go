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
		if parts = append(parts, objectOf(data)); len(parts) == 2*MaxParts { // No message of ours has so many.
			break
		}
	}
	return parts
}

// ReadRequest takes valid JSON, and only skims the messages before the last.
// Its errors are for the client, and quote nothing of the body.
func ReadRequest(body []byte) (Request, error) {
	if !isObject(bytes.TrimSpace(body)) {
		return Request{}, errors.New("the body must be a JSON object")
	}
	fields := objectOf(body)
	r := Request{ChatID: fields.Text("id"), MessageID: fields.Text("messageId")}
	if r.ChatID == "" {
		return r, errors.New("id must be the chat's id, a string that is not empty")
	}
	switch trigger := fields.Get("trigger"); {
	case jsonscan.Unquote(trigger) == "regenerate-message":
		r.Regenerate = true
	case !isNull(trigger) && jsonscan.Unquote(trigger) != "submit-message":
		return r, errors.New("trigger must be submit-message or regenerate-message")
	}

	var previous, last []byte
	for message := range jsonscan.Items(fields.Get("messages")) {
		if isFromUser(last) {
			previous = last
		}
		last = message
	}
	if last == nil { // The SDK's manual has applications send the last message alone.
		last, fields = fields.Get("message"), fields.without("message")
	}
	r.PreviousID, r.Extra = objectOf(previous).Text("id"), fields.without("id", "messages", "trigger", "messageId")
	var err error
	r.Last, err = readPosted(last)
	return r, err
}

func readPosted(data []byte) (Posted, error) {
	message := objectOf(data)
	role := message.Text("role")
	p := Posted{ID: message.Text("id"), FromUser: role == roleUser, Parts: message.Get("parts")}
	if metadata := message.Get("metadata"); !isNull(metadata) {
		p.Metadata = metadata
	}
	switch {
	case !isObject(data):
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

// isFromUser reads no further than the role, which clients put early.
func isFromUser(message []byte) bool {
	for key, value := range jsonscan.Members(message) {
		if string(key) == `"role"` {
			return string(value) == `"`+roleUser+`"`
		}
	}
	return false
}
