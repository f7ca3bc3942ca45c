// Package llm asks a language model for one answer, over Chat Completions, Responses or Anthropic Messages.
//
// It translates and decides nothing: what to send, and what to do about a refusal, is up to its caller.
// It reads answers leniently, in every spelling that servers are known to use.
package llm

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/turnlog/turnlog/agent/internal/jsonbody"
)

// Request is a conversation to be answered.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	Mends    Mends

	// Unset names one of [Client.Settings] to go without, so that a probe can tell whether it is refused.
	Unset string
}

// Message is one message of a conversation. Its Role, one of package event's, says which fields count.
type Message struct {
	Role string

	Parts []Part // user

	Text      string // assistant, tool
	Reasoning string // assistant
	Calls     []Call // assistant
	Kept      *Kept  // assistant; nil if there is nothing to hand back

	CallID  string // tool
	IsError bool   // tool
}

// Part is text or an image.
type Part struct {
	Text  string
	Image *Image
}

// Image is an address, or base64 text that is loaded only while it is being sent.
type Image struct {
	URL string

	MediaType string
	Size      int // of what Load returns
	Load      func() ([]byte, error)
}

func (i *Image) url(body *Body) string {
	if i.Load == nil {
		return i.URL
	}
	return "data:" + i.MediaType + ";base64," + body.File(i.Size, i.Load)
}

// Body is an encoded request.
type Body = jsonbody.Body

// Call is a tool call. In a [Request], its Arguments must be a JSON object.
type Call struct {
	ID, Name  string
	Arguments json.RawMessage
}

// Tool is a tool that the model may call.
type Tool struct {
	Name, Description string
	Schema            map[string]any
}

// Output takes what can be shown while the model is still answering.
type Output interface {
	Text(chunk string)
	Thinking(chunk string)
}

// protocol is one of the APIs.
type protocol interface {
	// address returns where requests go, and adds the headers that they need.
	address(base *url.URL, key string, header http.Header) *url.URL
	// request returns a request's fields. It leaves images to body.
	request(opts Options, req Request, body *Body) object
	// reader returns a function that adds one message of a stream to a.
	reader(a *Answer) func(data []byte) error
}

var protocols = map[string]protocol{"chat": completions{}, "responses": responses{}, "anthropic": anthropic{}}
