// Package aguiapi is the adapter for AG-UI's clients. It reads what HttpAgent posts, and tells a turn as one run.
package aguiapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// The limits of a request's lists. Old messages have none, as they are only skimmed.
const (
	maxItems   = 1024 // fields, tools, answers, or the parts of a message
	maxIDBytes = 1024 // of a runId
)

// Read is the [stock.Reader] of this protocol.
func Read(body []byte) (stock.Request, error) {
	request := stock.Request{Fields: turns.Fields{Protocol: agui.Protocol, Values: map[string]json.RawMessage{}}}
	var c client
	var messages history
	var resume, tools []byte
	cursor := jsonscan.NewCursor(body)
	if !cursor.Enter('{') {
		return request, errors.New("the body must be a JSON object")
	}
	for key := cursor.Next(); key != nil; key = cursor.Next() {
		name := jsonscan.Unquote(key)
		if name == "messages" && cursor.Enter('[') {
			if err := messages.skim(cursor); err != nil {
				return request, err
			}
			continue
		}
		value := cursor.Next()
		if !agui.Given(value) {
			continue
		}
		switch name {
		case "threadId":
			c.threadID = jsonscan.Unquote(value)
		case "runId":
			c.runID = jsonscan.Unquote(value)
		case "messages":
			return request, errMessages
		case "resume":
			resume = value
		case "tools":
			tools = value
		case "protocolVersion", "parentRunId":
		default:
			if len(request.Fields.Values) == maxItems {
				return request, fmt.Errorf("the body must have at most %d fields", maxItems)
			}
			if len(bytes.Trim(value, "{}[] \t\r\n")) > 0 { // The client sends an empty state, context and forwardedProps when it has none.
				request.Fields.Values[name] = bytes.Clone(value)
			}
		}
	}
	switch {
	case c.threadID == "":
		return request, errors.New("threadId must be a string that is not empty")
	case len(c.runID) > maxIDBytes:
		return request, fmt.Errorf("runId must be at most %d bytes", maxIDBytes)
	}
	request.Chat, request.Translate = c.threadID, c.translate
	return request, cmp.Or(readTools(&request, tools), readResume(&request, resume), messages.take(&request, &c))
}

// decodeList decodes a field that may be absent. The decoder's own errors would quote the body.
func decodeList[T any](list []byte, name, of string) (items []T, err error) {
	count := 0
	for range jsonscan.Items(list) {
		if count++; count > maxItems {
			return nil, fmt.Errorf("%s must have at most %d items", name, maxItems)
		}
	}
	if list != nil && json.Unmarshal(list, &items) != nil {
		return nil, fmt.Errorf("%s must be an array of %s", name, of)
	}
	return items, nil
}

func readTools(request *stock.Request, list []byte) error {
	tools, err := decodeList[agui.Tool](list, "tools", "objects with a name, a description and parameters")
	if tools != nil {
		request.Tools = make([]event.ClientTool, len(tools))
	}
	for i, tool := range tools {
		if request.Tools[i] = (event.ClientTool{Name: tool.Name, Description: tool.Description}); agui.Given(tool.Parameters) {
			request.Tools[i].InputSchema = tool.Parameters
		}
	}
	return err
}

func readResume(request *stock.Request, list []byte) error {
	entries, err := decodeList[agui.Resume](list, "resume", "objects with an interruptId and a status")
	for _, entry := range entries {
		if entry.InterruptID == "" || entry.Status != agui.Resolved && entry.Status != agui.Cancelled {
			return errors.New(`each entry of resume must have an interruptId, and the status "resolved" or "cancelled"`)
		}
		request.Answers = append(request.Answers, answerOf(entry))
	}
	return err
}

// answerOf approves only what a payload plainly approves, unless a remote agent has asked for a payload of its own.
func answerOf(entry agui.Resume) stock.Answer {
	answer := stock.Answer{Gate: entry.InterruptID, Denied: entry.Status == agui.Cancelled}
	if answer.Denied {
		return answer
	}
	if agui.Given(entry.Payload) {
		answer.Payload = entry.Payload
	}
	isFreeForm := strings.HasPrefix(entry.InterruptID, agui.FreeForm)
	approved := entry.Payload
	if member := jsonscan.Get(entry.Payload, "approved"); member != nil {
		approved = member
	}
	switch string(approved) {
	case "true":
		answer.Approved = true
	case "false":
		answer.Denied, answer.Reason = true, jsonscan.Unquote(jsonscan.Get(entry.Payload, "reason"))
	default:
		answer.Approved = isFreeForm
	}
	return answer
}
