package registry

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// callOverhead covers the keys of a call and its result, and the result of one that is cut off.
	callOverhead = 400
	// maxInputDepth keeps the events around a call's input well within the nesting that encoding/json reads.
	maxInputDepth = 1000
)

// call is a tool call in the open step.
type call struct {
	savedCall
	changed, inputSaved bool           // since the last StepSaved
	told                progress       // what subscribers have been told
	clientGate          *gate          // through which the client was asked to run it, if it was
	gate                *gate          // its latest for permission
	proposal            turns.Proposal // of its latest request for permission
}

type progress int

const (
	toldNothing progress = iota
	toldUse
	toldStarted
)

func encodedSize(text string) int {
	_, size := event.Fit(text, math.MaxInt)
	return size
}

func (c *call) size() int { return sizeOfCall(&c.savedCall) }

func sizeOfCall(c *savedCall) int {
	size := callOverhead + 2*encodedSize(c.ID) + encodedSize(c.Name) + len(c.Input)
	if c.Result != nil {
		size += encodedSize(c.Result.Text)
	}
	return size
}

func (c *call) cutOffResult() agent.Result {
	if c.clientGate != nil {
		return c.clientGate.clientResult()
	}
	if c.Started || c.Shown && !c.Gated {
		return agent.OutcomeUnknown
	}
	return agent.NotRun
}

// compact puts a call's input on one line of valid UTF-8.
func compact(input json.RawMessage) json.RawMessage {
	var buf bytes.Buffer
	if json.Compact(&buf, bytes.ToValidUTF8(input, []byte("\ufffd"))) != nil {
		return json.RawMessage("{}")
	}
	return buf.Bytes()
}

// depth is how deeply valid JSON nests.
func depth(data []byte) (deepest int) {
	for i, open, quoted := 0, 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open++
			deepest = max(deepest, open)
		case c == ']' || c == '}':
			open--
		}
	}
	return deepest
}
